"""Noticing and mending a gap, on a real nats-server whose store has flipped bits."""

import asyncio
import io
import os
import signal
from contextlib import AsyncExitStack, suppress
from functools import partial

import pytest
from nats.js import api

from pixrelay.servers import open_servers
from pixrelay_scheduler.admin.audit.verify import audit_log
from pixrelay_scheduler.admin.backup.restore import restore
from pixrelay_scheduler.admin.backup.save import write_backup
from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.integrity import check_if_reachable
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.background import cancel
from pixrelay_shared.deliveries.retirements import Retirements
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import LogUnavailable, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.jetstream import guard, positions, refilling
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.replication import open_stores
from tests.support.clock import FakeClock
from tests.support.damage import end_nats, flip_a_bit
from tests.support.memory import memory_runtime
from tests.support.waiting import eventually

EVENT, CAUSE = RunRequested(slot_id="slot", pass_number=1), Cause("slot")


class Store:
    """Its events alternate between the subjects `odd.<seq>` and `even.<seq>`."""

    def __init__(self, directory, servers, database):
        self.directory, self.servers, self.database = directory, servers, database
        self.name, self.clock = database.schema, FakeClock()
        self.records = []
        self.connections = AsyncExitStack()

    async def connect(self):
        """Connect as a new process would."""
        await self.connections.aclose()
        self.client = await self.connections.enter_async_context(connect(self.servers.nats_url))
        self.js = self.client.jetstream()
        self.log, self.files = await open_stores(self.client, self.name, self.clock, replicas=1)

    async def grow(self, to):
        for seq in range(len(self.records) + 1, to + 1):
            subject = f"{'odd' if seq % 2 else 'even'}.{seq}"
            self.records.append(await self.log.append(subject, EVENT, after=0, cause=CAUSE))

    async def consume(self, name, subject, count, **settings):
        config = api.ConsumerConfig(**settings)
        pull = await self.js.pull_subscribe(f"{self.name}.{subject}", name, self.name, config)
        for message in await pull.fetch(count):
            await message.ack_sync()

    async def next_for(self, name):
        [message] = await (await self.js.pull_subscribe_bind(name, self.name)).fetch()
        return message.metadata.sequence.stream

    async def project(self):
        async with Projector(self.database, self.log).caught_up():
            pass

    async def sql(self, statement):
        async with self.database.connect() as connection:
            return await (await connection.execute(statement)).fetchall()

    def restart_damaged(self, *seqs, how=signal.SIGTERM):
        end_nats(self.directory, how)
        for seq in seqs:
            flip_a_bit(self.directory, self.records[seq - 1])
        self.servers.revive()

    async def damage(self, *seqs, how=signal.SIGTERM):
        await self.connections.aclose()
        self.restart_damaged(*seqs, how=how)
        await self.connect()

    def guard(self, database=None):
        check = database and partial(check_if_reachable, database, self.log)
        return LogGuard(self.client, self.name, self.log, check)

    async def back_up(self):
        runtime, path = memory_runtime(None), self.directory / "backup.zip"
        runtime.log = self.log
        await write_backup(runtime, self.client, self.name, path)
        return path

    async def restore(self, backup=None, **options):
        return await restore(self.database, self.client, self.files, self.clock, backup, **options)

    async def read(self, subject=">"):
        return [record async for batch in self.log.batches(subject) for record in batch]


@pytest.fixture
async def store(tmp_path, database_url, namespace):
    with open_servers(tmp_path, {"PATH": os.environ["PATH"]}, database=False) as servers:
        store = Store(tmp_path, servers, Database(database_url, namespace))
        async with store.connections:
            await store.connect()
            await store.grow(to=10)
            yield store


each_place = pytest.mark.parametrize("seqs", [[1], [5], [10], [2, 3, 7]], ids=str)


@each_place
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_a_gap_anywhere_is_noticed_and_mended(store, seqs, how):
    await store.project()
    seals = [(await audit_log(store.log)).seal]
    await store.damage(*seqs, how=how)

    with pytest.raises(LogRewound, match="lacks event"):
        await store.guard(store.database).ensure_recent()
    assert not (await audit_log(store.log, seals)).holds
    await store.restore()

    assert (await audit_log(store.log, seals)).holds
    await store.guard(store.database).ensure_whole()
    assert await store.read() == store.records
    assert not await append_once(store.log, store.records[seqs[0] - 1].subject, EVENT, CAUSE)


@pytest.mark.parametrize(
    ("seqs", "named"), [([1], "event 1$"), ([10], "event 10$"), ([2, 3, 7], "events 2 to 3, 7$")]
)
async def test_with_no_postgres_a_gap_is_named_and_the_rest_can_be_read(store, seqs, named):
    await store.damage(*seqs)

    with pytest.raises(LogRewound, match=named):
        await store.guard().ensure_recent()
    rest = [record for record in store.records if record.seq not in seqs]
    assert await store.read() == rest
    assert await store.read("even.*") == [record for record in rest if record.seq % 2 == 0]


