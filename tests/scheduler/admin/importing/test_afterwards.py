"""What the services make of imported history."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from pixrelay_scheduler.slots.imports import end_import, start_import
from pixrelay_shared.events.history import ImportSource, WorkImported
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.events.work import WorkClaimed
from tests.scheduler.admin.importing.pixivflow import imported
from tests.scheduler.admin.importing.test_rows import reserving
from tests.support.api import api_client
from tests.support.world import target


def fire(day):
    """The world's clock starts at the fire of the 5th."""
    return datetime(2026, 1, day, 10, tzinfo=ZoneInfo("Asia/Shanghai"))


def owned(world):
    return [(claim.by.route, claim.by.work_id) for claim in world.log.events(WorkClaimed)]


async def test_the_import_sends_nothing_and_the_next_slot_passes_its_works(world, old, run_import):
    downloaded, sent, failed = world.add(), world.add(), world.add()
    old.downloaded(downloaded.id)
    old.delivered(sent.id)
    old.downloaded(failed.id)
    old.delivered(failed.id, status="failed")
    await world.start()

    await run_import()
    await world.consumers.settle()
    assert {type(event) for event in imported(world)} == {WorkImported}
    await world.run()

    assert world.reviewed == [failed.id]


async def test_a_fan_out_sends_only_to_the_route_that_lacks_the_work(world, old, run_import):
    work = world.add()
    old.delivered(work.id, "bot")
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    await world.start(target(delivery={"targets": ["bot", "other"]}), routes=routes)
    await run_import()

    await world.run()

    assert (owned(world), world.reviewed) == ([("other", work.id)], [work.id])


async def test_a_download_only_target_does_not_fetch_a_work_again(world, old, run_import):
    kept, new = world.add(), world.add()
    old.downloaded(kept.id)
    old.delivered(kept.id)
    await world.start(target(storageMode="persistent", delivery=None))
    await run_import()

    await world.run()

    assert owned(world) == [("", new.id)]


async def test_an_empty_day_draws_on_the_imported_reserve(world, old, run_import):
    sent, spare = world.add(tags=["other"]), world.add(tags=["other"])
    old.reserved(sent.id, "2025-12-20")
    old.delivered(sent.id)
    old.reserved(spare.id, "2025-12-21", snapshot_json="{")
    await world.start(reserving())
    await run_import()

    await world.run()

    assert world.reviewed == [spare.id]


async def test_a_trigger_for_an_imported_occurrence_is_already_completed(world, old, run_import):
    old.ran(fire(5), "partial")
    await world.start(schedulerRuntime={"mode": "external"})
    await run_import()

    async with api_client(world, "trigger-token") as client:
        reply = await client.post("/internal/schedules/daily/run")

    slot = reply.json()["schedule"]
    assert (reply.status_code, slot["disposition"]) == (200, "already_completed")
    assert (slot["status"], world.log.events(SlotOpened)) == ("partial", [])


@pytest.mark.parametrize(
    ("ran", "opened", "missed"),
    [
        ({5: "failed"}, [], 0),
        ({2: "success", 1: "success"}, [5], 2),
        ({4: "success", 5: "running"}, [5], 0),
        ({}, [], 0),
    ],
)
async def test_the_first_start_catches_up_from_the_last_imported_occurrence(
    world, old, run_import, ran, opened, missed
):
    for day, status in ran.items():
        old.ran(fire(day), status)
    old.ran(fire(3), schedule="another")
    await run_import()
    world.clock.advance(3600)

    await world.start()
    await world.scheduler.ticker.tick()

    assert [slot.occurrence_at for slot in world.log.events(SlotOpened)] == [*map(fire, opened)]
    assert sum(miss.count for miss in world.log.events(OccurrenceMissed)) == missed


async def test_fires_that_pixivflow_ran_meanwhile_are_no_misses(world, old, run_import):
    await world.start()
    await world.scheduler.ticker.tick()
    for day in (6, 8, 9):
        old.ran(fire(day))
    await run_import()

    world.clock.advance(4 * 86400 + 60)
    await world.restart()
    await world.scheduler.ticker.tick()

    assert world.log.events(SlotOpened) == []
    assert [(miss.first, miss.count) for miss in world.log.events(OccurrenceMissed)] == [
        (fire(7), 1)
    ]


async def test_an_occurrence_in_the_future_does_not_silence_the_clock(world, old, run_import):
    old.ran(fire(30))
    await run_import()
    await world.start()
    await world.scheduler.ticker.tick()

    world.clock.advance(86400)
    await world.scheduler.ticker.tick()

    assert [slot.occurrence_at for slot in world.log.events(SlotOpened)] == [fire(6)]


async def test_a_running_scheduler_picks_nothing_while_an_import_is_unfinished(world):
    work, source = world.add(), ImportSource(path="/data/old.db", sha256="0")
    await world.start()
    await start_import(world.log, source)
    await end_import(world.log, ImportSource(path="/data/another.db", sha256="1"))

    slot_id = await world.fire()
    await world.consumers.settle(within=10)
    assert world.pixiv.requests == []
    await end_import(world.log, ImportSource(path="/moved/old.db", sha256="0"))
    await world.consumers.settle()

    assert (world.reviewed, world.outcome(slot_id).status) == ([work.id], "success")
