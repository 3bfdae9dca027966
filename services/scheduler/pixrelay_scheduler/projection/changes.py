"""Turns each event into changes of rows. It is pure, so any replay gives the same rows."""

from collections.abc import Iterator
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from pixrelay_scheduler.projection.rows import Change, Insert, Update, Values
from pixrelay_scheduler.projection.work_changes import work_changes
from pixrelay_scheduler.selection import observations
from pixrelay_shared.config import TOKYO
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, findings, history, job, request, schedule, slot, supply
from pixrelay_shared.events.alert import AlertEvent
from pixrelay_shared.events.audit import LogRestored, LogSealed
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.block import BlockEvent
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved
from pixrelay_shared.events.feed import FeedAdvanced
from pixrelay_shared.events.outcome import DeliveryOutcome, ReviewOutcome, SlotOutcome
from pixrelay_shared.events.pacing import PaceRecorded
from pixrelay_shared.events.routes import ConsumerRetired, RoutesRecorded
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.subscription import SubscriptionMoved
from pixrelay_shared.events.values import Failure, WorkSummary
from pixrelay_shared.events.work import WorkEvent

_NotProjected = (
    (Unreadable | RoutesRecorded | WorkEvent | DeliveryOutcome | SubscriptionMoved)
    | (slot.RunRequested | request.RetryRequested | request.RequestWithdrawn)
    | (slot.SlotClaimed | slot.DeliverySettled)
    | (slot.PassEnded | slot.SlotInterrupted | FeedAdvanced)
    | (LogSealed | LogRestored | PaceRecorded | ConsumerRetired)
    | (schedule.ClockStarted | schedule.OccurrenceFired | schedule.StatusEvent)
    | (job.JobAccepted | job.JobEventsAcked | supply.SupplyRanLow | supply.SupplyRecovered)
    | (AlertEvent | BlockEvent)
    | (findings.TagsDiscovered | findings.LanguageDetected)
    | (findings.AiMetadataFound | findings.LookalikeFound | findings.SettingsUsed)
    | (history.ImportEvent | history.WorkImported | history.SlotImported)
)


def changes(record: Record) -> Iterator[Change]:
    yield from work_changes(record)
    match event := record.event:
        case _ if isinstance(event, slot.SlotEvent):
            yield from _slot_changes(record, event)
        case CandidatesScanned():
            yield from _sightings(record, event)
            if not observations.is_of_the_reserve(event):
                yield _scan(record, event)
        case history.ReserveImported():
            yield _imported_sighting(record, event)
        case SlotOutcome():
            yield Update("slots", _fields(event, "slot_id"), _fields(event, "pixiv_requests"))
        case _ if isinstance(event, request.Request):
            yield _requested(record, event)
        case _ if isinstance(event, delivery.DeliveryEvent):
            yield Update("deliveries", {"subject": record.subject}, _delivery_values(record, event))
        case delivery.RoutePaused() | delivery.RouteResumed():
            yield _route_change(record, event)
        case ReviewOutcome():
            yield _verdict(event)
        case schedule.OccurrenceMissed():
            yield _missed(record, event)
        case ErrorRecorded():
            yield _error(record, event)
        case ErrorResolved():
            yield Update("errors", {"id": event.error_id}, {"resolved_at": record.time})
        case _:
            _ignore(event)


def _ignore(event: _NotProjected) -> None:
    """Do nothing, but have mypy report an event type that is neither projected nor listed."""


def _fields(source: Struct, *names: str) -> Values:
    """Copy the fields whose columns have the same names."""
    return {name: getattr(source, name) for name in names}


def _work(work: WorkSummary, *more: str) -> Values:
    values: Values = {"work_type": work.type, "work_id": work.id, "tags": list(work.tags)}
    return values | _fields(work, "author", "author_id", *more)


def _verdict(event: ReviewOutcome) -> Insert:
    key = _fields(event, "slot_id", "target_id", "route") | {"work_id": event.work.id}
    values = _fields(event, "review_id", "verdict", "submitted_at", "seen_at")
    return Insert("verdicts", key, values | _work(event.work))


