"""The options of a route, and what becomes of each answer that Telegram may give."""

from urllib.parse import quote

import pytest
from PIL import Image
from structlog.testing import capture_logs

from pixrelay_shared.events.delivery import DeliveryDeadLettered
from tests.support.artwork import encoded
from tests.support.receiver import CUT, Reply
from tests.support.telegram import GROUP_ID, SUPERGROUP_ID, TOKEN, TOPIC_ID, refusal

PAGE = encoded(Image.new("L", (8, 8)))
R18 = {"spoiler": "true"}


def pages(count):
    return {f"{number}.png": PAGE for number in range(1, count + 1)}


@pytest.mark.parametrize(
    ("spoiler", "variables", "is_hidden"),
    [("auto", R18, True), ("auto", {}, False), ("always", {}, True), ("never", R18, False)],
)
async def test_a_hidden_work_has_every_page_behind_a_spoiler_and_no_originals(
    channel, telegram, spoiler, variables, is_hidden
):
    bench = await channel(spoiler=spoiler, originals=True)
    await bench.work(pages(11), variables=variables)
    await bench.work({"1_ugoira.gif": b"GIF89a"}, variables=variables)

    await bench.run(600)

    shown = [(each["file"]["kind"], each["spoiler"]) for post in telegram.posts for each in post]
    originals = [] if is_hidden else [("document", False)] * 11
    assert shown == [("photo", is_hidden)] * 11 + originals + [("animation", is_hidden)]


async def test_every_message_goes_to_the_topic_and_may_have_no_caption(channel, telegram):
    bench = await channel(chatId=str(SUPERGROUP_ID), threadId=TOPIC_ID, caption="", originals=True)
    await bench.work(pages(11))

    await bench.run(600)

    assert len(telegram.posts) == 4
    assert {(it["topic"], it["text"]) for post in telegram.posts for it in post} == {("7", "")}


async def test_a_group_that_becomes_a_supergroup_is_followed_across_a_restart(channel, telegram):
    def move(request):
        telegram.is_moved = True
        return telegram.answer_to(request)

    bench = await channel(chatId=str(GROUP_ID))
    telegram.answer(telegram.answer_to, move)
    await bench.work(pages(11))
    await bench.run(600)
    await bench.restart()
    await bench.work(pages(1))
    await bench.run(600)

    assert [post[0]["chat"] for post in telegram.posts] == ["group", "supergroup", "supergroup"]
    assert len(telegram.refusals) == 1


@pytest.mark.parametrize(
    ("attribute", "value", "cause", "remedy"),
    [
        ("token", "1000:another", "unauthorized", "BOT_TOKEN in .env"),
        ("status", "kicked", "unauthorized", "administrator"),
        ("forbidden", {"can_post_messages"}, "unauthorized", "administrator"),
        ("chats", {}, "misconfigured", "chatId"),
    ],
)
async def test_a_fault_of_the_route_pauses_it_until_that_is_mended(
    channel, telegram, attribute, value, cause, remedy
):
    bench, usual = (
        await channel({"BOT_TOKEN": TOKEN}, botToken="${BOT_TOKEN}"),
        vars(telegram).copy(),
    )
    setattr(telegram, attribute, value)
    work = await bench.work(pages(1))

    await bench.run(120)

    pause = await bench.pause()
    assert (pause.cause, remedy in pause.remedy) == (cause, True)
    assert [method for method, _ in telegram.calls].count("sendPhoto") <= 1

    setattr(telegram, attribute, usual[attribute])
    await bench.run(120)

    assert (await bench.status(work), await bench.pause()) == ("confirmed", None)
    assert len(telegram.posts) == 1


async def test_a_missing_topic_pauses_the_route(channel, telegram):
    bench = await channel(chatId=str(SUPERGROUP_ID), threadId=8)
    await bench.work(pages(1))

    await bench.run(5)

    assert "threadId" in (await bench.pause()).remedy


@pytest.mark.parametrize("key", ["botToken", "chatId"])
async def test_a_variable_that_cannot_be_right_pauses_the_route_unasked(channel, telegram, key):
    bench = await channel({"MINE": "../other?x"}, **{key: "${MINE}"})
    await bench.work(pages(1))

    await bench.run(5)

    pause = await bench.pause()
    assert (key in pause.problem, "MINE" in pause.remedy, telegram.calls) == (True, True, [])


async def test_a_wait_is_kept_and_only_that_message_is_repeated(channel, telegram):
    bench = await channel()
    telegram.answer(telegram.answer_to, refusal("Too Many Requests", 429, retry_after=90))
    await bench.work(pages(11))

    await bench.run(89)
    assert len(telegram.posts) == 1
    await bench.run(10)

    assert telegram.names == [list(pages(10)), ["11.png"]]


@pytest.mark.parametrize(
    ("reply", "is_uncertain"),
    [
        (CUT, True),
        (Reply(502, b"<html>"), True),
        (Reply(200, {"ok": True}), True),
        (refusal("Group send failed"), True),
        (refusal("IMAGE_PROCESS_FAILED"), False),
        (Reply(413, b"<html>"), False),
    ],
)
async def test_a_message_that_is_not_confirmed_is_not_repeated(
    channel, telegram, reply, is_uncertain
):
    bench = await channel()
    telegram.answer(reply)
    work = await bench.work(pages(2))

    await bench.run(3600)

    end = await bench.last(work)
    assert (type(end), end.uncertain, telegram.posts) == (DeliveryDeadLettered, is_uncertain, [])


async def test_an_outage_leaves_no_work_in_doubt(channel, telegram, receiver):
    bench = await channel(apiBaseUrl=receiver.base_url)  # which answers, but as no Bot API server
    work = await bench.work(pages(1))

    await bench.run(60)

    assert "apiBaseUrl" in (await bench.pause()).remedy
    bench.reload(telegram.route())
    await bench.run(60)
    assert await bench.status(work) == "confirmed"


async def test_a_page_that_is_no_picture_is_named(channel, telegram):
    bench = await channel()
    work = await bench.work({"1.png": PAGE, "2.png": b"<html>"})

    await bench.run(5)

    assert (await bench.last(work)).failure.detail.startswith("page 2 cannot be a photo: it is no")


@pytest.mark.parametrize("status", [400, 403, 500])
@pytest.mark.parametrize("written", [TOKEN, "${BOT_TOKEN}"])
async def test_an_answer_that_quotes_the_token_leaves_it_nowhere(
    channel, telegram, status, written
):
    secret = TOKEN.partition(":")[2]
    bench = await channel({"BOT_TOKEN": f'"bot{TOKEN}"'}, botToken=written)
    telegram.answer(lambda it: refusal(f"echo {it.path} {quote(TOKEN)} {secret}", status))
    await bench.work(pages(1))

    with capture_logs() as logged:
        await bench.run()

    assert "echo" in str(bench.log.records)
    assert secret not in str([bench.log.records, logged, bench.runtime.config])
