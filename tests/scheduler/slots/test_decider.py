from datetime import UTC, date, datetime, timedelta
from functools import reduce

import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st

from pixrelay_scheduler.slots.commands import (
    Claim,
    Drop,
    EndScan,
    Interrupt,
    Lock,
    Reconcile,
    Settle,
    Store,
)
from pixrelay_scheduler.slots.decider import decide
from pixrelay_scheduler.slots.state import evolve, opened
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events.slot import (
    CellPlan,
    FallbackAdvanced,
    OutcomeApplied,
    RoutePlan,
    ScanSummary,
    SelectionDeferred,
    SlotFinished,
    SlotInterrupted,
    SlotOpened,
    SlotRules,
    WorkDropped,
    WorkLocked,
)
from pixrelay_shared.events.values import Failure, Parcel, WorkSummary

NOW = datetime(2026, 1, 5, 2, tzinfo=UTC)
OUTAGE = Failure("network_error")
REFUSED = Failure("telepost_rejected")


def new_slot(targets="a", *, limit=1, stages=3, routes=("bot",), progress_timeout_ms=None):
    plans = tuple(RoutePlan(name=name, type="httpMultipart", key_template="") for name in routes)
    rules = SlotRules(
        stages=stages,
        retry_delays_ms=(30_000,),
        timeout_ms=600_000,
        queued_timeout_ms=60_000,
        progress_timeout_ms=progress_timeout_ms,
    )
    cells = (CellPlan(target_id=id, work_type="novel", limit=limit, routes=plans) for id in targets)
    return opened(
        SlotOpened(
            slot_id="daily@2026-01-05T1000",
            schedule_id="daily",
            kind="scheduled",
            trigger="cron",
            name="10:00",
            local_date=date(2026, 1, 5),
            occurrence_at=NOW,
            at=NOW,
            not_before=NOW,
            rules=rules,
            cells=tuple(cells),
        )
    )


def after(slot, *commands):
    for command in commands:
        slot = reduce(evolve, decide(slot, command), slot)
    return slot


def claim(worker="w", pass_number=1):
    return Claim(at=NOW, pass_number=pass_number, worker=worker)


def lock(pick=1, worker="w", target="a"):
    work = WorkSummary(id=100 + pick, type="novel")
    return Lock(at=NOW, worker=worker, target_id=target, pick=pick, work=work)


def store(pick=1, worker="w", target="a", routes=("bot",)):
    parcel = Parcel(files=())
    return Store(at=NOW, worker=worker, target_id=target, pick=pick, routes=routes, parcel=parcel)


def end_scan(stage=0, worker="w", target="a", failure=None, attempted=0, **skipped):
    scan = ScanSummary(attempted=attempted, skipped=skipped)
    return EndScan(at=NOW, worker=worker, target_id=target, stage=stage, scan=scan, failure=failure)


def settle(result, pick=1, target="a", route="bot"):
    failure = REFUSED if result == "failed" else None
    return Settle(at=NOW, target_id=target, pick=pick, route=route, result=result, failure=failure)


def review(seconds, awake_since=NOW):
    return Reconcile(at=NOW + timedelta(seconds=seconds), awake_since=awake_since)


def kinds(events):
    return [type(event).__name__ for event in events]


def sent(**plan):
    return after(new_slot(**plan), claim(), lock(), store(), end_scan(attempted=1))


def test_a_confirmation_ends_the_cell_and_the_slot():
    events = decide(sent(), settle("confirmed"))

    assert events[1:] == [
        OutcomeApplied(target_id="a", status="submitted", work_ids=(101,)),
        SlotFinished(status="success", business_status="success", at=NOW),
    ]


def test_events_written_past_the_fence_are_an_error_and_no_endless_loop():
    locks = (WorkLocked(target_id="a", pick=n, work=lock(n).work) for n in (1, 1, 2))
    slot = reduce(evolve, locks, after(new_slot(), claim()))

    with pytest.raises(PixrelayError, match="contradict each other"):
        decide(slot, end_scan())


def test_a_pass_ends_without_waiting_for_its_deliveries():
    slot = after(new_slot(), claim(), lock(), store())

    assert kinds(decide(slot, end_scan(attempted=1))) == ["SelectionEnded", "PassEnded"]


def test_a_later_claim_silences_the_earlier_worker():
    slot = after(new_slot(), claim("first"), lock(worker="first"), claim("second"))

    assert decide(slot, store(worker="first")) == []
    assert kinds(decide(slot, store(worker="second"))) == ["FilesStored"]


def test_an_open_pick_is_not_replaced():
    assert decide(after(new_slot(limit=2), claim(), lock(1)), lock(2)) == []


def test_a_full_cell_locks_no_more():
    assert decide(after(new_slot(), claim(), lock(), store()), lock(2)) == []


def test_the_sixth_claim_without_progress_ends_the_slot():
    slot = after(new_slot(), *(claim(f"w{n}") for n in range(5)))

    slot = after(slot, claim("w5"))

    assert slot.cells["a"].outcome.failure.reason == "stalled_no_heartbeat"
    assert slot.finished.business_status == "failed"


def test_progress_resets_the_count_of_claims():
    slot = after(new_slot(), *(claim(f"w{n}") for n in range(5)), lock(worker="w4"))

    assert kinds(decide(slot, claim("w5"))) == ["SlotClaimed"]


def test_an_empty_scan_falls_back_within_the_same_pass():
    events = decide(after(new_slot(), claim()), end_scan(filtered=5))

    assert kinds(events) == ["SelectionEnded", "FallbackAdvanced"]