@pytest.mark.parametrize("seq", [1, 5, 10])
async def test_with_no_postgres_a_log_that_a_crash_cut_short_is_noticed_for_good(store, seq):
    earlier = store.guard()
    await earlier.ensure_recent()
    await earlier.note_progress()

    await store.damage(seq, how=signal.SIGKILL)

    for _ in range(2):
        with pytest.raises(LogRewound, match=f"lacks events? {seq}"):
            await store.guard().ensure_recent()
        await store.damage()
    with pytest.raises(PixrelayError, match=r"no copy has .*10,"):
        await store.restore()


@pytest.mark.parametrize("seq", [1, 10])
async def test_no_reader_of_the_whole_log_passes_over_a_gap(store, seq):
    await store.damage(seq)

    for read in (store.project, store.back_up, lambda: replay.rebuild(store.database, store.log)):
        with pytest.raises(LogRewound, match=f"lacks event {seq}$"):
            await read()

    assert not (store.directory / "backup.zip").exists()


@pytest.mark.parametrize("risky", ["work.a", "delivery.a", "odd.7"])
async def test_a_long_log_starts_unread_but_is_read_before_a_risky_append(
    store, monkeypatch, risky
):
    monkeypatch.setattr(guard, "_RECENT_EVENTS", 3)
    monkeypatch.setattr(guard, "_EVENTS_PER_STEP", 2)
    await store.damage(7)
    store.log.before_append = store.guard().before_append

    await store.grow(to=11)

    for subject in (risky, "run.a"):
        with pytest.raises(LogRewound, match="lacks event 7"):
            await append_once(store.log, subject, EVENT, CAUSE)
    assert await store.log.head() == 11


async def test_no_file_is_deleted_until_the_log_is_read(store):
    file = await store.files.put(io.BytesIO(b"unsent"), name="a", slot_id="s")
    await store.damage(5)
    store.files.before_delete = store.guard().ensure_whole

    with pytest.raises(LogRewound):
        await store.files.delete(file.key)

    assert await store.files.exists(file.key)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_a_running_process_appends_nothing_once_the_server_is_back_with_a_gap(store, how):
    store.log.before_append = store.guard().before_append
    await store.grow(to=11)

    await asyncio.to_thread(store.restart_damaged, 5, how=how)

    async def append_again():
        with suppress(LogUnavailable):
            return await append_once(store.log, "odd.5", EVENT, CAUSE)

    with pytest.raises(LogRewound):
        await eventually(append_again)


async def test_a_disk_that_goes_bad_under_a_running_server_is_noticed(store, monkeypatch):
    monkeypatch.setattr(guard, "_WATCH_S", 0.05)
    monkeypatch.setattr(guard, "_READ_AGAIN_S", 0)
    # The restart below only empties the server's cache, as a quiet minute would.
    monkeypatch.setattr(LogGuard, "_server", lambda _: "one long run")
    watching = store.guard()
    await watching.ensure_whole()

    await asyncio.to_thread(store.restart_damaged, 5)

    with pytest.raises(LogRewound, match="lacks event 5"):
        await watching.watch()


async def test_an_idle_process_checks_the_log_before_it_takes_a_work(store, monkeypatch):
    idle = store.guard()
    await idle.ensure_whole()
    await store.js.delete_stream(store.name)

    monkeypatch.setattr(idle, "_counted_at", idle._counted_at - 5)

    with pytest.raises(LogRewound, match="is gone"):
        await idle.before_append("work.bot.novel.1")


async def prepare_to_lose_event_5(store):
    """PostgreSQL has not copied events 11 and 12, and three consumers are under way."""
    await store.project()
    await store.grow(to=12)
    config = (await store.js.stream_info(store.name)).config
    await store.js.update_stream(config, description="ours", max_consumers=config.max_consumers)
    await store.consume("pixrelay-test", "even.*", 4)
    await store.consume("subscriber", "even.*", 3, ack_wait=77)
    await store.consume("passed-it", "odd.*", 5)
    file = await store.files.put(io.BytesIO(b"unsent"), name="a", slot_id="s")
    await store.damage(5)
    return file


async def assert_nothing_is_lost(store, file):
    await store.guard(store.database).ensure_whole()
    assert await store.read() == store.records
    assert await anext(store.files.read(file)) == b"unsent"
    names = ("pixrelay-test", "subscriber", "passed-it")
    assert [await store.next_for(name) for name in names] == [10, 8, 5]
    assert (await store.js.consumer_info(store.name, "subscriber")).config.ack_wait == 77
    config = (await store.js.stream_info(store.name)).config
    assert (config.description, config.deny_delete) == ("ours", True)
    assert (await replay.verify(store.database, store.log)).difference is None


async def test_a_restore_keeps_files_newer_events_settings_and_positions(store):
    file = await prepare_to_lose_event_5(store)

    restored = await store.restore()

    assert (restored.appended, restored.events) == (1, 12)
    await assert_nothing_is_lost(store, file)


