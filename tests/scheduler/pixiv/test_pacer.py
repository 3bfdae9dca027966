"""One pace, one pause and one budget, for any number of processes on one register."""

import asyncio
from collections import Counter
from datetime import date, timedelta
from itertools import pairwise
from random import Random

import pytest
from structlog.testing import capture_logs

from pixrelay_scheduler.pixiv.errors import BudgetExhausted
from pixrelay_scheduler.pixiv.pacer import Pacer
from pixrelay_shared.config import Network
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.register import LocalRegister
from pixrelay_shared.pacing.usage import DAYS_KEPT
from pixrelay_shared.pacing.usage_store import UsageStore
from tests.simulation.virtual_time import VirtualClock, VirtualLoop
from tests.support.clock import FakeClock

TODAY, HOUR = date(2026, 1, 5), 3600


@pytest.fixture
def store():
    return UsageStore(LocalRegister())


@pytest.fixture
def process(clock, store):
    def process(gap=0, budget=None, clock=clock):
        network = Network(request_pacing_ms=gap * 1000, daily_request_budget=budget)
        return Pacer(clock, store, lambda: network, Random(gap))

    return process


async def test_requests_that_were_in_flight_together_share_one_pause(process, clock):
    pacer = process()
    first, second, third = [await pacer.take_turn() for _ in range(3)]

    await pacer.limited(first)
    await pacer.limited(second)
    await pacer.got_through(third)
    await pacer.limited(await pacer.take_turn())
    await pacer.take_turn()

    assert clock.sleeps == [60, 120]


async def test_a_pause_also_holds_a_request_that_was_already_waiting_its_turn(process, clock):
    pacer = process(gap=1)
    in_flight = await pacer.take_turn()
    waiting = asyncio.create_task(pacer.take_turn())
    await asyncio.sleep(0)

    await pacer.limited(in_flight)
    await waiting

    assert clock.sleeps[1:] == [60]


async def test_a_pause_and_its_doubling_outlive_each_process(process, clock):
    for _ in range(3):
        pacer = process()
        await pacer.limited(await pacer.take_turn())
        clock.advance(10)
    pacer = process()
    await pacer.got_through(await pacer.take_turn())
    await pacer.limited(await pacer.take_turn())

    await process().take_turn()

    assert clock.sleeps == [50, 110, 230, 60]


@pytest.mark.parametrize("skew", [-HOUR, 0, HOUR])
async def test_a_replica_keeps_the_gap_and_the_pause_whatever_its_clock_shows(process, clock, skew):
    own = FakeClock(clock.now() + timedelta(seconds=skew))
    first, second = process(gap=2), process(gap=2, clock=own)
    pauses = await first.take_turn()

    await second.take_turn()
    assert 2 <= sum(own.sleeps) <= 2.5

    own.sleeps.clear()
    await first.limited(pauses)
    await second.take_turn()
    assert sum(own.sleeps) == pytest.approx(60)


def test_busy_processes_take_turns_and_none_starves():
    loop, turns = VirtualLoop(), []

    async def ask(number):
        await asyncio.sleep(number / 3)
        network = Network(request_pacing_ms=1000)
        pacer = Pacer(VirtualClock(loop), store, lambda: network, Random(number))
        while len(turns) < 300:
            await pacer.take_turn()
            turns.append((loop.time(), number))

    async def together():
        await asyncio.gather(*map(ask, range(3)))

    store = UsageStore(LocalRegister())
    loop.run_until_complete(together())
    loop.close()

    assert all(0.999 < second - first < 1.4 for (first, _), (second, _) in pairwise(turns))
    assert min(Counter(number for _, number in turns)[each] for each in range(3)) > 60


async def test_with_no_pace_and_no_budget_a_turn_writes_nothing(process, store):
    pacer = process()
    for _ in range(5):
        await pacer.got_through(await pacer.take_turn())
    assert await store.register.read() == (0, b"")

    await pacer.save()
    await pacer.save()

    assert (await store.load()).requests == {TODAY: 5}
    assert (await store.register.read())[0] == 1


async def test_the_budget_is_shared_and_is_renewed_at_midnight_in_japan(process, clock, store):
    for _ in range(2):
        await process(budget=2).take_turn()
    clock.advance(13 * HOUR - 1)

    with pytest.raises(BudgetExhausted, match="2 Pixiv requests"):
        await process(budget=2).take_turn()
    await process(budget=2).take_turn(counts=False)
    clock.advance(1)
    await process(budget=2).take_turn()

    assert (await store.load()).requests == {TODAY: 2, TODAY + timedelta(1): 1}


async def test_a_clock_that_was_far_ahead_neither_blocks_nor_lifts_the_budget(process, clock):
    wrong = FakeClock(clock.now() + timedelta(days=365))
    for _ in range(DAYS_KEPT + 1):
        await process(budget=1, clock=wrong).take_turn()
        wrong.advance(24 * HOUR)

    await process(budget=1).take_turn()

    with pytest.raises(BudgetExhausted):
        await process(budget=1).take_turn()


async def test_a_pause_from_a_clock_that_was_far_ahead_is_waited_out_once(process, clock, store):
    wrong = process(clock=FakeClock(clock.now() + timedelta(days=365)))
    await wrong.limited(await wrong.take_turn())
    await wrong.got_through(await wrong.take_turn())

    for _ in range(2):
        pacer = process()
        await pacer.got_through(await pacer.take_turn())

    assert (clock.sleeps, (await store.load()).paused_until(clock.now())) == ([60], None)


async def test_a_pause_that_could_not_be_stored_is_stored_before_the_next_turn(
    process, store, clock, monkeypatch
):
    async def fail(*_, **__):
        raise LogUnavailable("no answer")

    pacer = process()
    pauses = await pacer.take_turn()
    with monkeypatch.context() as outage:
        outage.setattr(store.register, "replace", fail)
        with pytest.raises(LogUnavailable):
            await pacer.limited(pauses)

    await pacer.take_turn()

    assert (clock.sleeps, (await store.load()).pauses) == ([60], 1)


async def test_an_unreadable_register_is_reported_and_replaced(process, store):
    await store.register.replace(b"\xff", version=0)

    with capture_logs() as lines:
        await process(gap=1).take_turn()

    assert "cannot be read" in lines[0]["event"]
    assert (await store.load()).requests == {TODAY: 1}