def _missed(record: Record, event: schedule.OccurrenceMissed) -> Insert:
    zone = ZoneInfo(event.timezone)
    values = _fields(event, "schedule_id", "count", "why", "cron", "timezone")
    values |= {"first": event.first, "first_day": event.first.astimezone(zone).date()}
    values |= {"last": event.through, "last_day": event.through.astimezone(zone).date()}
    return Insert("missed_occurrences", {"seq": record.seq}, values)


def _error(record: Record, event: ErrorRecorded) -> Insert:
    values: Values = asdict(event.origin) | asdict(event.diagnosis)
    # A mistyped id in a target can exceed bigint, which would stall the projection for ever.
    values["pixiv_id"] = event.pixiv_id if abs(event.pixiv_id or 0) < 2**63 else None
    return Insert("errors", {"id": record.seq}, values | {"created_at": record.time})


def _opened(record: Record, event: slot.SlotOpened) -> Iterator[Change]:
    key = _fields(event, "slot_id")
    values = _fields(event, "schedule_id", "kind", "trigger", "name", "local_date", "occurrence_at")
    values |= {"seq": record.seq, "opened_at": event.at, "status": "pending"}
    yield Insert("slots", key, values)
    for position, cell in enumerate(event.cells, start=1):
        values = {"position": position, "work_type": cell.work_type, "status": "pending"}
        yield Insert("cells", key | {"target_id": cell.target_id}, values | {"stage": 0})


def _slot_changes(record: Record, event: slot.SlotEvent) -> Iterator[Change]:
    slot_key: Values = {"slot_id": record.correlation_id}

    def cell(target_id: str, **values: object) -> Update:
        return Update("cells", slot_key | {"target_id": target_id}, values)

    def pick_key(target_id: str, pick: int) -> Values:
        return slot_key | {"target_id": target_id, "pick": pick}

    match event:
        case slot.SlotOpened():
            yield from _opened(record, event)
        case slot.SlotClaimed(claim=1):
            yield Update("slots", slot_key, {"status": "running", "started_at": event.at})
        case slot.WorkLocked(target_id=target_id):
            values = _work(event.work, "title") | {"locked_at": record.time, "status": "locked"}
            yield Insert("picks", pick_key(target_id, event.pick), values)
            yield cell(target_id, status="selected")
        case slot.WorkDropped(target_id=target_id):
            values = {"status": "dropped", "why": event.why}
            yield Update("picks", pick_key(target_id, event.pick), values)
            yield cell(target_id, status="pending")
        case slot.FilesStored(target_id=target_id):
            yield Update("picks", pick_key(target_id, event.pick), {"status": "stored"})
            yield cell(target_id, status="delivery_pending")
            if hashed := event.parcel.picture_hash:
                values = {"work_id": event.work_id, "picture_hash": hashed}
                yield Insert("picture_hashes", {"seq": record.seq}, values)
        case slot.SelectionDeferred():
            due_at = event.retry_at if event.is_for_budget else None
            yield cell(event.target_id, budget_due_at=due_at, **_failure(event.failure))
        case slot.SelectionEnded():
            yield cell(event.target_id, budget_due_at=None)
        case slot.FallbackAdvanced():
            failure = _failure(event.because)
            yield cell(event.target_id, status="pending", stage=event.stage, **failure)
        case slot.OutcomeApplied():
            work_ids, failure = list(event.work_ids), _failure(event.failure)
            yield cell(event.target_id, status=event.status, work_ids=work_ids, **failure)
            yield cell(event.target_id, budget_due_at=None)
        case slot.SlotFinished():
            values = _fields(event, "status", "business_status") | {"finished_at": event.at}
            yield Update("slots", slot_key, values)
        case _:
            _ignore(event)


def _scan(record: Record, scan: CandidatesScanned) -> Insert:
    values = _fields(scan, "slot_id", "target_id", "stage", "day") | {"at": record.time}
    values["counts"] = msgspec.json.encode(observations.count(scan)).decode()
    return Insert("scans", {"seq": record.seq}, values)


