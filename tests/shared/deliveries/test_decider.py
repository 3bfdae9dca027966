from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import reduce

import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from pixrelay_shared.deliveries import results
from pixrelay_shared.deliveries.decider import (
    Backoff,
    Conclude,
    Delivery,
    Discard,
    EndAttempt,
    Retry,
    StartAttempt,
    decide,
    evolve,
)
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.delivery import (
    Answer,
    AttemptStarted,
    DeliveryConfirmed,
    DeliveryDeadLettered,
    DeliveryDiscarded,
    DeliveryDuplicate,
)
from pixrelay_shared.events.values import DeliveryId, Failure

ID = DeliveryId(route="bot", lane="work", slot_id="s", target_id="t", item="illustration-1")
NOW = datetime(2026, 1, 5, tzinfo=UTC)
REVIEW = Answer(remote_id="7")

CONFIRMED = results.Confirmed(REVIEW)
TIMED_OUT = results.Failed(Answer(code="timeout"), may_have_arrived=True)
BLOCKED = results.Blocked(cause="not_ready", problem="down", remedy="start it")
REJECTED = results.Rejected(Failure("telepost_rejected"))


def backoff(chance=1.0):
    return Backoff(base_ms=30_000, max_ms=21_600_000, chance=chance)


def begin(state):
    return StartAttempt(delivery=ID, version=state.version, now=NOW)


def report(attempt, result):
    return EndAttempt(delivery=ID, attempt=attempt, result=result, now=NOW, backoff=backoff())


def discard(now=NOW):
    return Discard(delivery=ID, why="no", now=now)


def after(state, command):
    return reduce(evolve, decide(state, command), state)


def given(*attempts, state=None):
    """A delivery after attempts with these results. None stands for a crash."""
    state = state or Delivery()
    for result in attempts:
        state = after(state, begin(state))
        state = after(state, report(state.attempt, result)) if result else state
    return state


def test_of_two_workers_that_saw_the_same_state_one_begins():
    command = begin(given())

    assert decide(given(), command) == [AttemptStarted(delivery=ID, attempt=1, at=NOW)]
    assert decide(given(None), command) == []


def test_waits_double_from_30_seconds_to_6_hours_and_chance_takes_off_up_to_half():
    waits = [backoff().after(n).total_seconds() for n in (1, 2, 3, 10, 11)]

    assert waits == [30, 60, 120, 15_360, 21_600]
    assert backoff(chance=0).after(1) == timedelta(seconds=15)


def test_the_twelfth_failure_is_a_dead_letter():
    state = given(*[TIMED_OUT] * 11, None)

    [event] = decide(state, report(12, TIMED_OUT))

    assert isinstance(event, DeliveryDeadLettered)
    assert (event.failure.reason, event.may_have_arrived) == ("delivery_failed", True)


def test_a_fault_of_the_route_spends_no_attempt():
    state = given(*[BLOCKED] * 20)

    assert (state.status, state.spent, state.may_have_arrived) == ("waiting", 0, False)


def test_a_fault_of_our_own_is_tried_ever_more_slowly_while_it_lasts():
    unreadable = results.Failed(Answer(code="files_unavailable"), False, spent=False)

    def wait_after(*attempts):
        return (given(*attempts).retry_at - NOW).total_seconds()

    assert [wait_after(*[unreadable] * n) for n in (1, 2, 3, 7, 100)] == [5, 10, 20, 300, 300]
    assert wait_after(*[unreadable] * 7, *[BLOCKED] * 7, unreadable) == 5


def test_a_crash_loop_ends_in_a_dead_letter():
    state = given(*[None] * 12)

    [event] = decide(state, begin(state))

    assert (event.answer.code, event.may_have_arrived) == ("no_result", True)


def test_a_review_that_is_preparing_on_the_last_attempt_is_still_awaited():
    assert given(*[TIMED_OUT] * 11, results.Preparing(REVIEW)).status == "waiting"


@pytest.mark.parametrize("history", [(None, None), (None, TIMED_OUT), (None, REJECTED)])
def test_a_late_success_counts_once(history):
    state, late = given(*history), report(1, CONFIRMED)

    assert decide(state, late) == [DeliveryConfirmed(delivery=ID, answer=REVIEW)]
    assert decide(after(state, late), report(2, CONFIRMED)) == []


@pytest.mark.parametrize("result", [TIMED_OUT, BLOCKED, REJECTED])
def test_a_late_failure_leaves_the_newer_attempt_alone(result):
    assert decide(given(None, None), report(1, result)) == []


@pytest.mark.parametrize(
    ("history", "may_have_arrived"),
    [
        ((), False),
        ((BLOCKED, REJECTED), False),
        ((TIMED_OUT, BLOCKED, REJECTED), True),
        ((None, BLOCKED), True),
        ((results.Preparing(REVIEW),), True),
        ((results.Rejected(Failure("telegram_failed"), REVIEW),), True),
    ],
)
def test_a_discard_says_whether_any_attempt_may_have_arrived(history, may_have_arrived):
    [event] = decide(given(*history), discard())

    assert event == DeliveryDiscarded(delivery=ID, why="no", may_have_arrived=may_have_arrived)


def test_an_open_attempt_bars_a_discard_until_no_worker_can_still_be_on_it():
    with pytest.raises(PixrelayError, match="under way"):
        decide(given(None), discard())

    [event] = decide(given(None), discard(NOW + timedelta(minutes=6)))

    assert event.may_have_arrived


def test_a_retry_restores_all_attempts_and_opens_only_the_dead_letter_it_names():
    retry = Retry(delivery=ID, dead_letter=1, now=NOW)

    state = after(given(*[TIMED_OUT] * 12), retry)

    assert (state.status, state.spent) == ("waiting", 0)
    assert decide(given(REJECTED, state=state), retry) == []


RESULTS = [CONFIRMED, results.Duplicate(REVIEW), results.Preparing(REVIEW), BLOCKED, REJECTED]
small = st.integers(0, 4)
commands = st.one_of(
    st.builds(lambda version: StartAttempt(delivery=ID, version=version, now=NOW), small),
    st.builds(report, small, st.sampled_from([*RESULTS, TIMED_OUT])),
    st.builds(
        lambda version, result: Conclude(delivery=ID, version=version, result=result),
        small,
        st.sampled_from([CONFIRMED, REJECTED, results.Unwanted("gone")]),
    ),
    st.builds(lambda n: Retry(delivery=ID, dead_letter=n, now=NOW), small),
    st.just(discard()),
)


@for_all(st.lists(commands, max_size=20))
def test_a_repeated_command_adds_nothing_and_a_delivery_settles_at_most_once(commands):
    state, history = Delivery(), []
    for command in commands:
        with suppress(PixrelayError):
            history += decide(state, command)
        if (changed := reduce(evolve, history, Delivery())) != state:
            assert decide(changed, command) == []
        state = changed

    endings = DeliveryConfirmed | DeliveryDuplicate | DeliveryDiscarded
    assert not any(isinstance(event, endings) for event in history[:-1])
