"""A schedule's limits hold when slots are handled late, twice or out of order."""

from itertools import permutations

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.schedules.decider import CountEnd, CountOpening, decide
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.eventlog.consumers import DONE
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.events.slot import (
    FilesStored,
    SlotFinished,
    SlotInterrupted,
    SlotOpened,
)


@pytest.mark.parametrize(("is_asleep", "timeouts"), [(True, 0), (False, 1)])
async def test_a_suspend_does_not_count_against_a_slots_time_limit(world, is_asleep, timeouts):
    world.add()
    await world.start(schedule={"timeout": 60_000})
    uptime, put = world.scheduler.uptime, world.files.put

    async def put_two_minutes_later(*arguments, **options):
        world.files.put = put
        await uptime.beat()
        for _ in range(120):
            world.clock.advance(1)
            is_asleep or await uptime.beat()
        claimed = next(r for r in world.log.records if r.name == "SlotClaimed")
        await world.consumers.queues["pixrelay-slots"].handler(claimed)
        return await put(*arguments, **options)

    world.files.put = put_two_minutes_later
    await world.run()

    assert len(world.log.events(SlotInterrupted)) == timeouts
    assert len(world.log.events(FilesStored)) == 1 - timeouts


@pytest.mark.parametrize("order", list(permutations(range(3))))
async def test_slots_that_are_handled_out_of_order_all_count_once(world, order):
    await world.start(schedule={"maxConsecutiveFailures": 3, "maxExecutions": 9})
    await world.fire()
    [slot], status = world.log.events(SlotOpened), ScheduleStatus()
    failed = SlotFinished(status="failed", business_status="failed", at=slot.at)

    for n in (*order, *order):
        for command in (CountOpening(slot, 10 + n), CountEnd(slot, failed, 20 + n)):
            event = decide("daily", status, command)
            status = event.status if event else status

    assert (status.executions, status.failures) == (3, 3)
    assert status.stopped == "max_consecutive_failures"


async def test_a_success_that_is_handled_late_ends_only_the_failures_before_it(world):
    await world.start()
    await world.fire()
    [slot], status = world.log.events(SlotOpened), ScheduleStatus()

    for seq, result in [(5, "failed"), (7, "failed"), (6, "success"), (5, "failed")]:
        finished = SlotFinished(status=result, business_status=result, at=slot.at)
        event = decide("daily", status, CountEnd(slot, finished, seq))
        status = event.status if event else status

    assert status.failures == 1


async def test_a_failure_that_is_handled_after_a_later_success_starts_no_streak(world):
    world.add()
    world.pixiv.inject(Fault.status(500), path="/search", count=None)
    await world.start(schedule={"maxConsecutiveFailures": 2})
    queue, late = world.consumers.queues["pixrelay-slots"], []
    handle = queue.handler

    async def keep_the_first_end_back(record):
        if isinstance(record.event, SlotFinished) and not late:
            late.append(record)
            return DONE
        return await handle(record)

    queue.handler = keep_the_first_end_back
    await world.fire()
    await world.consumers.settle()
    world.pixiv.clear_faults()
    world.clock.advance(1)  # or both would end at the same instant
    assert (await world.run()).status == "success"

    await handle(late[0])

    assert (await ScheduleStatuses(world.log).load("daily")).failures == 0
