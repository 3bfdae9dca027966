from datetime import UTC, datetime

import pytest

from pixrelay_scheduler.slots.occurrences import meant_by_trigger
from pixrelay_shared.cron import Cron
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.slot import SlotOpened

HOUR, DAY = 3600, 86400


def slots(world):
    return [(slot.slot_id, slot.trigger) for slot in world.log.events(SlotOpened)]


async def keep_ticking(world, seconds, step=60):
    for _ in range(seconds // step):
        world.clock.advance(step)
        await world.scheduler.ticker.tick()


async def start_ticking(world, **keys):
    await world.start(**keys)
    await world.scheduler.ticker.tick()


async def down_for(world, seconds):
    world.clock.advance(seconds)
    await world.restart()
    await world.scheduler.ticker.tick()


async def test_a_new_schedule_fires_from_now_on(world):
    await start_ticking(world, schedule={"cron": "*/5 * * * *"})

    await keep_ticking(world, 600)

    assert slots(world) == [("daily@2026-01-05T1005", "cron"), ("daily@2026-01-05T1010", "cron")]


async def test_it_sleeps_until_the_fire(world):
    await start_ticking(world)
    world.clock.advance(DAY - 2)

    assert await world.scheduler.ticker.tick() == 2


async def test_two_replicas_open_one_slot(world):
    await start_ticking(world)
    first = world.scheduler
    await world.restart()

    world.clock.advance(DAY)
    await first.ticker.tick()
    await world.scheduler.ticker.tick()

    assert slots(world) == [("daily@2026-01-06T1000", "cron")]


async def test_downtime_is_caught_up_once_and_the_rest_is_recorded_as_missed(world):
    await start_ticking(world)

    await down_for(world, 3 * DAY + HOUR)

    assert slots(world) == [("daily@2026-01-08T1000", "catchup")]
    assert [(miss.count, miss.why) for miss in world.log.events(OccurrenceMissed)] == [
        (2, "downtime")
    ]


async def test_without_catch_up_all_of_it_is_missed(world):
    await start_ticking(world, schedulerRuntime={"catchUpMissedRuns": False})

    await down_for(world, 3 * DAY + HOUR)

    assert slots(world) == []
    assert [miss.count for miss in world.log.events(OccurrenceMissed)] == [3]


async def test_a_changed_cron_owes_nothing_for_the_past(world):
    await start_ticking(world)
    world.configure(schedule={"cron": "30 * * * *"})

    await down_for(world, 5 * HOUR)

    assert (slots(world), world.log.events(OccurrenceMissed)) == ([], [])


async def test_an_outside_clock_turns_ours_off(world):
    await start_ticking(world, schedulerRuntime={"mode": "external"})

    await keep_ticking(world, 2 * DAY, step=HOUR)

    assert [record.name for record in world.log.records] == ["RoutesRecorded"]


@pytest.mark.parametrize(
    ("day", "cron", "expected"),
    [
        (datetime(2026, 3, 8, tzinfo=UTC), "30 2 * * *", "daily@2026-03-08T0300"),
        (datetime(2026, 11, 1, tzinfo=UTC), "30 1 * * *", "daily@2026-11-01T0130"),
    ],
    ids=["skipped hour", "repeated hour"],
)
async def test_a_change_of_the_clocks_gives_one_slot(world, day, cron, expected):
    world.clock.advance((day - world.clock.now()).total_seconds())
    await start_ticking(world, schedule={"cron": cron, "timezone": "America/New_York"})

    await keep_ticking(world, DAY, step=600)

    assert slots(world) == [(expected, "cron")]


@pytest.mark.parametrize(
    ("cron", "now", "meant"),
    [
        ("0 10 * * *", "05T09:45", "05T10:00"),
        ("0 10 * * *", "05T09:44", "04T10:00"),
        ("0 10 * * *", "05T10:20", "05T10:00"),
        ("*/10 * * * *", "05T10:00:02", "05T10:00"),
        ("*/10 * * * *", "05T10:09:58", "05T10:10"),
    ],
)
def test_a_trigger_means_the_next_fire_only_when_it_is_early(cron, now, meant):
    def moment(text):
        return datetime.fromisoformat(f"2026-01-{text}Z")

    assert meant_by_trigger(Cron(cron, "UTC"), moment(now)) == moment(meant)
