"""A work of several messages, against the fakes of both chat services over HTTP."""

import asyncio
import io
import threading
from contextlib import ExitStack
from datetime import timedelta
from itertools import pairwise

import pytest
from PIL import Image

from pixrelay_delivery.senders.discord.sender import DiscordSender
from pixrelay_shared.background import cancel
from pixrelay_shared.deliveries import actions
from pixrelay_shared.deliveries.decider import UnderWay
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.events.delivery import (
    AttemptStarted,
    DeliveryConfirmed,
    DeliveryDeadLettered,
    MessagePosted,
    MessageStarted,
)
from tests.delivery.bench import config_with
from tests.support.chats import TYPES, Chat
from tests.support.receiver import CUT
from tests.support.telegram import GROUP_ID, SUPERGROUP_ID

PAGES = 21  # three messages in either service
HOUR = 3600
each_message = pytest.mark.parametrize("number", [1, 2, 3])
each_type = pytest.mark.parametrize("type", TYPES)

_PICTURE = io.BytesIO()
Image.new("RGB", (8, 8)).save(_PICTURE, "PNG")


class Crash(Exception):
    pass


@pytest.fixture
def open_chat(start):
    async def open_chat(type="discord", **keys):
        bench = await start(None)
        chat = servers.enter_context(Chat(type, bench.clock.now))
        bench.reload(chat.route(**keys))
        await bench.restart()
        return bench, chat

    with ExitStack() as servers:
        yield open_chat


async def album(bench, id=101, **options):
    pages = {f"{id}_p{page}.png": _PICTURE.getvalue() for page in range(PAGES)}
    return await bench.work(pages, **options)


def at_message(chat, number, reply):
    """Give one answer to the message with this number: a `Reply`, or a function of the request."""
    replies = [reply]

    def meddle(request):
        if len(chat.posts) != number - 1 or not replies:
            return None
        return replies.pop()(request) if callable(reply) else replies.pop()

    chat.meddle = meddle


async def crash(bench, kind, number, *, is_stored):
    """Run until the service dies at this event of a message, and then start another."""
    append = bench.log.append

    async def append_or_die(subject, event, **options):
        is_meant = isinstance(event, kind) and getattr(event, "message", 3) == number
        if is_meant and not is_stored:
            raise Crash
        record = await append(subject, event, **options)
        if is_meant:
            raise Crash
        return record

    bench.log.append = append_or_die
    with pytest.raises(Crash):
        await bench.run(HOUR)
    bench.log.append = append
    await bench.restart()


async def assert_whole(bench, chat, delivery):
    await bench.run(HOUR)
    assert await bench.status(delivery) == "confirmed"
    assert len(chat.posts) == 3
    names = [name for post in chat.posts for name in post.content[1:]]
    assert len(names) == len(set(names)) == PAGES


RESULT = MessagePosted | DeliveryConfirmed


@each_type
@each_message
@pytest.mark.parametrize("mishap", ["lost answer", "lost message", "dies before", "dies after"])
async def test_a_message_in_doubt_waits_for_the_operator(open_chat, type, number, mishap):
    bench, chat = await open_chat(type)
    delivery, has_arrived = await album(bench), mishap in ("lost answer", "dies after")
    if mishap.startswith("lost"):
        at_message(chat, number, chat.lose_answer if has_arrived else CUT)
    else:
        kind = RESULT if has_arrived else MessageStarted
        await crash(bench, kind, number, is_stored=not has_arrived)

    await bench.run(HOUR)

    dead = await bench.last(delivery)
    assert dead.uncertain
    assert f"message {number} of 3 (" in dead.failure.detail
    assert len(chat.posts) == number - 1 + has_arrived
    assert await (actions.confirm if has_arrived else actions.retry)(bench.log, delivery)
    await assert_whole(bench, chat, delivery)


@each_type
@each_message
@pytest.mark.parametrize(("kind", "is_stored"), [(MessageStarted, False), (RESULT, True)])
async def test_any_other_crash_resumes_by_itself(open_chat, type, number, kind, is_stored):
    bench, chat = await open_chat(type)
    delivery = await album(bench)

    await crash(bench, kind, number, is_stored=is_stored)

    await assert_whole(bench, chat, delivery)
    assert not bench.log.events(DeliveryDeadLettered)


