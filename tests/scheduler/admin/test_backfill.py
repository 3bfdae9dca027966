import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from pixrelay_scheduler.admin import schedules
from pixrelay_scheduler.admin.backfill import LongRange, backfill, parse_range, plan_backfill
from pixrelay_scheduler.reports.calendar import read_days
from pixrelay_scheduler.reports.schedules import list_schedules
from pixrelay_scheduler.schedules.decider import Pause
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.config import Schedule
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import RunRequested, SlotFinished, SlotOpened
from tests.support.world import TAG, target

DAY = timedelta(days=1)


async def fill(world, first, last=1, **options):
    """Backfill from `first` to `last` days ago."""
    config, now = world.runtime.config, world.clock.now()
    span = (config.schedule("daily"), now - first * DAY, now - last * DAY)
    return await backfill(world.log, config, world.env, now, *span, **options)


def one_a_day(world, days, **details):
    now = world.clock.now()
    return {ago: world.add(created=now - ago * DAY, **details).id for ago in days}


@pytest.mark.parametrize(
    "keys",
    [
        {"startDate": "YESTERDAY", "endDate": "YESTERDAY"},
        {"mode": "ranking", "filterTag": TAG, "rankingDate": "YESTERDAY"},
        {"mode": "topic", "topic": TAG},
    ],
)
async def test_each_slot_takes_the_yesterday_of_its_occurrence(world, keys):
    await world.start(target(**keys))
    works = one_a_day(world, range(6))

    await fill(world, 3)
    await world.consumers.settle()

    assert world.reviewed == [works[4], works[3], works[2]]


async def test_a_ranking_is_the_one_that_was_the_latest_on_that_day(world):
    await world.start(target(mode="ranking", tag=None))
    one_a_day(world, range(6))
    today = world.clock.now().date()

    await fill(world, 3, 2)
    await world.consumers.settle()

    days = dict.fromkeys(scan.day for scan in world.log.events(CandidatesScanned))
    assert list(days) == [today - 4 * DAY, today - 3 * DAY]


async def test_a_feed_catches_up_on_what_waits_and_loses_no_newer_work(world):
    keys = {"mode": "artists", "tag": None, "userIds": [7], "endDate": "YESTERDAY"}
    await world.start(target(**keys))
    world.clock.advance(6 * 86400)
    works = one_a_day(world, [2, 1], author_id=7)

    await fill(world, 5, 3)
    await world.consumers.settle()

    assert world.reviewed == [works[2], works[1]]
    ends = [each.business_status for each in world.log.events(SlotOutcome)]
    assert ends == ["success", "success", "nothing_new"]


async def test_slots_take_turns_and_a_regular_slot_need_not_wait_for_them(world):
    governance = {"pixivAccounts": {"default": {"maxConcurrency": 4}}}
    await world.start(schedulerRuntime={"resourceGovernance": governance})
    one_a_day(world, range(4))
    world.receiver.ready = False

    ids = [each.slot_id for each in (await fill(world, 3)).opened]
    regular = await world.fire()
    await world.consumers.settle(within=2 * 1800)  # twice the limit on waiting in the queue
    assert [run.slot_id for run in world.log.events(RunRequested)] == [ids[0], regular]
    world.receiver.ready = True
    await world.consumers.settle()

    steps = [r for r in world.log.records if isinstance(r.event, RunRequested | SlotFinished)]
    steps = [(r.correlation_id, r.name) for r in steps if r.correlation_id != regular]
    assert steps == [(id, name) for id in ids for name in ("RunRequested", "SlotFinished")]
    assert {each.status for each in world.log.events(SlotOutcome)} == {"success"}


