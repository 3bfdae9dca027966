"""Threads, rates and faults, on the fake Discord over HTTP."""

from base64 import b64encode
from urllib.parse import quote

import msgspec
import pytest
from structlog.testing import capture_logs

from pixrelay_shared.deliveries.actions import confirm
from tests.support.discord import (
    CHANNEL_ID,
    MAX_FILE_BYTES,
    THREAD_ID,
    TOKEN,
    error,
    rate_limited,
)
from tests.support.receiver import Reply

HOUR = 3600


@pytest.fixture
def channel(start, discord):
    """Starts the delivery service with a route to the fake, which keeps to the test's clock."""

    async def channel(env=None, **keys):
        bench = await start(discord.route(**keys), env)
        discord.now = lambda: bench.clock.now().timestamp()
        return bench

    return channel


def pages(count):
    return {f"{number}.png": b"page %d" % number for number in range(count)}


def places(discord):
    return [message.channel_id for message in discord.messages]


@pytest.mark.parametrize("in_the_url", [False, True])
async def test_every_message_goes_to_the_thread(channel, discord, in_the_url):
    url = f"{discord.url}?wait=false&thread_id={THREAD_ID}"
    bench = await channel(**{"url": url} if in_the_url else {"threadId": THREAD_ID})
    delivery = await bench.work(pages(5))

    await bench.run(10)

    assert (await bench.status(delivery), places(discord)) == ("confirmed", [THREAD_ID] * 2)


async def test_in_a_forum_each_work_has_one_post_even_across_a_restart(channel, discord):
    discord.is_forum = True
    discord.answer(discord.answer_to, rate_limited(30))
    bench = await channel(threadName="{{title}}")
    for title in ("海", "山"):
        await bench.work(pages(15), variables={"title": title})

    await bench.run(10)
    await bench.restart()
    await bench.run(100)

    assert [discord.threads[id] for id in places(discord)] == [*"海海海山山山"]
    assert len(set(places(discord))) == 2


async def test_a_forum_post_whose_id_was_lost_is_continued_in_one_new_post(channel, discord):
    discord.is_forum = True
    discord.answer(discord.lose_answer)
    bench = await channel(threadName="{{title}}")
    delivery = await bench.work(pages(15))
    await bench.run(100)
    assert (await bench.last(delivery)).uncertain

    await confirm(bench.log, delivery)
    await bench.run(100)

    first, second, third = places(discord)
    assert (await bench.status(delivery), first != second == third) == ("confirmed", True)


async def test_a_deleted_forum_post_stops_its_work_and_not_the_route(channel, discord):
    discord.is_forum = True
    discord.answer(discord.answer_to, error(400, 10003, "Unknown Channel"))
    bench = await channel(threadName="{{title}}")
    cut_short, other = await bench.work(pages(5)), await bench.work(pages(5))

    await bench.run(100)

    assert "was deleted" in (await bench.last(cut_short)).failure.detail
    assert (await bench.status(other), await bench.pause()) == ("confirmed", None)


@pytest.mark.parametrize(("spoiler", "is_r18"), [("always", False), ("never", True)])
async def test_the_route_can_hide_every_work_or_none(channel, discord, spoiler, is_r18):
    bench = await channel(spoiler=spoiler)
    await bench.work(pages(2), variables={"spoiler": str(is_r18).lower()})

    await bench.run()

    [message] = discord.messages
    assert (len(message.hidden), len(message.embedded)) == ((0, 2) if is_r18 else (2, 0))


async def test_a_backlog_keeps_within_both_rates_and_in_order(channel, discord):
    bench = await channel()
    for number in range(17):
        await bench.work(pages(5), variables={"displayTitle": f"n{number}"})

    await bench.run(90)

    titles = [each.embeds[0]["title"] for each in discord.messages[::2]]
    assert (titles, discord.refusals) == ([f"n{number}" for number in range(17)], [])
    assert len(discord.messages) == 34


async def test_a_tighter_rate_is_learnt_from_the_headers(channel, discord):
    discord.rates = ((2, 10),)
    bench = await channel()
    await bench.work(pages(25))

    await bench.run(9)
    assert len(discord.messages) == 2
    await bench.run(9)

    assert (len(discord.messages), discord.refusals) == (4, [])


@pytest.mark.parametrize(
    ("refusal", "wait_s"),
    [
        (rate_limited(44.2), 45),
        (Reply(429, b"<html>error code: 1015</html>", {"Retry-After": "600"}), 600),
        (Reply(429, {"retry_after": "nan"}), 5),
    ],
)
async def test_a_429_is_waited_out_and_only_that_message_is_repeated(
    channel, discord, refusal, wait_s
):
    discord.answer(discord.answer_to, refusal)
    bench = await channel()
    delivery = await bench.work(pages(5))

    await bench.run(1)
    asked = len(discord.requests)
    await bench.run(wait_s - 1.5)
    assert (len(discord.requests), (await bench.pause()).cause) == (asked, "rate_limited")
    await bench.run(10)

    assert [len(each.files) for each in discord.messages] == [4, 1]
    assert (await bench.status(delivery), await bench.pause()) == ("confirmed", None)