async def test_the_dead_letter_says_what_is_known_and_the_first_word_stands(open_chat):
    bench, chat = await open_chat("telegramChannel")
    delivery = await album(bench)
    at_message(chat, 2, chat.lose_answer)
    await bench.run(HOUR)

    assert (await bench.last(delivery)).failure.detail.startswith(
        "message 1 arrived, message 2 of 3 (pages 11 to 20) may have arrived, "
        "message 3 did not go out (connection_lost"
    )
    assert await actions.confirm(bench.log, delivery)
    assert await actions.confirm(bench.log, delivery)
    with pytest.raises(UnderWay, match="already recorded as arrived"):
        await actions.retry(bench.log, delivery)
    await assert_whole(bench, chat, delivery)
    ids = (await bench.last(delivery)).message_ids
    assert ids == (tuple(map(str, range(1, 11))), (), ("21",))


@pytest.mark.parametrize("repeated", [None, 1])
async def test_a_repeated_confirmation_does_not_vouch_for_the_next_message(open_chat, repeated):
    bench, chat = await open_chat()
    delivery = await album(bench)
    mishaps = [chat.lose_answer, chat.lose_answer, chat.take]
    chat.meddle = lambda request: mishaps.pop(0)(request)
    await bench.run(HOUR)
    assert await actions.confirm(bench.log, delivery, repeated)
    await bench.run(HOUR)

    with pytest.raises(actions.WhichMessage, match="now waits at message 2"):
        await actions.confirm(bench.log, delivery, repeated)

    assert await actions.confirm(bench.log, delivery, 2)
    await assert_whole(bench, chat, delivery)


async def test_a_repeated_retry_does_not_double_the_next_message(open_chat):
    bench, chat = await open_chat()
    delivery = await album(bench)
    mishaps = [lambda _: CUT, chat.take, chat.lose_answer, chat.take]
    chat.meddle = lambda request: mishaps.pop(0)(request)
    await bench.run(HOUR)
    assert await actions.retry(bench.log, delivery, 1)
    await bench.run(HOUR)

    with pytest.raises(actions.WhichMessage, match="now waits at message 2"):
        await actions.retry(bench.log, delivery, 1)

    assert await actions.confirm(bench.log, delivery, 2)
    await assert_whole(bench, chat, delivery)


async def test_waits_and_progress_spend_no_attempt(open_chat):
    bench, chat = await open_chat()
    delivery, asked_at = await album(bench), []

    def throttle(_request):
        asked_at.append(bench.clock.now())
        return chat.rate_limited(40) if len(chat.posts) == 1 and len(asked_at) < 16 else None

    chat.meddle = throttle

    await assert_whole(bench, chat, delivery)

    assert all(b - a >= timedelta(seconds=40) for a, b in pairwise(asked_at[1:16]))


async def test_a_refused_message_is_not_in_doubt_and_the_split_outlasts_a_new_version(
    open_chat, monkeypatch
):
    bench, chat = await open_chat()
    delivery = await album(bench)
    at_message(chat, 2, chat.refusal(400))
    await bench.run(HOUR)

    dead = await bench.last(delivery)
    assert dead.failure.detail.endswith("message 1 arrived, messages 2 and 3 did not go out")
    assert not dead.uncertain
    assert not await actions.confirm(bench.log, delivery)
    monkeypatch.setattr(DiscordSender, "plan", None)
    assert await actions.retry(bench.log, delivery)
    await assert_whole(bench, chat, delivery)


async def test_a_work_of_which_nothing_arrived_is_split_by_the_mended_config(open_chat):
    bench, chat = await open_chat("telegramChannel", originals=True)
    delivery = await album(bench)
    at_message(chat, 1, chat.refusal(400))
    await bench.run(HOUR)

    bench.reload(chat.route())
    await actions.retry(bench.log, delivery)

    await assert_whole(bench, chat, delivery)


async def test_a_begun_work_does_not_go_on_under_another_type(open_chat, receiver):
    bench, chat = await open_chat()
    delivery = await album(bench)
    at_message(chat, 2, chat.rate_limited(60))
    await bench.run(10)

    bench.reload(receiver.webhook())
    await bench.run(HOUR)

    assert "begun on a route of type discord" in (await bench.last(delivery)).failure.detail
    assert receiver.hooks == []


