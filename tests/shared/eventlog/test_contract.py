"""What handlers may expect of a log and a file store, in memory as on JetStream."""

import asyncio
import io
import json
import os
from contextlib import aclosing
from datetime import timedelta
from hashlib import sha256

import pytest
from msgspec.structs import replace

from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.eventlog.log import Conflict, LogUnavailable, append_last, append_once
from pixrelay_shared.eventlog.records import Cause, UnreadableEvent
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.clock import FakeClock
from tests.support.memory import MemoryFiles, MemoryLog

CAUSE = Cause("slot", "earlier")


def event(number=1):
    return RunRequested(slot_id="slot", pass_number=number)


async def fill(log, *subjects):
    for number, subject in enumerate(subjects):
        await append_last(log, subject, event(number), CAUSE)


def seqs(records):
    return [record.seq for record in records]


async def in_bulk(log, *arguments, **options):
    batches = [batch async for batch in log.batches(*arguments, **options)]
    assert all(batches)
    return [record for batch in batches for record in batch]


class LogContract:
    """A subclass gives `log`, and `publish`, which stores any bytes on a subject."""

    async def test_a_new_log_is_empty(self, log):
        assert (await log.head(), await log.last(">"), await log.get(1)) == (0, None, None)
        assert await log.read("run.a") == await in_bulk(log) == []

    async def test_an_event_is_stored_as_a_cloudevent(self, log):
        record = await log.append("run.a.1", event(), after=0, cause=CAUSE)

        stored = json.loads(record.raw)
        assert (stored["specversion"], stored["type"]) == ("1.0", "pixrelay.RunRequested.v1")
        assert (stored["correlationid"], stored["causationid"]) == ("slot", "earlier")
        assert (record.subject, record.event, record.time) == (
            "run.a.1",
            event(),
            FakeClock().now(),
        )

    async def test_every_way_of_reading_gives_the_record_that_was_appended(self, log):
        record = await log.append("run.a", event(), after=0, cause=CAUSE)

        assert await log.read("run.a") == await in_bulk(log) == [record]
        assert await log.last("run.a") == await log.get(record.seq) == record

    @pytest.mark.parametrize("seen", [None, 0, 1, 2])
    async def test_an_observation_is_appended_once_after_any_sequence_seen(self, log, seen):
        await fill(log, "run.a", "run.a")

        record = await append_last(log, "run.a", event(7), CAUSE, after=seen)

        assert (await log.read("run.a"))[2:] == [record]

    async def test_sequences_count_from_1_across_subjects_and_ids_differ(self, log):
        await fill(log, "run.a", "run.b", "run.a")

        records = await in_bulk(log)

        assert (seqs(records), await log.head()) == ([1, 2, 3], 3)
        assert len({record.id for record in records}) == 3
        assert [await log.get(seq) for seq in (-1, 0, 4)] == [None] * 3

    # A fence ahead of the subject is no conflict, since reloading would never resolve it.
    @pytest.mark.parametrize(
        ("fence", "refusal"), [(0, Conflict), (1, Conflict), (2, Conflict), (4, LogUnavailable)]
    )
    async def test_any_fence_but_the_subjects_last_sequence_is_refused(self, log, fence, refusal):
        await fill(log, "run.a", "run.b", "run.a", "run.b")

        with pytest.raises(refusal):
            await log.append("run.a", event(), after=fence, cause=CAUSE)

        assert (await log.append("run.a", event(), after=3, cause=CAUSE)).seq == 5

    async def test_a_fence_covers_one_subject_and_not_those_beneath_it(self, log):
        firsts = [await append_once(log, each, event(), CAUSE) for each in ("run.a.1", "run.a") * 2]

        assert firsts == [True, True, False, False]

    async def test_one_of_many_writers_wins_each_fence(self, log):
        first = await log.append("run.a", event(), after=0, cause=CAUSE)

        results = await asyncio.gather(
            *(log.append("run.a", event(), after=first.seq, cause=CAUSE) for _ in range(20)),
            return_exceptions=True,
        )

        assert sum(isinstance(result, Conflict) for result in results) == 19
        assert len(await log.read("run.a")) == 2

    @pytest.mark.parametrize(
        ("subject", "after", "found"),
        [
            ("run.a", 0, [1, 4]),
            ("run.a", 1, [4]),
            ("run.a", 2, [4]),
            ("run.a", 4, []),
            ("run.*", 0, [1, 3, 4]),
            ("run.a.>", 0, [2]),
            ("run.>", 2, [3, 4]),
            ("*.a", 1, [4, 5]),
            (">", 3, [4, 5]),
            (">", 99, []),
            ("run", 0, []),
        ],
    )
    async def test_a_filter_selects_in_order(self, log, subject, after, found):
        await fill(log, "run.a", "run.a.1", "run.b", "run.a", "parked.a")

        assert seqs(await log.read(subject, after=after)) == found
        assert seqs(await in_bulk(log, subject, after=after)) == found
        assert not found or (await log.last(subject)).seq == found[-1]

    async def test_a_bulk_read_includes_what_is_appended_before_it_ends(self, log):
        await fill(log, "run.a")

        async with aclosing(log.batches()) as batches:
            first = await anext(batches)
            await fill(log, "run.b")

            assert [seqs(first), *[seqs(batch) async for batch in batches]] == [[1], [2]]

    async def test_each_follower_gets_the_past_and_then_what_comes(self, log):
        async def follow(subject, has_the_past):
            async with aclosing(log.batches(subject, follow=True)) as batches:
                past = await anext(batches)
                has_the_past.set()
                return seqs(past + await anext(batches))

        await fill(log, "run.a.1", "run.b.1")
        ready = {"run.a.*": asyncio.Event(), "run.b.*": asyncio.Event()}
        followers = asyncio.gather(*(follow(*each) for each in ready.items()))
        for each in ready.values():
            await each.wait()

        await fill(log, "run.b.2", "run.a.2")

        assert await followers == [[1, 4], [2, 3]]

    @pytest.mark.parametrize(
        ("subject", "spoil", "why"),
        [
            ("run.b", lambda raw: raw.replace(b".v1", b".v2"), r"RunRequested\.v2"),
            ("run.b", lambda raw: raw.replace(b"pass_number", b"other"), "malformed"),
            ("run.b", lambda raw: b"\xff", "not a CloudEvent"),
            ("work.b", lambda raw: raw, "does not belong"),
        ],
    )
    async def test_an_unreadable_message_is_listed_and_holds_its_fence(
        self, log, publish, subject, spoil, why
    ):
        raw = spoil((await log.append("run.a", event(), after=0, cause=CAUSE)).raw)
        await publish(subject, raw)

        [record] = await log.read(subject)

        assert (record.raw, await in_bulk(log, subject)) == (raw, [record])
        assert not await append_once(log, subject, event(), CAUSE)
        with pytest.raises(UnreadableEvent, match=why):
            record.readable()