@pytest.mark.parametrize(
    ("skipped", "reason", "business_status"),
    [
        ({}, "no_candidate", "no_candidate"),
        ({"duplicate": 3}, "duplicate_exhausted", "duplicate_only"),
        ({"duplicate": 3, "deleted": 1}, "filter_exhausted", "no_candidate"),
    ],
)
def test_the_last_stage_records_why_it_was_empty(skipped, reason, business_status):
    slot = after(new_slot(stages=1), claim(), end_scan(**skipped))

    assert slot.cells["a"].outcome.failure.reason == reason
    assert (slot.finished.status, slot.finished.business_status) == ("failed", business_status)


def test_a_scan_of_only_duplicates_ends_at_once():
    slot = after(new_slot(), claim(), end_scan(duplicate=30))

    assert (slot.cells["a"].stage, slot.cells["a"].state) == (0, "no_candidate")


def test_the_receivers_duplicate_calls_for_a_new_pass():
    slot = after(sent(), settle("duplicate"))

    assert (slot.pass_number, slot.cells["a"].stage, slot.cells["a"].wanted) == (2, 1, 1)
    assert kinds(decide(slot, claim(pass_number=2))) == ["SlotClaimed"]


def test_the_receivers_duplicate_at_the_last_stage_counts_once():
    slot = after(sent(stages=1), settle("duplicate"))

    assert (slot.cells["a"].state, slot.finished.business_status) == ("duplicate", "duplicate_only")


def test_an_outage_is_retried_and_then_recorded_as_itself():
    slot = after(new_slot(), claim())

    deferred, _ = decide(slot, end_scan(failure=OUTAGE))
    slot = after(slot, end_scan(failure=OUTAGE), claim(pass_number=2), end_scan(failure=OUTAGE))

    assert isinstance(deferred, SelectionDeferred)
    assert deferred.retry_at == NOW + timedelta(seconds=30)
    assert slot.cells["a"].outcome == OutcomeApplied(target_id="a", status="failed", failure=OUTAGE)


def test_a_dead_token_is_not_retried():
    slot = after(new_slot(), claim(), end_scan(failure=Failure("auth_failed")))

    assert slot.finished.business_status == "failed"


def test_a_cell_waits_for_every_route_and_one_confirmation_submits_it():
    routes = ("bot", "other")
    slot = after(new_slot(routes=routes), claim(), lock(), store(routes=routes), end_scan())

    slot = after(slot, settle("confirmed"))
    assert slot.cells["a"].state == "delivery_pending"

    assert after(slot, settle("failed", route="other")).cells["a"].state == "submitted"


def test_a_late_success_does_not_reopen_a_slot():
    assert decide(after(sent(), settle("failed")), settle("confirmed")) == []


def test_one_failed_target_beside_a_submitted_one_is_partial():
    slot = after(sent(targets="ab"), end_scan(target="b", failure=Failure("auth_failed")))

    finished = after(slot, settle("confirmed")).finished

    assert (finished.status, finished.business_status) == ("partial", "partial_success")


def test_a_timeout_drops_the_open_pick_and_spares_what_was_sent():
    slot = after(sent(targets="ab"), lock(target="b"))

    events = decide(slot, review(600))

    assert [type(event) for event in events[:3]] == [SlotInterrupted, WorkDropped, OutcomeApplied]
    assert events[2].failure.reason == "execution_timeout"
    assert after(slot, review(600), settle("confirmed")).finished.status == "partial"


def test_an_interrupted_slot_does_not_fall_back():
    slot = after(sent(targets="ab"), review(600))

    assert FallbackAdvanced not in map(type, decide(slot, settle("duplicate")))


def test_a_slot_that_never_starts_is_queued_too_long():
    assert decide(new_slot(), review(59)) == []
    assert decide(new_slot(), review(60))[0].failure.reason == "queued_too_long"


def test_downtime_does_not_count_against_a_slot():
    restart = NOW + timedelta(hours=5)

    assert decide(after(new_slot(), claim()), review(5 * 3600 + 1, awake_since=restart)) == []


def test_a_run_without_progress_is_stopped_sooner():
    slot = after(new_slot(progress_timeout_ms=5000), claim())

    assert "progressTimeoutMs" in decide(slot, review(5))[0].failure.detail


def possible_commands(slot):
    workers = st.sampled_from(["w", "v"])
    options = [
        st.builds(claim, workers, st.integers(1, slot.pass_number)),
        st.builds(review, st.sampled_from([0, 0, 0, 600])),
        st.just(Interrupt(at=NOW, failure=Failure("cancelled_by_consumer"))),
    ]
    for cell in slot.cells.values():
        id = st.just(cell.id)
        failures = st.sampled_from([None, OUTAGE])
        options += [st.builds(lock, st.just(len(cell.picks) + 1), workers, id)] * 3
        options.append(st.builds(end_scan, st.just(cell.stage), workers, id, failures))
        for pick in cell.picks:
            number = st.just(pick.number)
            drop = Drop(
                at=NOW, worker="w", target_id=cell.id, pick=pick.number, code="deleted", why=""
            )
            options += [st.builds(store, number, workers, id)] * 3 + [st.just(drop)]
            if pick.stored:
                results = st.sampled_from(["confirmed", "duplicate", "failed"])
                options.append(st.builds(settle, results, number, id))
    return st.one_of(options)


@settings(max_examples=40, deadline=None)
@for_any(st.data())
def test_a_repeated_command_gives_exactly_what_a_crash_cut_off(data):
    slot = after(new_slot("ab", limit=2), claim())
    history = []
    for _ in range(25):
        command = data.draw(possible_commands(slot))
        events = decide(slot, command)
        for stored in range(len(events) + 1):
            assert decide(reduce(evolve, events[:stored], slot), command) == events[stored:]
        slot = reduce(evolve, events, slot)
        history += kinds(events)

    assert history.count("OutcomeApplied") <= 2
    assert "SlotFinished" not in history[:-1]
