"""Logs how cells and slots end, in the lines that PixivFlow writes for that."""

from collections import Counter

import structlog

from pixrelay_scheduler.slots.conclusions import is_dead_end
from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.system_errors import origins
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import ScheduleStatus
from pixrelay_shared.events.slot import FallbackAdvanced, OutcomeApplied, SelectionDeferred

logger = structlog.get_logger()


def _cell_context(slot: Slot, target_id: str) -> dict[str, str]:
    return origins.context(origins.of_cell(slot.opened, slot.cells[target_id].plan))


def log_fallback(slot: Slot, event: FallbackAdvanced) -> None:
    logger.info(
        "Candidate fallback advanced",
        **_cell_context(slot, event.target_id),
        stage="candidate_selection",
        fallback_stage=event.stage,
        reason=event.because.detail,
    )


def log_budget_wait(slot: Slot, event: SelectionDeferred) -> None:
    logger.warning(
        f"target waits: {event.failure.detail}",
        **_cell_context(slot, event.target_id),
        reason=event.failure.reason,
        due_at=event.retry_at.isoformat(),
        remedy=event.failure.remedy,
    )


def log_cell_end(slot: Slot, event: OutcomeApplied) -> None:
    cell = slot.cells[event.target_id]
    log = logger.bind(**_cell_context(slot, cell.id))
    if event.status == "failed" and (failure := event.failure):
        log.error(f"target failed: {failure.detail}", reason=failure.reason, remedy=failure.remedy)
    elif event.status == "submitted" and (failure := event.failure):
        log.warning(
            f"target cut short: {failure.detail}", reason=failure.reason, remedy=failure.remedy
        )
    elif event.status == "no_candidate" and (scan := cell.scan):
        skips = Counter(scan.skipped)
        filtered = (
            skips.total() - skips["duplicate"] - skips["unavailable"] - skips["access_denied"]
        )
        reason = "filter_exhausted" if filtered else "no_candidate"
        log.info(
            "candidate_exhaustion",
            stage="candidate_selection",
            result="no_candidate",
            searched=skips.total(),
            duplicates=skips["duplicate"],
            filtered=filtered,
            attempted=scan.attempted,
            reason="duplicate_exhausted" if is_dead_end(cell) else reason,
        )


def log_stop(slot: Slot, status: ScheduleStatus) -> None:
    if status.stopped_by == slot.id:
        id = slot.opened.schedule_id
        remedy = f"Mend the cause, then run `pixrelay schedules resume {id}`."
        context = origins.context(origins.of_slot(slot.opened))
        logger.error(f"schedule {id} is stopped by {status.stopped}", remedy=remedy, **context)


def log_outcome(outcome: SlotOutcome) -> None:
    statuses = Counter(target.status for target in outcome.targets)
    reasons = [target.failure.reason for target in outcome.targets if target.failure]
    undelivered = sum(MEANINGS[reason].stage == "delivery" for reason in reasons)
    logger.info(
        "schedule.outcome",
        outcome_version=2,
        **origins.context(origins.of_slot_id(outcome.slot_id, outcome.schedule_id)),
        occurrence_at=outcome.occurrence_at.isoformat(),
        occurrence_date=outcome.occurrence_date.isoformat(),
        status=outcome.status,
        business_status=outcome.business_status,
        alertable=outcome.alertable,
        duration_ms=outcome.duration_ms,
        cells={
            "total": len(outcome.targets),
            "submitted": statuses["submitted"],
            "no_match": statuses["no_candidate"],
            "nothing_new": statuses["nothing_new"],
            "duplicate": statuses["duplicate"],
            "all_duplicates": outcome.business_status == "duplicate_only",
            "executor_failed": statuses["failed"] - undelivered,
            "delivery_failed": undelivered,
            "targets": [
                {"target_id": target.target_id, "status": target.status}
                for target in outcome.targets
            ],
        },
    )
