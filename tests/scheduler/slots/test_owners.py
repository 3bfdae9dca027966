from functools import reduce

from pixrelay_scheduler.slots.owners import Release, Take, WorkOnRoute, decide, evolve
from pixrelay_shared.events.work import Owner, WorkClaimed, WorkReleased

MONDAY, TUESDAY = (
    Owner(route="bot", work_type="novel", work_id=1, slot_id=day, target_id="a", pick=1)
    for day in ("monday", "tuesday")
)


def given(*history):
    return reduce(evolve, history, WorkOnRoute())


def test_the_first_claim_wins():
    assert decide(given(), Take(MONDAY)) == [WorkClaimed(MONDAY)]
    assert decide(given(WorkClaimed(MONDAY)), Take(TUESDAY)) == []


def test_a_released_work_can_be_claimed_again():
    work = given(WorkClaimed(MONDAY), WorkReleased(MONDAY))

    assert decide(work, Take(TUESDAY)) == [WorkClaimed(TUESDAY)]


def test_only_the_holder_frees_a_work():
    assert given(WorkClaimed(MONDAY), WorkReleased(TUESDAY)).owner == MONDAY


def test_a_claim_that_arrives_after_its_own_release_is_refused():
    assert decide(given(WorkReleased(MONDAY)), Take(MONDAY)) == []


def test_a_release_is_stored_once():
    assert decide(given(WorkClaimed(MONDAY), WorkReleased(MONDAY)), Release(MONDAY)) == []
