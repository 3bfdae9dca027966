import asyncio
from functools import partial

import pytest

from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.reports.deliveries import (
    list_deliveries,
)
from pixrelay_shared.background import cancel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.catalogue import EVENT_TYPES
from pixrelay_shared.events.slot import RunRequested
from tests.support.memory import MemoryLog
from tests.support.receiver import error
from tests.support.waiting import eventually
from tests.support.world import target

TABLES = ("slots", "cells", "picks", "deliveries", "works", "route_changes", "events")


@pytest.fixture
async def database(database_url, namespace):
    database = Database(database_url, namespace)
    async with database.pooled():
        yield database


async def rows(projector, statement):
    async with projector.caught_up() as connection:
        return await (await connection.execute(statement)).fetchall()


async def test_the_tables_show_a_slot_its_cells_and_its_deliveries(world, database):
    work = world.add(title="'); DROP TABLE slots; --\t\\N")
    world.receiver.answer(error(400, "invalid_tags", "no tags"))
    await world.start(target(), target(id="empty", tag="猫"))
    await world.run()

    async with Projector(database, world.log).caught_up() as connection:
        filters = dict.fromkeys(("schedule", "status", "since", "until", "before", "limit"))
        [slot] = await query(connection, "slots", **filters)
        [dead] = await list_deliveries(partial(query, connection), "dead", route="bot")

    assert (slot["status"], slot["pixiv_requests"]) == ("failed", 2)
    cells = [(cell["status"], cell["stage"], cell["reason"]) for cell in slot["cells"]]
    assert cells == [("failed", 0, "telepost_rejected"), ("no_candidate", 2, "no_candidate")]
    assert (dead.title, dead.http_status, dead.code) == (work.title, 400, "invalid_tags")


async def test_the_size_of_a_batch_changes_no_row(world, database):
    for _ in range(3):
        world.add()
    world.receiver.answer(error(503, "recovery_in_progress"), error(401, "invalid_token"))
    await world.start(target(limit=2))
    await world.run()
    growing = MemoryLog(world.clock)
    one_by_one = Projector(Database(database.url, f"{database.schema}_b"), growing)

    for record in world.log.records:
        growing.append_raw(record.subject, record.raw)
        await rows(one_by_one, "SELECT")

    for table in TABLES:
        statement = f"SELECT * FROM {table} t ORDER BY t::text"
        at_once = await rows(Projector(database, world.log), statement)
        assert at_once
        assert at_once == await rows(one_by_one, statement)


async def test_replicas_project_each_event_once(world, database):
    await world.start()
    await world.run()

    counts = await asyncio.gather(
        *(rows(Projector(database, world.log), "SELECT count(*) FROM events") for _ in range(4))
    )

    assert counts == [[{"count": len(world.log.records)}]] * 4


async def test_a_nul_stalls_nothing_and_the_raw_copy_keeps_it(world, database):
    event = RunRequested(slot_id="a\0b\\u0000", pass_number=1)
    record = await world.log.append("run.a.1", event, after=0, cause=Cause("a\0"))

    [row] = await rows(Projector(database, world.log), "SELECT e.data, raw FROM events e")

    assert (row["data"]["slot_id"], row["raw"]) == ("a\ufffdb\\u0000", record.raw)


async def test_an_unreadable_message_is_copied_and_holds_up_no_other(world, database):
    world.log.append_raw("foreign.thing", b"\xff not JSON")
    await world.start()
    await world.run()
    projector = Projector(database, world.log)

    assert await rows(projector, "SELECT seq FROM events e WHERE e.data IS NULL") == [{"seq": 1}]
    assert await rows(projector, "SELECT status FROM slots") == [{"status": "failed"}]


async def project_as_an_older_version(world, database, monkeypatch, unknown_type):
    with monkeypatch.context() as older:
        older.delitem(EVENT_TYPES, unknown_type)
        log = MemoryLog(world.clock)
        for record in world.log.records:
            log.append_raw(record.subject, record.raw)
        return await rows(Projector(database, log), "SELECT seq FROM events WHERE NOT readable")


@pytest.mark.parametrize("name", ["SlotOpened", "AttemptStarted", "DeliveryConfirmed"])
async def test_a_version_that_knows_an_event_projects_it_unasked(
    world, database, monkeypatch, name
):
    world.add()
    await world.start()
    await world.run()
    assert await project_as_an_older_version(world, database, monkeypatch, f"pixrelay.{name}.v1")

    slots = await rows(Projector(database, world.log), "SELECT status FROM slots")

    assert slots == [{"status": "success"}]
    assert (await replay.verify(database, world.log)).difference is None


async def test_it_does_so_too_when_an_older_replica_gets_there_first(world, database, monkeypatch):
    async def slots():
        async with database.connect() as connection:
            return await (await connection.execute("SELECT status FROM slots")).fetchall()

    world.add()
    await world.start()
    await world.run()
    slow, is_waiting = MemoryLog(world.clock), asyncio.Event()
    batches = slow.batches
    slow.batches = lambda **options: is_waiting.set() or batches(**options)
    following = asyncio.create_task(Projector(database, slow).follow())
    await is_waiting.wait()
    await project_as_an_older_version(world, database, monkeypatch, "pixrelay.SlotOpened.v1")
    assert await slots() == []

    for record in world.log.records:
        slow.append_raw(record.subject, record.raw)

    assert await eventually(slots) == [{"status": "success"}]
    await cancel(following)


async def test_an_event_that_stays_unreadable_causes_no_rebuild(world, database):
    await world.start()
    await world.run()
    world.log.append_raw("work.misplaced", world.log.records[0].raw)
    projector = Projector(database, world.log)
    await rows(projector, "UPDATE slots SET name = 'by hand' RETURNING name")

    assert await rows(projector, "SELECT name FROM slots") == [{"name": "by hand"}]


async def test_a_log_that_lost_events_is_noticed(world, database):
    await world.start()
    await world.run()
    await rows(Projector(database, world.log), "SELECT")

    with pytest.raises(LogRewound) as refusal:
        await rows(Projector(database, MemoryLog(world.clock)), "SELECT")

    assert "pixrelay restore" in refusal.value.remedy


async def test_another_log_of_the_same_length_is_noticed(world, database):
    await world.start()
    await world.run()
    await rows(Projector(database, world.log), "SELECT")
    other = MemoryLog(world.clock)
    for record in world.log.records:
        other.append_raw(record.subject, record.raw.replace(b'"id":"', b'"id":"other-', 1))

    with pytest.raises(LogRewound):
        await rows(Projector(database, other), "SELECT")


async def test_a_schema_from_a_newer_version_is_left_alone(world, database):
    await world.start()
    await world.run()
    projector = Projector(database, world.log)
    await rows(projector, "INSERT INTO migrations VALUES (9999) RETURNING number")

    with pytest.raises(PixrelayError, match="newer pixrelay"):
        await rows(projector, "SELECT")