async def test_no_occurrence_runs_twice_whoever_asks_and_whatever_crashes(world):
    await world.start()
    one_a_day(world, range(9))
    await world.fire()
    await world.consumers.drain()
    world.clock.advance(3 * 86400)
    append = world.log.append
    world.crash_after(SlotOpened)
    with pytest.raises(SystemError):
        await fill(world, 4)
    world.log.append = append

    rivals = await asyncio.gather(fill(world, 4), fill(world, 4))
    await world.consumers.drain()
    repeat = await fill(world, 4)

    assert sum(len(each.opened) for each in rivals) == 2
    assert [each.state for each in repeat.occurrences] == ["had_slot"] * 4
    assert len(world.log.events(SlotOutcome)) == len(set(world.reviewed)) == 4


async def test_a_refused_token_holds_the_backfill_up_and_uses_no_occurrence(world):
    await world.start(pixiv={"refreshToken": "a-revoked-token"})
    one_a_day(world, range(3))

    await fill(world, 3)
    await world.consumers.settle(within=3600)
    assert world.log.events(SlotOutcome) == []
    await world.start()
    await world.consumers.settle()

    assert [each.status for each in world.log.events(SlotOutcome)] == ["success"] * 3


async def test_a_fire_that_was_backfilled_is_missed_no_more(world):
    await world.start(schedulerRuntime={"catchUpMissedRuns": False})
    await world.scheduler.ticker.tick()
    world.clock.advance(3.5 * 86400)
    await world.restart()
    await world.scheduler.ticker.tick()
    query, now = world.projector.query, world.clock.now()

    await fill(world, 9, 2)  # only the first of the three, and days from before the schedule

    [row] = await list_schedules(world.log, query, world.runtime.config, now)
    days = await read_days(query, (now - 9 * DAY).date(), now.date(), None)
    assert row.missed == 2
    assert [(each.first_day.day, each.count) for each in days.missed] == [(7, 1), (8, 1)]


async def test_it_meets_neither_a_pause_nor_the_schedules_limits(world):
    await world.start(schedule={"maxExecutions": 1, "maxConsecutiveFailures": 1})
    one_a_day(world, range(3))
    await schedules.change(world.log, world.runtime.config.schedule("daily"), Pause())

    await fill(world, 2)
    await world.consumers.settle()

    status = await ScheduleStatuses(world.log).load("daily")
    assert (len(world.reviewed), status.executions, status.stopped) == (2, 0, None)


async def test_a_long_range_must_be_confirmed_and_no_range_reaches_into_the_future(world):
    world.configure()

    with pytest.raises(LongRange, match="11 slots"):
        await fill(world, 10, -5)
    assert world.log.records == []

    assert len((await fill(world, 10, -5, is_confirmed=True)).opened) == 11


async def test_a_wrong_range_is_refused(world):
    world.configure()
    config, now = world.runtime.config, world.clock.now()
    for cron, start, end, cause in [
        ("0 10 * * *", now, now - DAY, "ends before it starts"),
        ("0 10 * * *", now + DAY, now + 2 * DAY, "starts in the future"),
        ("0 10 * * *", datetime.min.replace(tzinfo=UTC), now, "before Pixiv"),
        ("0 10 * * *", now - 500 * DAY, now, r"50. occurrences have no slot"),
        ("* * * * *", now - 900 * DAY, now, "more than 5000"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await plan_backfill(world.log, config, now, Schedule(id="s", cron=cron), start, end)


def test_a_date_is_its_whole_day_in_the_schedules_zone():
    schedule = Schedule(id="s", timezone="Asia/Tokyo")

    start, end = parse_range(schedule, " 2026/3/1", "2026-03-02")

    assert parse_range(schedule, "yesterday", "Today")[0] < datetime.now(UTC) - DAY
    assert start == datetime(2026, 2, 28, 15, tzinfo=UTC)
    assert end == datetime(2026, 3, 2, 14, 59, 59, tzinfo=UTC)
    assert (
        parse_range(schedule, "2026-03-01T09:00Z", "2026-03-01 18:00")
        == (datetime(2026, 3, 1, 9, tzinfo=UTC),) * 2
    )