@pytest.mark.parametrize(
    ("fault", "problem"), [({"is_deleted": True}, "deleted"), ({"token": "n" * 68}, "token")]
)
@pytest.mark.parametrize("in_mid_work", [False, True])
async def test_a_dead_webhook_is_left_alone_until_the_route_gets_a_new_one(
    channel, discord, fault, problem, in_mid_work
):
    def die(request=None):
        vars(discord).update(fault)
        return request and discord.answer_to(request)

    env = {"HOOK": discord.url}
    bench = await channel(env, url="${HOOK}")
    discord.answer(discord.answer_to, die) if in_mid_work else die()
    works = [await bench.work(pages(5)) for _ in range(3)]

    await bench.run(600)

    pause = await bench.pause()
    assert (pause.cause, problem in pause.problem) == ("unauthorized", True)
    assert "Copy Webhook URL. Correct HOOK in .env" in pause.remedy
    assert len(discord.refusals) == 1

    discord.is_deleted, discord.token = False, "a-new-token"
    bench.runtime.env["HOOK"] = discord.url
    await bench.run(60)

    assert [await bench.status(each) for each in works] == ["confirmed"] * 3
    assert [len(each.files) for each in discord.messages] == [4, 1] * 3


async def test_a_webhook_that_only_seemed_dead_is_asked_again_after_an_hour(channel, discord):
    discord.answer(error(404, 10015, "Unknown Webhook"))
    bench = await channel()
    delivery = await bench.work(pages(1))

    await bench.run(HOUR - 60)
    assert discord.messages == []
    await bench.run(120)

    assert await bench.status(delivery) == "confirmed"


@pytest.mark.parametrize(
    ("keys", "state", "remedy"),
    [
        ({}, {"is_forum": True}, 'Add "threadName"'),
        ({"threadName": "{{title}}"}, {}, "Remove the route's threadName"),
        ({"threadId": THREAD_ID}, {"threads": {}}, "Copy Link"),
        ({"threadId": THREAD_ID}, {"locked": {THREAD_ID}}, "Unlock the thread"),
    ],
)
async def test_a_wrong_thread_pauses_the_route_with_its_remedy(
    channel, discord, keys, state, remedy
):
    vars(discord).update(state)
    bench = await channel(**keys)
    delivery = await bench.work(pages(1))

    await bench.run(120)

    assert remedy in (await bench.pause()).remedy
    assert len(discord.refusals) <= 8
    discord.is_forum = False
    bench.reload(discord.route())
    await bench.run(10)
    assert (await bench.status(delivery), places(discord)) == ("confirmed", [CHANNEL_ID])


async def test_a_link_to_a_channel_pauses_the_route_and_is_never_called(channel, discord):
    bench = await channel({"HOOK": f"{discord.base_url}/channels/1/2"}, url="${HOOK}")
    await bench.work(pages(1))

    await bench.run(10)

    assert "Copy Webhook URL" in (await bench.pause()).problem
    assert discord.requests == []


async def test_an_outage_pauses_the_route_and_leaves_no_work_in_doubt(channel, discord):
    discord.answer_to, as_usual = lambda _: Reply(502, b"Bad gateway"), discord.answer_to
    bench = await channel()
    delivery = await bench.work(pages(1))

    await bench.run(10)
    assert (await bench.pause()).cause == "not_ready"
    discord.answer_to = as_usual
    await bench.run(60)

    assert await bench.status(delivery) == "confirmed"


@pytest.mark.parametrize("reply", [None, Reply(500, {}), Reply(204, b""), Reply(200, b"<html>")])
async def test_a_message_that_may_have_arrived_is_not_posted_again(channel, discord, reply):
    discord.answer(discord.answer_to, reply or discord.lose_answer)
    bench = await channel()
    delivery = await bench.work(pages(15))

    await bench.run(HOUR)

    letter = await bench.last(delivery)
    assert letter.uncertain
    assert "(pages 5 to 14) may have arrived" in letter.failure.detail
    assert [method for method, _ in discord.requests].count("POST") == 2


FIELD_ERRORS = {"embeds": {"0": {"title": {"_errors": [{"message": "Too long."}]}}}}


@pytest.mark.parametrize(
    ("refusal", "words"),
    [
        (error(400, 20009, "Explicit content cannot be sent"), "age-restricted"),
        (error(403, 200000, "Message was blocked by automatic moderation"), "AutoMod"),
        (error(400, 50035, "Invalid Form Body", errors=FIELD_ERRORS), "embeds.0.title: Too long."),
        (error(413, 40005, "Request entity too large"), "413 40005"),
    ],
)
async def test_a_refused_work_is_a_dead_letter_and_the_next_goes_on(
    channel, discord, refusal, words
):
    discord.answer(refusal)
    bench = await channel()
    refused, other = await bench.work(pages(1)), await bench.work(pages(1))

    await bench.run(10)

    letter = await bench.last(refused)
    assert words in letter.failure.detail + letter.failure.remedy
    assert (letter.may_have_arrived, await bench.status(other)) == (False, "confirmed")


async def test_a_heavy_file_that_cannot_be_scaled_is_named_and_nothing_is_posted(channel, discord):
    bench = await channel()
    delivery = await bench.work({"1.png": b"page", "2.png": bytes(MAX_FILE_BYTES + 1)})

    await bench.run(10)

    assert "file 2 is over Discord's 10 MiB" in (await bench.last(delivery)).failure.detail
    assert discord.messages == []


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500])
async def test_an_answer_that_repeats_the_token_leaves_it_nowhere(channel, discord, status):
    forms = [TOKEN, quote(discord.url, safe=""), b64encode(TOKEN.encode()).decode()]
    discord.answer(*(error(status, TOKEN, form) for form in forms))
    bench = await channel()
    for _ in forms:
        await bench.work(pages(1))

    with capture_logs() as lines:
        await bench.run(60)

    stored = msgspec.json.encode([(r.subject, r.event) for r in bench.log.records]).decode()
    assert stored.count('"code":"***","message":"***"') == len(forms)
    assert not [form for form in forms if form in stored + str(lines)]
