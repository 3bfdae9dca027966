"""Draws the events that follow from a slot's state alone: fallback, outcomes and its end.

Every command draws these conclusions, so it does not matter who was killed before drawing them.
"""

from datetime import datetime

from pixrelay_scheduler.slots.state import BLOCKED, Cell, Slot
from pixrelay_shared.events.slot import (
    BusinessStatus,
    FallbackAdvanced,
    OutcomeApplied,
    PassEnded,
    ScanSummary,
    SlotEvent,
    SlotFinished,
    SlotStatus,
    WorkDropped,
)
from pixrelay_shared.events.values import Failure


def next_conclusion(slot: Slot, now: datetime) -> SlotEvent | None:
    for cell in slot.cells.values():
        if not (cell.selecting or cell.outcome) and (event := _conclude_cell(slot, cell, now)):
            return event
    if slot.claim and not slot.to_select:
        return PassEnded(pass_number=slot.pass_number, at=now)
    outcomes = [cell.outcome for cell in slot.cells.values() if cell.outcome]
    if len(outcomes) < len(slot.cells):
        return None
    # A target with nothing new neither helps nor harms its slot.
    if not (outcomes := [each for each in outcomes if each.status != "nothing_new"]) and slot.cells:
        return SlotFinished(status="success", business_status="nothing_new", at=now)
    return SlotFinished(status=_status(outcomes), business_status=_business(outcomes), at=now)


def _conclude_cell(slot: Slot, cell: Cell, now: datetime) -> SlotEvent | None:
    for pick in cell.picks:
        if pick.is_open:
            return WorkDropped(
                target_id=cell.id,
                pick=pick.number,
                work_id=pick.work.id,
                code="unavailable",
                why="selection ended before its files were stored",
            )
    if slot.is_cancelled and not any(pick.is_submitted for pick in cell.picks):
        return OutcomeApplied(target_id=cell.id, status="failed", failure=slot.interrupted)
    if not slot.is_cancelled and any(pick.is_in_transit for pick in cell.picks):
        return None
    outcome = _outcome(cell)
    if outcome.failure and _may_fall_back(slot, cell, outcome):
        return FallbackAdvanced(
            target_id=cell.id, stage=cell.stage + 1, because=outcome.failure, at=now
        )
    if outcome.status in ("no_candidate", "duplicate") and _is_quiet(slot, cell):
        return OutcomeApplied(target_id=cell.id, status="nothing_new")
    return outcome


def _is_quiet(slot: Slot, cell: Cell) -> bool:
    """Tell whether finding nothing is normal. A reviewer who asked for a work must hear of it."""
    return bool(cell.scan and cell.scan.is_up_to_date) and slot.opened.request is None


def _outcome(cell: Cell) -> OutcomeApplied:
    if submitted := tuple(pick.work.id for pick in cell.sent if pick.is_submitted):
        cut_short = cell.failure if cell.wanted > 0 else None
        return OutcomeApplied(
            target_id=cell.id, status="submitted", work_ids=submitted, failure=cut_short
        )
    sent = tuple(pick.work.id for pick in cell.sent if not pick.is_withdrawn)
    if failure := next((each for pick in cell.sent for each in pick.failures), cell.failure):
        return OutcomeApplied(target_id=cell.id, status="failed", work_ids=sent, failure=failure)
    if sent:
        known = Failure("duplicate_exhausted", "the receiver has already published what was sent")
        return OutcomeApplied(target_id=cell.id, status="duplicate", work_ids=sent, failure=known)
    failure = _why_empty(cell.scan or ScanSummary())
    if withdrawn := ", ".join(str(pick.work.id) for pick in cell.sent):
        failure = Failure(BLOCKED, f"a block has withdrawn {withdrawn}")
    return OutcomeApplied(target_id=cell.id, status="no_candidate", failure=failure)


def _why_empty(scan: ScanSummary) -> Failure:
    if not scan.skipped:
        return Failure("no_candidate", "Pixiv listed no work")
    counts = ", ".join(f"{count} {code}" for code, count in sorted(scan.skipped.items()))
    if set(scan.skipped) - {"duplicate"} == {"access_denied"}:
        return Failure("no_candidate", f"Pixiv hides what is left, perhaps only for now: {counts}")
    only_duplicates = set(scan.skipped) == {"duplicate"}
    return Failure(
        "duplicate_exhausted" if only_duplicates else "filter_exhausted", f"skipped: {counts}"
    )


def _may_fall_back(slot: Slot, cell: Cell, outcome: OutcomeApplied) -> bool:
    if outcome.status in ("submitted", "failed") or slot.interrupted or is_dead_end(cell):
        return False
    if outcome.status == "no_candidate" and cell.scan and cell.scan.is_up_to_date:
        return False
    return cell.stage + 1 < slot.opened.rules.stages


def is_dead_end(cell: Cell) -> bool:
    """Tell whether every listed work was sent before, so that a wider scan would gain nothing."""
    scan = cell.scan
    return scan is not None and scan.attempted == 0 and set(scan.skipped) == {"duplicate"}


def _status(outcomes: list[OutcomeApplied]) -> SlotStatus:
    submitted = [outcome.status == "submitted" for outcome in outcomes]
    return "success" if all(submitted) else "partial" if any(submitted) else "failed"


def _business(outcomes: list[OutcomeApplied]) -> BusinessStatus:
    if _status(outcomes) != "failed":
        return "partial_success" if any(each.failure for each in outcomes) else "success"
    ends = {(each.status, each.failure.reason) for each in outcomes if each.failure}
    failures = {reason for status, reason in ends if status == "failed"}
    if failures:
        return "cancelled" if failures == {"cancelled_by_consumer"} else "failed"
    only_duplicates = all(reason == "duplicate_exhausted" for _, reason in ends)
    return "duplicate_only" if only_duplicates else "no_candidate"