class FilesContract:
    """A subclass gives `files`."""

    @pytest.mark.parametrize("size", [0, 7, 1_300_000])
    async def test_a_file_comes_back_whole_from_its_start(self, files, size):
        source = io.BytesIO(content := os.urandom(size))
        source.seek(size // 2)

        stored = await files.put(source, name="空.png", slot_id="朝@1")

        assert b"".join([chunk async for chunk in files.read(stored)]) == content
        assert (stored.name, stored.size) == ("空.png", size)
        assert stored.sha256 == sha256(content).hexdigest()
        [entry] = await files.entries()
        assert (entry.key, entry.slot_id, entry.size) == (stored.key, "朝@1", size)

    async def test_a_deleted_file_is_gone_and_its_twin_stays(self, files):
        gone, twin = [await files.put(io.BytesIO(b"same"), name="a", slot_id="s") for _ in range(2)]

        await files.delete(gone.key)
        await files.delete(gone.key)

        assert [await files.exists(each.key) for each in (gone, twin)] == [False, True]
        assert [entry.key for entry in await files.entries()] == [twin.key]
        with pytest.raises(FileLost):
            await anext(files.read(gone))

    async def test_a_damaged_file_never_yields_its_end(self, files):
        stored = await files.put(io.BytesIO(b"content"), name="a", slot_id="s")

        with pytest.raises(FileLost):
            await anext(files.read(replace(stored, sha256="0" * 64)))

    async def test_a_whole_file_is_no_orphan(self, files):
        stored = await files.put(io.BytesIO(b"content"), name="a", slot_id="s")

        assert await files.delete_orphans(before=SystemClock().now() + timedelta(hours=1)) == 0
        assert await anext(files.read(stored)) == b"content"


class TestInMemory(LogContract, FilesContract):
    @pytest.fixture
    def log(self):
        return MemoryLog(FakeClock())

    @pytest.fixture
    def publish(self, log):
        async def publish(subject, raw):
            log.append_raw(subject, raw)

        return publish

    @pytest.fixture
    def files(self):
        return MemoryFiles(FakeClock())


class TestOnJetStream(LogContract, FilesContract):
    @pytest.fixture
    async def client(self, nats_url):
        async with connect(nats_url) as client:
            yield client

    @pytest.fixture
    async def log(self, client, namespace):
        return await JetStreamLog.open(client, namespace, FakeClock())

    @pytest.fixture
    def publish(self, client, namespace):
        return lambda subject, raw: client.jetstream().publish(f"{namespace}.{subject}", raw)

    @pytest.fixture
    async def files(self, client, namespace):
        return await JetStreamFiles.open(client, namespace)