def _sightings(record: Record, scan: CandidatesScanned) -> Iterator[Insert]:
    for position, candidate in enumerate(scan.candidates):
        if candidate.banked and (created := candidate.work.created):
            values = _fields(scan, "slot_id", "target_id", "topic")
            values |= {"listed": scan.day is not None, "fate": candidate.fate}
            values |= _sighted(record, candidate.work, created.astimezone(TOKYO).date())
            yield Insert("sightings", {"seq": record.seq, "position": position}, values)


def _imported_sighting(record: Record, event: history.ReserveImported) -> Insert:
    values = _fields(event, "target_id", "topic") | _sighted(record, event.work, event.first_seen)
    values |= {"slot_id": "", "listed": True, "fate": "passed_over"}
    return Insert("sightings", {"seq": record.seq, "position": 0}, values)


def _sighted(record: Record, work: WorkSummary, published: date) -> Values:
    created = work.created or datetime.combine(published, time(), TOKYO)
    times: Values = {"at": record.time, "created": created, "published": published}
    return times | _work(work, "title", "bookmarks", "views")


def _failure(failure: Failure | None) -> Values:
    return {"reason": failure and failure.reason, "detail": failure and failure.detail}


def _requested(record: Record, event: request.Request) -> Insert:
    work = event.work if isinstance(event, request.DeliveryRequested) else None
    values = _fields(event.delivery, "route", "lane", "slot_id", "target_id", "item")
    values |= {"id": record.seq, "idempotency_key": event.idempotency_key}
    values |= {"work_id": work and work.id, "title": work and work.title}
    values |= {"requested_at": event.at, "status": "waiting", "attempts": 0}
    return Insert("deliveries", {"subject": event.delivery.subject}, values)


def _delivery_values(record: Record, event: delivery.DeliveryEvent) -> Values:
    settled: Values = {"settled_at": record.time, "retry_at": None, "remedy": None}
    settled["uncertain"] = isinstance(event, delivery.DeliveryDeadLettered) and event.uncertain
    match event:
        case delivery.AttemptStarted():
            return {"status": "sending", "attempts": event.tries, "retry_at": None}
        case delivery.MessagesPlanned():
            return {"messages": [message.label for message in event.messages]}
        case delivery.MessageStarted():
            return {"status": "sending"}
        case delivery.MessagePosted():
            return {"status": "waiting", "posted": event.message} | _answer(delivery.Answer())
        case delivery.AttemptFailed():
            return {"status": "waiting", "retry_at": event.retry_at} | _answer(event.answer)
        case delivery.DeliveryConfirmed():
            values: Values = {"status": "confirmed", "posted": len(event.message_ids)}
            values |= {"remote_id": event.remote_id} if event.remote_id else {}
            return values | settled | _answer(event.answer)
        case delivery.DeliveryDuplicate():
            return {"status": "duplicate"} | settled | _answer(event.answer)
        case delivery.DeliveryDeadLettered(failure=failure):
            why: Values = {"message": failure.detail, "remedy": failure.remedy}
            return {"status": "dead"} | settled | _answer(event.answer) | why
        case delivery.DeliveryRetried():
            values = {"status": "waiting", "settled_at": None, "remedy": None, "uncertain": False}
            if event.arrived:
                values |= {"posted": event.arrived.message} | _answer(delivery.Answer())
            return values
        case delivery.DeliveryDiscarded():
            return {"status": "discarded", "message": event.why} | settled


def _answer(answer: delivery.Answer) -> Values:
    values = _fields(answer, "http_status", "code", "message")
    return values | ({"remote_id": answer.remote_id} if answer.remote_id else {})


def _route_change(record: Record, event: delivery.RouteEvent) -> Insert:
    values: Values = {"route": event.route, "lane": event.lane, "at": record.time, "paused": False}
    if isinstance(event, delivery.RoutePaused):
        values |= {"paused": True} | _fields(event, "cause", "problem", "remedy")
    return Insert("route_changes", {"seq": record.seq}, values)
