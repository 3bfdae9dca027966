"""The log, the file store and the consumers against a real nats-server."""

import asyncio
import io
import json
import os
from contextlib import aclosing
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pixrelay_shared.clock import SystemClock
from pixrelay_shared.consumers import DONE, Later, run_queue
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.files import FileLost
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.log import Conflict, LogUnavailable, append_once
from pixrelay_shared.records import Cause, UnreadableEvent
from tests.support.waiting import eventually

CLOCK = SystemClock()
CAUSE = Cause("slot", "earlier")


def event(number=1):
    return RunRequested(slot_id="slot", pass_number=number)


@pytest.fixture
async def js(nats_url):
    async with connect(nats_url) as client:
        yield client.jetstream()


@pytest.fixture
async def log(js, namespace):
    return await JetStreamLog.open(js, namespace, CLOCK)


@pytest.fixture
async def files(js, namespace):
    return await JetStreamFiles.open(js, namespace)


@pytest.fixture
async def consumers(nats_url, js, log, namespace):
    async with JetStreamConsumers.open(nats_url, js, log, namespace, CLOCK) as running:
        yield running


async def test_an_event_is_stored_as_a_cloudevent(log):
    await log.append("run.a.1", event(), after=0, cause=CAUSE)

    [record] = await log.read("run.a.1")

    stored = json.loads(record.raw)
    assert (stored["specversion"], stored["type"]) == ("1.0", "pixrelay.RunRequested.v1")
    assert (stored["correlationid"], stored["causationid"]) == ("slot", "earlier")
    assert record.event == event()


async def test_one_of_many_writers_wins_each_fence(log):
    first = await log.append("run.a.1", event(), after=0, cause=CAUSE)

    results = await asyncio.gather(
        *(log.append("run.a.1", event(n), after=first.seq, cause=CAUSE) for n in range(20)),
        return_exceptions=True,
    )

    assert sum(isinstance(result, Conflict) for result in results) == 19
    assert len(await log.read("run.a.1")) == 2


async def test_a_write_whose_ack_was_lost_is_recognised_as_ours(js, log):
    publish, tries = js.publish, []

    async def lose_first_ack(subject, payload, headers):
        # A new id, as if the server had forgotten the first: the fence alone must answer.
        tries.append(subject)
        await publish(subject, payload, headers=headers | {"Nats-Msg-Id": str(len(tries))})
        raise TimeoutError

    js.publish = lose_first_ack

    record = await log.append("run.a.1", event(), after=0, cause=CAUSE)

    assert (len(tries), await log.read("run.a.1")) == (2, [record])


async def test_a_deleted_stream_does_not_read_as_an_empty_one(js, log, namespace):
    await js.delete_stream(namespace)

    with pytest.raises(LogUnavailable):
        await log.read("run.a.1")


async def test_an_event_from_a_newer_version_is_listed_but_not_acted_on(js, log, namespace):
    known = await log.append("run.a.1", event(), after=0, cause=CAUSE)
    await js.publish(f"{namespace}.run.a.1", known.raw.replace(b".v1", b".v2"))

    record = await log.last("run.a.1")

    with pytest.raises(UnreadableEvent, match=r"RunRequested\.v2"):
        record.readable()


async def test_batches_give_the_past_in_order_and_then_follow(log):
    for number in range(50):
        await append_once(log, f"run.a.{number}", event(number), CAUSE)
    assert [r.seq async for batch in log.batches(after=10) for r in batch] == list(range(11, 51))

    async with aclosing(log.batches("run.b.*", follow=True)) as batches:
        waiting = asyncio.ensure_future(anext(batches))
        await append_once(log, "run.b.1", event(), CAUSE)

        assert [record.subject for record in await waiting] == ["run.b.1"]


async def test_a_file_comes_back_whole_and_leaves_nothing_once_deleted(js, files, namespace):
    content = os.urandom(1_300_000)

    stored = await files.put(io.BytesIO(content), name="空.png", slot_id="朝@1")

    assert b"".join([chunk async for chunk in files.read(stored)]) == content
    assert [(entry.key, entry.slot_id) for entry in await files.entries()] == [(stored.key, "朝@1")]
    await files.delete(stored.key)
    assert (await js.stream_info(f"OBJ_{namespace}")).state.messages == 0
    with pytest.raises(FileLost, match="missing"):
        await anext(files.read(stored))


async def test_a_damaged_file_never_yields_its_end(files):
    stored = await files.put(io.BytesIO(b"content"), name="a", slot_id="s")

    with pytest.raises(FileLost, match="damaged"):
        await anext(files.read(replace(stored, sha256="0" * 64)))


async def test_only_old_chunks_that_no_file_names_are_swept(js, files, namespace):
    stored = await files.put(io.BytesIO(b"content"), name="a", slot_id="s")
    await js.publish(f"$O.{namespace}.C.killed", b"half a file")

    assert await files.delete_orphans(before=CLOCK.now() - timedelta(hours=1)) == 0
    assert await files.delete_orphans(before=CLOCK.now() + timedelta(hours=1)) == 1
    assert await anext(files.read(stored)) == b"content"


async def test_a_message_returns_after_a_wait_and_after_an_error(log, consumers):
    answers = [Later(CLOCK.now()), RuntimeError("a bug"), DONE]

    async def handle(_record):
        if isinstance(answer := answers.pop(0), Exception):
            raise answer
        return answer

    await consumers.serve(run_queue(1), handle)
    await append_once(log, "run.a.1", event(), CAUSE)

    await eventually(consumers.idle)
    assert answers == []


async def test_the_run_queue_holds_its_limit_across_workers(log, consumers):
    running, most = 0, 0
    both_busy = asyncio.Event()

    async def handle(_record):
        nonlocal running, most
        running += 1
        most = max(most, running)
        if running == 2:
            both_busy.set()
        await both_busy.wait()
        await log.head()
        running -= 1
        return DONE

    for number in range(12):
        await append_once(log, f"run.a.{number}", event(number), CAUSE)
    await consumers.serve(run_queue(2), handle, workers=5)

    await eventually(consumers.idle)
    assert most == 2
