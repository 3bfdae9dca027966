"""A fault that is not the work's own is never an empty day, and never passes in silence."""

import asyncio
from datetime import timedelta
from itertools import permutations

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.schedules.decider import CountEnd, CountOpening, decide
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.selection.sources import reserve
from pixrelay_scheduler.slots.owners import WORK_ON_ROUTE, Release, Take
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.consumers import DONE
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.events.slot import (
    FilesStored,
    SlotFinished,
    SlotInterrupted,
    SlotOpened,
    WorkLocked,
)
from pixrelay_shared.events.work import Owner
from tests.scheduler.selection.test_topics import DAY, reserving
from tests.support.world import TAG, target

PAGE = {"content_type": "text/html"}


@pytest.mark.parametrize(
    ("kind", "path", "fault"),
    [
        ("illustration", "/img-", Fault.raw("<html>Forbidden</html>", status=403, **PAGE)),
        ("illustration", "/img-", Fault.raw("<html>Not Found</html>", status=404, **PAGE)),
        ("illustration", "/illust/detail", Fault.raw('{"artwork": {}}')),
        ("illustration", "/illust/detail", Fault.raw("<html></html>", status=403, **PAGE)),
        ("novel", "/webview/", Fault.raw("<html>A new viewer</html>", **PAGE)),
        ("novel", "/webview/", Fault.raw("<html>Moved</html>", status=404, **PAGE)),
        ("novel", "/webview/", Fault.raw('novel: {"text": ""},', **PAGE)),
    ],
)
async def test_a_pixiv_wide_fault_is_an_outage_that_leaves_the_reserve(world, kind, path, fault):
    async def reserved():
        chosen = world.runtime.config.targets[0]
        settings, now = reserve.settings_of(chosen), world.clock.now()
        return await reserve.holdings(world.history, "art", chosen, settings, now)

    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_illust
    for _ in range(4):
        add(tags=[TAG], created=world.clock.now() - timedelta(days=1))
    await world.start(reserving(type=kind))
    await world.run()
    world.clock.advance(DAY)
    before = await reserved()

    world.pixiv.inject(fault, path=path, count=None)
    outcome = await world.run()

    assert (outcome.business_status, outcome.alertable) == ("failed", True)
    assert (len(before), await reserved()) == (3, before)
    world.pixiv.clear_faults()
    assert (await world.run()).business_status == "success"


async def test_a_listing_of_which_nothing_can_be_read_is_an_outage(world):
    world.pixiv.inject(Fault.override(illusts=[{"artwork_id": 1}]), path="/search", count=None)
    await world.start()

    assert (await world.run()).targets[0].failure.reason == "metadata_failed"


async def test_works_whose_own_files_are_refused_do_not_hide_the_next(world):
    for work in [world.add() for _ in range(6)]:
        world.pixiv.inject(Fault.status(403), path=f"/{work.id}_p0", count=None)
    good = world.add()
    await world.start()

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([good.id], "success")


@pytest.mark.parametrize("status", [403, 500, 503])
async def test_a_cell_that_a_fault_cuts_short_says_so(world, status):
    first, *rest = (world.add() for _ in range(3))
    for work in rest:
        world.pixiv.inject(Fault.status(status), path=f"/{work.id}_p0", count=None)
    await world.start(target(limit=3))

    outcome = await world.run()

    [cell] = outcome.targets
    assert (world.reviewed, cell.status) == ([first.id], "submitted")
    assert (outcome.business_status, str(status) in cell.failure.detail) == (
        "partial_success",
        True,
    )
    assert [notice["idempotency_key"][-9:] for notice in world.receiver.notices] == ["cut-short"]


async def test_a_read_that_is_answered_late_costs_the_slot_no_work(world):
    works = [world.add() for _ in range(10)]
    await world.start(target(limit=10))
    slot_id, log = await world.fire(), world.log
    append, read = log.append, log.read

    async def append_while_a_read_is_under_way(subject, event, **options):
        """The read sees the slot as it was, and ends once the work has been locked."""
        if isinstance(event, WorkLocked):
            stale, locked = await read(subject, after=options["after"]), asyncio.Event()

            async def late(*_args, **_options):
                log.read = read
                await locked.wait()
                return stale

            log.read = late
            loads.append(asyncio.create_task(world.scheduler.slots.load(slot_id)))
            await asyncio.sleep(0)
            asyncio.get_running_loop().call_soon(locked.set)
        return await append(subject, event, **options)

    loads, log.append = [], append_while_a_read_is_under_way
    await world.consumers.settle()
    await asyncio.gather(*loads)

    assert world.reviewed == [work.id for work in works]


async def test_a_decider_that_raises_on_a_stale_fold_is_asked_again(world):
    def decide_strictly(work, command):
        assert isinstance(command, Take) or work.holder
        return WORK_ON_ROUTE.decide(work, command)

    by = Owner(route="bot", work_type="novel", work_id=1, slot_id="s", target_id="t", pick=1)
    strict = type(WORK_ON_ROUTE)(WORK_ON_ROUTE.initial, WORK_ON_ROUTE.evolve, decide_strictly)
    ours, theirs = Aggregates(world.log, strict), Aggregates(world.log, strict)
    await ours.load("work.w")
    await theirs.execute("work.w", Take(by), Cause("s"))

    assert (await ours.execute("work.w", Release(by), Cause("s"))).state.holder is None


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

    for seq, status in [(5, "failed"), (7, "failed"), (6, "success"), (5, "failed")]:
        finished = SlotFinished(status=status, business_status=status, at=slot.at)
        event = decide("daily", status, CountEnd(slot, finished, seq))
        status = event.status if event else status

    assert status.failures == 1


@pytest.mark.parametrize("kind", ["illustration", "novel"])
async def test_one_broken_work_on_a_quiet_tag_is_no_outage(world, kind):
    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_illust
    add(tags=[TAG], created=world.clock.now() - timedelta(hours=1))
    await world.start(target(type=kind))
    await world.run()
    broken = add(tags=[TAG], created=world.clock.now())
    world.pixiv.inject(Fault.status(404), path=f"/{broken.id}_p0", count=None)
    page = Fault.raw("<html></html>", **PAGE)
    world.pixiv.inject(page, path="/webview/", query={"id": broken.id}, count=None)

    assert (await world.run()).business_status == "no_candidate"


async def test_works_refused_in_a_short_outage_are_tried_again(world):
    works = [world.add() for _ in range(5)]
    world.pixiv.inject(Fault.status(403), path="/img-original", count=4)
    await world.start(target(limit=5))

    outcome = await world.run()

    assert (sorted(world.reviewed), outcome.business_status) == ([w.id for w in works], "success")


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
    assert (await world.run()).status == "success"

    await handle(late[0])

    assert (await ScheduleStatuses(world.log).load("daily")).failures == 0


async def test_a_late_read_does_not_put_an_older_fold_back(world):
    by = Owner(route="bot", work_type="novel", work_id=1, slot_id="s", target_id="t", pick=1)
    works, read, positions = Aggregates(world.log, WORK_ON_ROUTE), world.log.read, []

    async def answer_after_an_append(subject, *, after):
        world.log.read = note_the_position
        await works.execute(subject, Take(by), Cause("s"))
        return []

    async def note_the_position(subject, *, after):
        positions.append(after)
        return await read(subject, after=after)

    world.log.read = answer_after_an_append
    await works.load("work.w")
    await works.load("work.w")

    assert positions == [0, 1]
