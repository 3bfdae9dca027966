"""Shows a refetch's slot in the messages of the jobs protocol, and builds its notifications."""

from collections import Counter
from datetime import datetime, timedelta
from urllib.parse import quote

import msgspec

from pixrelay_scheduler.jobs import protocol
from pixrelay_scheduler.slots.reasons import MEANINGS
from pixrelay_scheduler.slots.state import Cell, Slot
from pixrelay_scheduler.slots.variables import canonical_uuid
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.request import REFETCH_OUTCOME, NotificationKind, NotificationRequested
from pixrelay_shared.events.slot import (
    ManualRequest,
    ScanSummary,
    SlotClaimed,
    SlotFinished,
    SlotOpened,
)
from pixrelay_shared.events.values import DeliveryId, Language, Reason

_DEFAULT_DEADLINE_MS = 1_800_000
# Heartbeats are not events, so a claimed job is always shown with a fresh heartbeat and lease.
_LEASE = timedelta(seconds=10)
_ENDS: dict[Reason, protocol.JobStatus] = {
    "cancelled_by_consumer": "cancelled",
    "queued_too_long": "expired",
    "stalled_no_heartbeat": "expired",
    "execution_timeout": "expired",
}


def epoch_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def request_of(slot: Slot) -> ManualRequest:
    assert slot.opened.request, "only a refetch or a recovery has a request"
    return slot.opened.request


def _cell_of(slot: Slot) -> Cell:
    [cell] = slot.cells.values()
    return cell


def capabilities(config: Config, now: datetime) -> protocol.Capabilities:
    timeouts = (schedule.timeout for schedule in config.schedules if schedule.enabled)
    job_type = protocol.JobType(
        queued_timeout_ms=config.scheduler_runtime.queued_timeout_ms,
        stall_timeout_ms=config.scheduler_runtime.stall_timeout_ms,
        default_deadline_ms=max(timeouts, default=_DEFAULT_DEADLINE_MS),
    )
    return protocol.Capabilities([protocol.VERSION], epoch_ms(now), [job_type])


def job(slot: Slot, now: datetime) -> protocol.Job:
    opened, request, cell = slot.opened, request_of(slot), _cell_of(slot)
    status, activity = _status(slot, cell)
    updated_at = slot.finished.at if slot.finished else slot.progress_at
    timeout_at = opened.at + timedelta(milliseconds=opened.rules.timeout_ms)
    return protocol.Job(
        protocol_version=protocol.VERSION,
        job_id=slot.id,
        job_type=protocol.JOB_TYPE,
        status=status,
        idempotency_key=request.key,
        correlation_id=request.correlation_id,
        labels=request.labels,
        created_at=epoch_ms(opened.at),
        updated_at=epoch_ms(updated_at),
        started_at=epoch_ms(slot.started_at) if slot.started_at else None,
        heartbeat_at=epoch_ms(updated_at if slot.finished else now),
        deadline_at=epoch_ms(opened.rules.deadline_at or timeout_at),
        lease_active=slot.claim is not None,
        lease_expires_at=epoch_ms(now + _LEASE) if slot.claim else None,
        attempt=slot.claims,
        progress=protocol.Progress(activity, epoch_ms(updated_at)),
        events_url=f"/jobs/{quote(slot.id, safe='')}/events",
        result=_result(cell) if status == "succeeded" else None,
        error=_error(cell, opened.rules.language),
    )


def _status(slot: Slot, cell: Cell) -> tuple[protocol.JobStatus, str]:
    """Return the job's status and what it is doing.

    It succeeds only once the replacement is confirmed, which TelePost would otherwise refuse.
    """
    if failure := cell.why_not_submitted:
        status = _ENDS.get(failure.reason, "failed")
        return status, status
    if cell.outcome:
        return "succeeded", "done"
    if slot.started_at is None:
        return "queued", "queued"
    return "running", "delivering" if cell.sent else "searching"