@pytest.mark.parametrize(
    ("owner", "step", "verb"),
    [
        (refilling, "_ask", "DELETE"),
        (refilling, "_ask", "CREATE"),
        (JetStreamLog, "refill", None),
        (positions, "resume", None),
        (refilling, "_ask", "UPDATE"),
    ],
    ids=["deleting", "creating", "refilling", "resuming", "ending"],
)
async def test_a_restore_that_is_cut_short_is_refused_and_can_be_run_again(
    store, monkeypatch, owner, step, verb
):
    file = await prepare_to_lose_event_5(store)
    real, reached = getattr(owner, step), asyncio.Event()

    async def hang(first, second, *rest):
        if verb and second != verb:
            return await real(first, second, *rest)
        if step == "refill":
            await real(first, second[:7])
        reached.set()
        return await asyncio.Event().wait()

    with monkeypatch.context() as patched:
        patched.setattr(owner, step, hang)
        restoring = asyncio.create_task(store.restore())
        await reached.wait()
        await cancel(restoring)
    await store.connect()

    with pytest.raises(LogRewound):  # only PostgreSQL can tell a missing stream from a new one
        await store.guard(store.database if verb == "CREATE" else None).ensure_recent()
    await store.restore()

    await assert_nothing_is_lost(store, file)


async def test_a_backup_gives_the_event_that_postgres_lacks_and_the_tables_follow(store):
    backup = await store.back_up()
    await store.grow(to=12)
    await store.project()
    await store.sql("DELETE FROM events WHERE seq = 5 RETURNING seq")
    await store.damage(5)

    restored = await store.restore(backup)

    assert (await store.read(), restored.unknown_since) == (store.records, None)
    assert (await replay.verify(store.database, store.log)).difference is None


async def test_a_blank_log_is_replaced_though_an_idle_service_retired_a_consumer_in_it(store):
    await store.project()
    await store.js.delete_stream(store.name)
    await store.connect()
    await Retirements(store.log).record("bot", "work", 0)

    await store.restore()

    assert await store.read() == store.records


async def test_an_event_that_no_copy_has_is_given_up_only_when_asked(store):
    await store.damage(1, 5)

    with pytest.raises(PixrelayError, match="no copy has events 1, 5") as refusal:
        await store.restore()
    assert "--accept-loss" in refusal.value.remedy
    assert (len(await store.read()), await store.sql("SELECT FROM events")) == (8, [])

    await store.restore(accept_loss=True)

    await store.guard(store.database).ensure_whole()
    assert [each.seq for each in await store.read() if each not in store.records] == [1, 5]
    await store.project()
    assert await store.sql("SELECT id FROM errors ORDER BY id") == [{"id": 1}, {"id": 5}]


async def fill_three_blocks(store, letter="x"):
    large = RunRequested(slot_id=letter * 900_000, pass_number=1)
    for seq in range(len(store.records) + 1, 32):
        store.records.append(await store.log.append(f"large.{seq}", large, after=0, cause=CAUSE))


async def damage_block(store, number, how=signal.SIGTERM, begins=b""):
    pattern = f"servers/nats/jetstream/*/streams/{store.name}/msgs/{number}.blk"
    [block] = store.directory.glob(pattern)
    await eventually(lambda: block.read_bytes().startswith(begins))
    await store.connections.aclose()
    end_nats(store.directory, how)
    stored = bytearray(block.read_bytes())
    stored[len(stored) // 2] ^= 1
    block.write_bytes(stored)
    store.servers.revive()
    await store.connect()


async def start_a_compressed_log(store):
    settings = await refilling.read_settings(store.client, store.name)
    await refilling.start_anew(store.client, store.name, settings | {"compression": "s2"})
    await refilling.mark(store.client, store.name, incomplete=False)
    store.records.clear()
    await store.connect()
    await store.grow(to=10)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_a_damaged_byte_in_a_full_block_spares_the_other_blocks(store, how):
    await fill_three_blocks(store)
    await store.project()
    await store.grow(to=35)  # which only the log has

    await damage_block(store, 2, how)

    assert (await store.read())[-4:] == store.records[-4:]
    with pytest.raises(LogRewound, match="lacks event"):
        await store.guard().ensure_recent()
    await store.restore()
    assert await store.read() == store.records


async def test_the_events_behind_a_damaged_compressed_block_are_not_taken_for_lost(store):
    await start_a_compressed_log(store)
    await fill_three_blocks(store)
    await store.project()
    await store.grow(to=35)
    await damage_block(store, 2, begins=b"cmp")

    await store.restore()

    assert await store.read() == store.records


@pytest.mark.parametrize("copied", [31, 40], ids=["longer than the copy", "shorter"])
async def test_another_history_behind_a_damaged_compressed_block_is_refused(store, copied):
    await fill_three_blocks(store)
    await store.grow(to=copied)
    await store.project()
    await start_a_compressed_log(store)
    await fill_three_blocks(store, "y")
    await store.grow(to=35)
    await damage_block(store, 1, begins=b"cmp")

    with pytest.raises(PixrelayError, match="different histories"):
        await store.restore()
