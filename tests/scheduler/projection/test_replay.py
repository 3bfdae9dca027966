import asyncio
from functools import partial

import pytest

from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.reports.deliveries import (
    list_deliveries,
)
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.events.delivery import AttemptFailed
from tests.support.memory import MemoryLog
from tests.support.receiver import error
from tests.support.waiting import eventually
from tests.support.world import target

SLOT = "daily@2026-01-05T1000"


@pytest.fixture
async def database(world, database_url, namespace):
    """After a slot with a retry, a dead letter and a fallback."""
    world.add(), world.add()
    world.receiver.answer(error(503, "recovery_in_progress"), error(400, "invalid_tags"))
    await world.start(target(limit=2), target(id="empty", tag="猫"))
    await world.run()
    database = Database(database_url, namespace)
    async with database.pooled():
        yield database


async def by_hand(world, statement):
    async with world.projector.caught_up() as connection:
        await connection.execute(statement)


async def test_an_untouched_projection_agrees(world, database):
    result = await replay.verify(database, world.log)

    assert (result.events, result.difference) == (len(world.log.records), None)


@pytest.mark.parametrize(
    ("statement", "table", "key", "stored", "replayed"),
    [
        (
            "UPDATE slots SET status = 'success'",
            "slots",
            {"slot_id": SLOT},
            {"status": "success"},
            {"status": "partial"},
        ),
        (
            "UPDATE cells SET reason = NULL WHERE target_id = 'empty'",
            "cells",
            {"slot_id": SLOT, "target_id": "empty"},
            {"reason": None},
            {"reason": "no_candidate"},
        ),
        (
            "UPDATE events SET subject = 'x' WHERE seq = 3",
            "events",
            {"seq": 3},
            {"subject": "x"},
            {"subject": "run.daily%402026-01-05T1000.1"},
        ),
    ],
)
async def test_an_altered_row_is_named_and_a_rebuild_mends_it(
    world, database, statement, table, key, stored, replayed
):
    await by_hand(world, statement)

    found = (await replay.verify(database, world.log)).difference
    await replay.rebuild(database, world.log)

    assert (found.table, found.key, found.stored, found.replayed) == (table, key, stored, replayed)
    assert (await replay.verify(database, world.log)).difference is None


@pytest.mark.parametrize(
    ("statement", "is_missing"),
    [
        ("DELETE FROM picks WHERE pick = 2", True),
        ("DELETE FROM events WHERE seq = 3", True),
        ("INSERT INTO missed_occurrences VALUES (1, 'x', now(), now(), 1, 'paused')", False),
    ],
)
async def test_a_missing_or_extra_row_is_found(world, database, statement, is_missing):
    await by_hand(world, statement)

    found = (await replay.verify(database, world.log)).difference

    assert (found.stored is None, found.replayed is None) == (is_missing, not is_missing)


@pytest.mark.parametrize(
    "statement", ["DROP TABLE cells", "DELETE FROM checkpoint", 'DROP SCHEMA "{}" CASCADE']
)
async def test_a_rebuild_restores_what_was_dropped_and_appends_nothing(world, database, statement):
    await by_hand(world, statement.format(database.schema))
    events = len(world.log.records)

    assert await replay.rebuild(database, world.log) == events

    assert (await replay.verify(database, world.log)).difference is None
    assert len(world.log.records) == events


async def test_a_rebuild_beside_a_running_projector_loses_nothing(world, database):
    following = asyncio.create_task(world.projector.follow())
    for _ in range(3):
        await asyncio.gather(replay.rebuild(database, world.log), world.run())

    async def is_caught_up():
        async with database.connect() as connection:
            return (
                await connection.execute("SELECT FROM slots WHERE status = 'failed'")
            ).rowcount == 3

    await eventually(is_caught_up)
    following.cancel()
    await asyncio.gather(following, return_exceptions=True)
    assert (await replay.verify(database, world.log)).difference is None


async def test_a_rebuild_never_trades_the_raw_copy_for_an_empty_log(world, database):
    await by_hand(world, "SELECT")

    with pytest.raises(LogRewound):
        await replay.rebuild(database, MemoryLog(world.clock))


async def test_a_past_moment_shows_the_slot_as_it_then_was(world, database):
    failed = next(r for r in world.log.records if isinstance(r.event, AttemptFailed))

    async with replay.as_of(database, world.log, failed.time) as connection:
        filters = dict.fromkeys(("schedule", "status", "since", "until", "before", "limit"))
        [slot] = await query(connection, "slots", **filters)
        waiting = await list_deliveries(partial(query, connection), "waiting")

    assert (slot["status"], slot["cells"][0]["status"]) == ("running", "delivery_pending")
    assert [row.code for row in waiting] == ["recovery_in_progress"]
