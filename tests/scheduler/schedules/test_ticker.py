from dataclasses import replace
from datetime import UTC, datetime
from unittest.mock import AsyncMock

import pytest

from pixrelay_scheduler.schedules.occurrences import meant_by_trigger
from pixrelay_scheduler.schedules.ticker import Ticker
from pixrelay_shared.config.cron import Cron
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.schedule import ClockStarted, OccurrenceMissed
from pixrelay_shared.events.slot import SlotOpened

HOUR, DAY = 3600, 86400


def slots(world):
    return [(slot.slot_id, slot.trigger) for slot in world.log.events(SlotOpened)]


def misses(world):
    return [miss.count for miss in world.log.events(OccurrenceMissed)]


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


async def test_replicas_with_different_crons_each_fire_by_their_own(world):
    await start_ticking(world, schedule={"cron": "5,15 * * * *"})
    own = world.scheduler
    first = Ticker(replace(world.runtime), own.slots, own.triggers, own.uptime)
    await first.tick()
    await start_ticking(world, schedule={"cron": "10,15 * * * *"})

    for _ in range(20):
        world.clock.advance(60)
        await first.tick()
        await world.scheduler.ticker.tick()

    assert [id[-4:] for id, _ in slots(world)] == ["1005", "1010", "1015"]


@pytest.mark.parametrize("other", ["0 9 * * *", "0 0 1 1 *"])
async def test_a_cron_that_comes_back_opens_no_slot_for_the_past(world, other):
    await start_ticking(world, schedule={"cron": "0 12 * * *"})
    await start_ticking(world, schedule={"cron": other})
    await keep_ticking(world, 2 * DAY + HOUR, step=HOUR)

    await start_ticking(world, schedule={"cron": "0 12 * * *"})

    assert not any(id.endswith("1200") for id, _ in slots(world))
    assert [(each.count, each.why) for each in world.log.events(OccurrenceMissed)] == [
        (2, "other_cron")
    ]


async def test_a_cron_that_came_back_catches_up_after_downtime(world):
    for cron in ("0 12 * * *", "0 18 * * *", "0 12 * * *"):
        await start_ticking(world, schedule={"cron": cron})

    await down_for(world, 3 * HOUR)

    assert slots(world) == [("daily@2026-01-05T1200", "catchup")]


@pytest.mark.parametrize(
    ("late", "catch_up", "triggers"),
    [(60, False, ["cron"]), (HOUR, False, []), (HOUR, True, ["catchup"])],
)
async def test_a_suspend_is_downtime_unless_the_fire_was_just_now(world, late, catch_up, triggers):
    await start_ticking(world, schedulerRuntime={"catchUpMissedRuns": catch_up})
    await world.scheduler.uptime.beat()

    await keep_ticking(world, DAY + late, step=DAY + late)

    assert ([trigger for _, trigger in slots(world)], misses(world)) == (
        triggers,
        [] if triggers else [1],
    )


async def test_a_fire_that_nats_held_up_is_still_owed_after_a_reload(world, monkeypatch):
    await start_ticking(world)
    world.clock.advance(DAY)
    with monkeypatch.context() as patch:
        patch.setattr(world.log, "last", AsyncMock(side_effect=LogUnavailable("away")))
        with pytest.raises(LogUnavailable):
            await world.scheduler.ticker.tick()

    world.configure(schedule={"cron": "0 12 * * *"})
    await keep_ticking(world, 60)

    assert slots(world) == [("daily@2026-01-06T1000", "cron")]


async def test_the_single_clock_of_the_first_release_is_carried_on(world):
    rule = {"cron": "0 10 * * *", "timezone": "Asia/Shanghai", "through": world.clock.now()}
    started = ClockStarted(schedule_id="daily", **rule)
    await world.log.append("clock.daily", started, after=0, cause=Cause("daily"))
    world.configure()

    await down_for(world, 2 * DAY + HOUR)

    assert (slots(world), misses(world)) == ([("daily@2026-01-07T1000", "catchup")], [1])


@pytest.mark.parametrize("error", [ZeroDivisionError(), UsageError("too large")])
async def test_a_schedule_whose_tick_raises_suffers_alone_and_then_catches_up(world, error):
    daily = {"enabled": True, "cron": "0 10 * * *", "timezone": "Asia/Shanghai"}
    await start_ticking(world, schedules=[daily | {"id": id} for id in ("broken", "sound")])
    triggers = world.scheduler.triggers
    fire = triggers.fire

    async def fire_unless_broken(schedule, *arguments):
        if schedule.id == "broken":
            raise error
        return await fire(schedule, *arguments)

    triggers.fire = fire_unless_broken
    world.clock.advance(DAY)
    assert await world.scheduler.ticker.tick() > 0
    assert [id for id, _ in slots(world)] == ["sound@2026-01-06T1000"]

    triggers.fire = fire
    await keep_ticking(world, 60)
    assert [id for id, _ in slots(world)][1:] == ["broken@2026-01-06T1000"]