def _result(cell: Cell) -> protocol.Result:
    ids = [str(pick.work.id) for pick in cell.sent if pick.is_submitted]
    work_type, supply = cell.plan.work_type, cell.scan and cell.scan.supply
    works = [protocol.FoundWork(candidate_id=id, work_id=id, work_type=work_type) for id in ids]
    return protocol.Result(works, scanned=supply.fetched if supply else len(works))


def _error(cell: Cell, language: Language) -> protocol.JobError | None:
    if (failure := cell.why_not_submitted) is None:
        return None
    meaning = MEANINGS[failure.reason]
    text = meaning.text[language]
    return protocol.job_error(meaning.protocol_code, text, internal_code=failure.reason)


def job_event(slot: Slot, record: Record) -> protocol.JobEvent | None:
    """Derive the job's event from one of its slot's, so that every reading gives the same."""
    payload: dict[str, object] = {}
    match event := record.event:
        case SlotOpened():
            name = "accepted"
        case SlotClaimed(claim=1):
            name = "started"
        case SlotFinished():
            ended = job(slot, event.at)
            name = ended.status
            payload["job"] = ended
            payload |= {"result": ended.result} if ended.result else {"error": ended.error}
        case _:
            return None
    return protocol.JobEvent(
        protocol_version=protocol.VERSION,
        event_id=f"evt-{epoch_ms(event.at)}-{record.seq}",
        job_id=slot.id,
        type=f"job.{name}",
        at=epoch_ms(event.at),
        correlation_id=request_of(slot).correlation_id,
        payload=payload,
    )


def callbacks(slot: Slot, record: Record) -> list[NotificationRequested]:
    """Request that the job's event, if `record` gives one, be posted to its callback URL."""
    url = slot.opened.request and slot.opened.request.callback_url
    if not url or (event := job_event(slot, record)) is None:
        return []
    key, body = f"job-event:{slot.id}:{event.event_id}", msgspec.to_builtins(event)
    return [_to_route(slot, "job_event", event.type, key, body, record.time, url)]


def refetch_outcomes(slot: Slot, finished: SlotFinished) -> list[NotificationRequested]:
    """Request a notice to TelePost if a refetch found no replacement and was not cancelled."""
    if slot.opened.kind != "refetch" or finished.business_status == "cancelled":
        return []
    cell, key = _cell_of(slot), request_of(slot).key
    if (failure := cell.why_not_submitted) is None:
        return []
    scan, meaning = cell.scan or ScanSummary(), MEANINGS[failure.reason]
    skips = Counter(scan.skipped)
    body: dict[str, object] = {
        "request_id": canonical_uuid(key) or key,
        "disposition": "failed" if cell.state == "failed" else "no_alternative",
        "reason_code": meaning.protocol_code,
        "reason": meaning.text[slot.opened.rules.language],
        "scanned": scan.attempted,
        "skipped": {
            "total": skips.total(),
            "duplicate": skips["duplicate"],
            "invalid": skips.total() - skips["duplicate"] - skips["unavailable"],
            "unavailable": skips["unavailable"],
        },
    }
    key = f"refetch-outcome:{slot.id}:{cell.id}"
    # Stored events call this kind of notification a verdict.
    return [_to_route(slot, REFETCH_OUTCOME, REFETCH_OUTCOME, key, body, finished.at)]


def _to_route(
    slot: Slot,
    kind: NotificationKind,
    item: str,
    key: str,
    body: dict[str, object],
    at: datetime,
    url: str | None = None,
) -> NotificationRequested:
    cell = _cell_of(slot)
    delivery = DeliveryId(
        route=cell.plan.routes[0].name, lane="notice", slot_id=slot.id, target_id=cell.id, item=item
    )
    return NotificationRequested(
        delivery=delivery, idempotency_key=key, at=at, kind=kind, body=body, url=url
    )
