"""The log, the file store and the consumers against a real nats-server.

What the in-memory ones must do too is in tests/shared/eventlog/test_contract.py.
"""

import asyncio
import io
import json
import os
from datetime import timedelta

import nats.errors
import pytest
from nats.js import JetStreamContext

from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import DONE, Later, run_queue
from pixrelay_shared.eventlog.log import LogUnavailable, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.waiting import LIMIT_S, eventually

CLOCK = SystemClock()
CAUSE = Cause("slot", "earlier")


def event(number=1):
    return RunRequested(slot_id="slot", pass_number=number)


@pytest.fixture
async def client(nats_url):
    async with connect(nats_url) as client:
        yield client


@pytest.fixture
def js(client):
    return client.jetstream()


@pytest.fixture
async def log(client, namespace):
    return await JetStreamLog.open(client, namespace, CLOCK)


@pytest.fixture
async def files(client, namespace):
    return await JetStreamFiles.open(client, namespace)


@pytest.fixture
async def consumers(nats_url, client, log, namespace):
    async with JetStreamConsumers.open(nats_url, client, log, namespace, CLOCK) as running:
        yield running


async def test_a_write_whose_ack_was_lost_is_recognised_as_ours(log, monkeypatch):
    publish, tries = JetStreamContext.publish, []

    async def lose_first_ack(js, subject, payload, headers):
        # A new id, as if the server had forgotten the first: the fence alone must answer.
        tries.append(subject)
        await publish(js, subject, payload, headers=headers | {"Nats-Msg-Id": str(len(tries))})
        raise TimeoutError

    monkeypatch.setattr(JetStreamContext, "publish", lose_first_ack)

    record = await log.append("run.a.1", event(), after=0, cause=CAUSE)

    assert (len(tries), await log.read("run.a.1")) == (2, [record])


@pytest.mark.parametrize("new_events", [0, 1, 2, 3])
async def test_a_read_makes_one_request_for_each_new_event(client, log, new_events):
    known = last = await log.append("run.a", event(), after=0, cause=CAUSE)
    for number in range(new_events):
        await append_once(log, f"run.b.{number}", event(), CAUSE)
        last = await log.append("run.a", event(), after=last.seq, cause=CAUSE)
    before = client.stats["out_msgs"]

    assert len(await log.read("run.a", after=known.seq)) == new_events
    assert client.stats["out_msgs"] - before == max(new_events, 1)


async def test_a_read_finds_events_that_were_stored_without_a_fence(js, log, namespace):
    first = await log.append("run.a", event(), after=0, cause=CAUSE)
    for subject in ("run.b", "run.a", "run.b", "run.a", "run.b", "run.a"):
        await js.publish(f"{namespace}.{subject}", first.raw)

    assert [record.seq for record in await log.read("run.a")] == [1, 3, 5, 7]


async def test_each_request_gets_its_own_reply_and_a_late_one_is_dropped(client, namespace):
    questions = await client.subscribe(f"ask.{namespace}")
    with pytest.raises(nats.errors.TimeoutError):
        await client.request(questions.subject, b"late", 0.01)
    asking = asyncio.gather(*(client.request(questions.subject, n, LIMIT_S) for n in (b"1", b"2")))

    late, first, second = [await questions.next_msg(LIMIT_S) for _ in range(3)]
    for question in (late, second, second, first):
        await question.respond(question.data)

    assert [reply.data for reply in await asking] == [b"1", b"2"]
    with pytest.raises(nats.errors.NoRespondersError):
        await client.request(f"nobody.{namespace}", b"", LIMIT_S)


async def test_a_deleted_stream_does_not_read_as_an_empty_one(js, log, namespace):
    await js.delete_stream(namespace)

    with pytest.raises(LogUnavailable):
        await log.read("run.a.1")


async def test_a_bulk_read_keeps_within_the_limit_on_a_pull(client, log):
    for number in range(9):
        await append_once(log, f"run.a.{number}", event(number), CAUSE)
    ask = client.request

    async def limited(subject, body, *args, **options):
        # As a server with `max_request_batch` does.
        if ".CONSUMER.CREATE." in subject:
            request = json.loads(body)
            request["config"]["max_batch"] = 4
            body = json.dumps(request).encode()
        return await ask(subject, body, *args, **options)

    client.request = limited

    assert [len(batch) async for batch in log.batches()] == [4, 4, 1]


async def test_a_deleted_file_leaves_no_message_behind(js, files, namespace):
    stored = await files.put(io.BytesIO(os.urandom(1_300_000)), name="a", slot_id="s")

    await files.delete(stored.key)

    assert (await js.stream_info(f"OBJ_{namespace}")).state.messages == 0


async def test_a_chunk_that_a_replica_lacks_is_read_from_the_leader(client, files):
    content = os.urandom(1_300_000)
    stored = await files.put(io.BytesIO(content), name="a", slot_id="s")
    ask = client.request

    async def lagging(subject, body, *args, **options):
        is_for_a_chunk = ".DIRECT.GET." in subject and b"next_by_subj" in body
        return await ask(subject, b'{"seq":99}' if is_for_a_chunk else body, *args, **options)

    client.request = lagging

    assert b"".join([chunk async for chunk in files.read(stored)]) == content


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