@pytest.mark.parametrize("how", ["discard", "withdraw"])
@pytest.mark.parametrize("posted", [0, 1])
async def test_a_work_is_freed_only_if_no_part_was_posted(open_chat, how, posted):
    bench, chat = await open_chat()
    delivery = await album(bench, withdrawable=True)
    at_message(chat, posted + 1, chat.rate_limited(60))
    await bench.run(10)

    if how == "discard":
        await actions.discard(bench.log, delivery, "not wanted", bench.clock.now())
    else:
        await bench.withdraw(delivery)
    await bench.run(HOUR)

    end = await bench.last(delivery)
    assert (len(chat.posts), end.may_have_arrived) == (posted, bool(posted))
    assert ("message 1 arrived" in end.why) == bool(posted)


@each_type
async def test_works_keep_the_pace_and_do_not_mingle_though_each_step_has_a_new_process(
    open_chat, type
):
    bench, chat = await open_chat(type)
    for id in (101, 102, 103):
        await album(bench, id)

    while len(chat.posts) < 9:
        await bench.restart()
        if not await bench.consumers.step():
            bench.clock.advance(1.5)

    assert [post.work_id for post in chat.posts] == [101] * 3 + [102] * 3 + [103] * 3
    assert chat.fake.refusals == []
    assert {each.tries for each in bench.log.events(AttemptStarted)} == {1}


async def test_a_chat_that_moves_is_followed_and_keeps_its_history(open_chat):
    bench, chat = await open_chat("telegramChannel", chatId=str(GROUP_ID))
    delivery = await album(bench)
    at_message(chat, 2, lambda _: setattr(chat.fake, "is_moved", True))
    await bench.run(10)
    await bench.restart()

    await assert_whole(bench, chat, delivery)

    assert [post[0]["chat"] for post in chat.fake.posts] == ["group", "supergroup", "supergroup"]
    assert len(chat.fake.refusals) == 1
    config = config_with(chat.route(chatId=str(SUPERGROUP_ID)))
    config.delivery.targets["renamed"] = config.delivery.targets.pop("bot")
    assert (await read_routes(bench.log, config, {})).current_name("bot") == "renamed"


class Hold:
    """Keeps back the answer to a message that the chat has taken."""

    def __init__(self, chat):
        self._chat, self.has_come, self.release = chat, threading.Event(), threading.Event()

    def __call__(self, request):
        reply = self._chat.take(request)
        self.has_come.set()
        self.release.wait(30)
        return reply


async def test_a_shutdown_waits_for_the_answer_to_a_message_that_has_left(open_chat):
    bench, chat = await open_chat()
    delivery = await album(bench)
    at_message(chat, 2, hold := Hold(chat))
    running = asyncio.create_task(bench.run(HOUR))
    await asyncio.to_thread(hold.has_come.wait)

    for _ in range(3):
        running.cancel()
        await asyncio.sleep(0)
    hold.release.set()
    await cancel(running)

    assert (await bench.last(delivery)).message == len(chat.posts) == 2
    await assert_whole(bench, chat, delivery)


async def test_a_shutdown_breaks_off_an_upload_at_no_cost(open_chat, monkeypatch):
    bench, chat = await open_chat()
    delivery, is_reading = await album(bench), asyncio.Event()

    async def hang(_file):
        is_reading.set()
        yield await asyncio.Future()

    with monkeypatch.context() as patch:
        patch.setattr(bench.runtime.files, "read", hang)
        running = asyncio.create_task(bench.run(HOUR))
        await is_reading.wait()
        await cancel(running)

    state = await bench.state(delivery)
    assert (state.status, state.spent, state.in_doubt) == ("waiting", 0, False)
    await assert_whole(bench, chat, delivery)


@each_message
async def test_an_answer_that_comes_after_the_dead_letter_settles_the_doubt(open_chat, number):
    bench, chat = await open_chat()
    delivery = await album(bench)
    at_message(chat, number, hold := Hold(chat))
    [request], lanes = bench.requests, bench.consumers.queues.values()
    [lane] = [each for each in lanes if each.consumer.route == ("bot", "work")]
    stalled = asyncio.create_task(bench.run())
    await asyncio.to_thread(hold.has_come.wait)
    await bench.restart()

    await lane.handler(request)
    assert await bench.status(delivery) == "sending"
    bench.clock.advance(20)
    await lane.handler(request)
    assert await bench.status(delivery) == "dead"
    hold.release.set()
    await stalled

    await assert_whole(bench, chat, delivery)
    assert all((await bench.last(delivery)).message_ids)
