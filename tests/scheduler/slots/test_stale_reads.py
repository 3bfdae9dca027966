"""A read that is overtaken by an append does no harm."""

import asyncio

from pixrelay_scheduler.slots.owners import WORK_ON_ROUTE, Release, Take
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import (
    WorkLocked,
)
from pixrelay_shared.events.work import Owner
from tests.support.world import target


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
        assert isinstance(command, Take) or work.owner
        return WORK_ON_ROUTE.decide(work, command)

    by = Owner(route="bot", work_type="novel", work_id=1, slot_id="s", target_id="t", pick=1)
    strict = type(WORK_ON_ROUTE)(WORK_ON_ROUTE.initial, WORK_ON_ROUTE.evolve, decide_strictly)
    ours, theirs = Aggregates(world.log, strict), Aggregates(world.log, strict)
    await ours.load("work.w")
    await theirs.execute("work.w", Take(by), Cause("s"))

    assert (await ours.execute("work.w", Release(by), Cause("s"))).state.owner is None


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


async def test_a_fold_stands_in_for_a_read_only_up_to_its_own_last_event(world):
    by = Owner(route="bot", work_type="novel", work_id=1, slot_id="s", target_id="t", pick=1)
    ours, theirs = Aggregates(world.log, WORK_ON_ROUTE), Aggregates(world.log, WORK_ON_ROUTE)
    await ours.execute("work.w", Take(by), Cause("s"))
    await theirs.execute("work.w", Release(by), Cause("s"))
    taken, released = await world.log.read("work.w")

    assert (await ours.load("work.w", as_of=taken.seq)).owner == by
    assert (await ours.load("work.w", as_of=released.seq)).owner is None
