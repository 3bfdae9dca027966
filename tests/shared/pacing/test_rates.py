import asyncio
from datetime import timedelta
from random import Random

import pytest

from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.pacing import PaceRecorded, Spend
from pixrelay_shared.pacing.rates import Rate, begun, ended, free_at
from pixrelay_shared.pacing.store import PaceStore
from tests.support.clock import FakeClock
from tests.support.memory import MemoryLog

START = FakeClock().now()
RATES = (Rate(1, 1), Rate(20, 60))


def at(seconds):
    return START + timedelta(seconds=seconds)


def given(*spends):
    return PaceRecorded(spends=tuple(Spend(at(seconds), cost) for seconds, cost in spends))


@pytest.mark.parametrize(
    ("spends", "cost", "seconds"),
    [
        ([], 10, 0),
        ([(0, 10)], 10, 1),
        ([(-5, 10), (0, 10)], 1, 55),
        ([(-9, 5), (-5, 5), (0, 10)], 10, 55),
        ([(-9, 1), (0, 1)], 25, 60),
    ],
)
def test_a_request_waits_until_every_rate_has_room_for_it(spends, cost, seconds):
    assert free_at(given(*spends), RATES, cost, START) == at(seconds)


def test_a_request_counts_from_its_end_and_a_named_wait_is_never_shortened():
    state = ended(given((0, 1)), Spend(START, 1), at(30), wait_s=0)
    assert free_at(state, RATES, 1, at(30)) == at(31)

    state = ended(ended(state, Spend(at(30), 1), at(30), 9.5), Spend(at(30), 1), at(31), 2)
    assert free_at(state, RATES, 1, at(31)) == at(39.5)


def test_no_span_holds_more_than_its_rate_and_the_state_stays_small():
    random, state, now, spends = Random(1), PaceRecorded(), START, []
    for _ in range(300):
        cost = random.choice([1, 1, 3, 10])
        now = free_at(state, RATES, cost, now + timedelta(seconds=random.expovariate(1)))
        spends.append(Spend(now, cost))
        state = begun(state, RATES, spends[-1])

        assert sum(each.cost for each in spends if each.at > now - timedelta(seconds=60)) <= 20
        assert len(state.spends) <= 20


async def test_of_replicas_that_ask_at_once_one_gets_the_turn():
    clock = FakeClock()
    log = MemoryLog(clock)

    async def read_then_yield(_holder):
        await asyncio.sleep(0)
        return False

    stores = [PaceStore(log, clock, "routes.pace.x", RATES, Cause("routes")) for _ in range(3)]
    turns = await asyncio.gather(*(each.begin(1, must_yield=read_then_yield) for each in stores))

    assert turns == [Spend(START, 1), at(1), at(1)]
