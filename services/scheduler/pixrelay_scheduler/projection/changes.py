"""What each event means for the tables. Pure, so that any replay gives the same rows."""

from collections.abc import Iterator
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from pixrelay_scheduler.selection import observations
from pixrelay_shared.config import TOKYO
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, request, slot
from pixrelay_shared.events.error import ErrorRecorded, ErrorResolved
from pixrelay_shared.events.history import ReserveImported
from pixrelay_shared.events.outcome import ReviewOutcome, SlotOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.schedule import OccurrenceMissed
from pixrelay_shared.events.values import Failure, WorkSummary

Values = dict[str, object]


class Insert(Struct, frozen=True):
    table: str
    key: Values
    values: Values


class Update(Struct, frozen=True):
    """Sets absolute values, never increments, so that updates of one row can be merged."""

    table: str
    key: Values
    values: Values


Change = Insert | Update


def changes(record: Record) -> Iterator[Change]:
    match event := record.event:
        case slot.SlotOpened():
            yield from _opened(record, event)
        case _ if isinstance(event, slot.SlotEvent):
            yield from _slot_changes(record, event)
        case CandidatesScanned():
            yield from _sightings(record, event)
            yield from _scan(record, event)
        case ReserveImported():
            yield _imported_sighting(record, event)
        case SlotOutcome():
            values: Values = {"pixiv_requests": event.pixiv_requests}
            yield Update("slots", {"slot_id": event.slot_id}, values)
        case request.DeliveryRequested() | request.NotificationRequested():
            yield _requested(record, event)
        case _ if isinstance(event, delivery.DeliveryEvent):
            yield Update("deliveries", {"subject": record.subject}, _delivery_values(record, event))
        case delivery.RoutePaused() | delivery.RouteResumed():
            yield _route_change(record, event)
        case ReviewOutcome():
            yield _verdict(event)
        case OccurrenceMissed():
            yield _missed(record, event)
        case ErrorRecorded():
            yield _error(record, event)
        case ErrorResolved():
            yield Update("errors", {"id": event.error_id}, {"resolved_at": record.time})


def _verdict(event: ReviewOutcome) -> Insert:
    work = event.work
    key: Values = {"slot_id": event.slot_id, "target_id": event.target_id}
    key |= {"route": event.route, "work_id": work.id}
    values: Values = {"work_type": work.type, "author": work.author, "author_id": work.author_id}
    values |= {"tags": list(work.tags), "review_id": event.review_id, "verdict": event.verdict}
    values |= {"submitted_at": event.submitted_at, "seen_at": event.seen_at}
    return Insert("verdicts", key, values)


def _missed(record: Record, event: OccurrenceMissed) -> Insert:
    zone = ZoneInfo(event.timezone)
    values: Values = {"schedule_id": event.schedule_id, "count": event.count, "why": event.why}
    values |= {"cron": event.cron, "timezone": event.timezone}
    values |= {"first": event.first, "first_day": event.first.astimezone(zone).date()}
    values |= {"last": event.through, "last_day": event.through.astimezone(zone).date()}
    return Insert("missed_occurrences", {"seq": record.seq}, values)


def _error(record: Record, event: ErrorRecorded) -> Insert:
    values: Values = asdict(event.origin) | asdict(event.diagnosis)
    # A mistyped id in a target can exceed bigint, which would stall the projection for ever.
    values["pixiv_id"] = event.pixiv_id if abs(event.pixiv_id or 0) < 2**63 else None
    return Insert("errors", {"id": record.seq}, values | {"created_at": record.time})


def _opened(record: Record, event: slot.SlotOpened) -> Iterator[Change]:
    yield Insert(
        "slots",
        {"slot_id": event.slot_id},
        {
            "seq": record.seq,
            "schedule_id": event.schedule_id,
            "kind": event.kind,
            "trigger": event.trigger,
            "name": event.name,
            "local_date": event.local_date,
            "occurrence_at": event.occurrence_at,
            "opened_at": event.at,
            "status": "pending",
        },
    )
    for position, cell in enumerate(event.cells, start=1):
        yield Insert(
            "cells",
            {"slot_id": event.slot_id, "target_id": cell.target_id},
            {"position": position, "work_type": cell.work_type, "status": "pending", "stage": 0},
        )


def _slot_changes(record: Record, event: slot.SlotEvent) -> Iterator[Change]:
    slot_key: Values = {"slot_id": record.correlation_id}

    def cell(target_id: str, **values: object) -> Update:
        return Update("cells", slot_key | {"target_id": target_id}, values)

    def pick_key(target_id: str, pick: int) -> Values:
        return slot_key | {"target_id": target_id, "pick": pick}

    match event:
        case slot.SlotClaimed(claim=1):
            yield Update("slots", slot_key, {"status": "running", "started_at": event.at})
        case slot.WorkLocked(target_id=target_id, work=work):
            values: Values = {"locked_at": record.time, "status": "locked", "tags": list(work.tags)}
            values |= {"work_type": work.type, "work_id": work.id, "title": work.title}
            values |= {"author": work.author, "author_id": work.author_id}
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
            yield cell(event.target_id, **_failure(event.failure))
        case slot.FallbackAdvanced():
            yield cell(
                event.target_id, status="pending", stage=event.stage, **_failure(event.because)
            )
        case slot.OutcomeApplied():
            work_ids, failure = list(event.work_ids), _failure(event.failure)
            yield cell(event.target_id, status=event.status, work_ids=work_ids, **failure)
        case slot.SlotFinished():
            values = {"status": event.status, "business_status": event.business_status}
            yield Update("slots", slot_key, values | {"finished_at": event.at})


def _scan(record: Record, scan: CandidatesScanned) -> Iterator[Insert]:
    if not observations.is_of_the_reserve(scan):
        values: Values = {"slot_id": scan.slot_id, "target_id": scan.target_id, "stage": scan.stage}
        counts = msgspec.json.encode(observations.count(scan)).decode()
        yield Insert(
            "scans",
            {"seq": record.seq},
            values | {"at": record.time, "day": scan.day, "counts": counts},
        )


def _sightings(record: Record, scan: CandidatesScanned) -> Iterator[Insert]:
    for position, candidate in enumerate(scan.candidates):
        if candidate.banked and (created := candidate.work.created):
            values: Values = {"slot_id": scan.slot_id, "target_id": scan.target_id}
            values |= {"topic": scan.topic, "listed": scan.day is not None, "fate": candidate.fate}
            values |= _sighted(record, candidate.work, created.astimezone(TOKYO).date())
            yield Insert("sightings", {"seq": record.seq, "position": position}, values)


def _imported_sighting(record: Record, event: ReserveImported) -> Insert:
    values: Values = {"slot_id": "", "target_id": event.target_id, "topic": event.topic}
    values |= {"listed": True, "fate": "passed_over"} | _sighted(
        record, event.work, event.first_seen
    )
    return Insert("sightings", {"seq": record.seq, "position": 0}, values)


def _sighted(record: Record, work: WorkSummary, published: date) -> Values:
    return {
        "at": record.time,
        "work_type": work.type,
        "work_id": work.id,
        "created": work.created or datetime.combine(published, time(), TOKYO),
        "published": published,
        "title": work.title,
        "author": work.author,
        "author_id": work.author_id,
        "tags": list(work.tags),
        "bookmarks": work.bookmarks,
        "views": work.views,
    }


def _failure(failure: Failure | None) -> Values:
    return {"reason": failure and failure.reason, "detail": failure and failure.detail}


def _requested(record: Record, event: request.Request) -> Insert:
    work = event.work if isinstance(event, request.DeliveryRequested) else None
    return Insert(
        "deliveries",
        {"subject": event.delivery.subject},
        {
            "id": record.seq,
            "route": event.delivery.route,
            "lane": event.delivery.lane,
            "slot_id": event.delivery.slot_id,
            "target_id": event.delivery.target_id,
            "item": event.delivery.item,
            "work_id": work and work.id,
            "title": work and work.title,
            "idempotency_key": event.idempotency_key,
            "requested_at": event.at,
            "status": "waiting",
            "attempts": 0,
        },
    )


def _delivery_values(record: Record, event: delivery.DeliveryEvent) -> Values:
    settled: Values = {"settled_at": record.time, "retry_at": None, "remedy": None}
    settled["uncertain"] = isinstance(event, delivery.DeliveryDeadLettered) and event.uncertain
    match event:
        case delivery.AttemptStarted():
            return {"status": "sending", "attempts": event.attempt, "retry_at": None}
        case delivery.AttemptFailed():
            return {"status": "waiting", "retry_at": event.retry_at} | _answer(event.answer)
        case delivery.DeliveryConfirmed():
            return {"status": "confirmed"} | settled | _answer(event.answer)
        case delivery.DeliveryDuplicate():
            return {"status": "duplicate"} | settled | _answer(event.answer)
        case delivery.DeliveryDeadLettered(failure=failure):
            why: Values = {"message": failure.detail, "remedy": failure.remedy}
            return {"status": "dead"} | settled | _answer(event.answer) | why
        case delivery.DeliveryRetried():
            return {"status": "waiting", "settled_at": None, "remedy": None, "uncertain": False}
        case delivery.DeliveryDiscarded():
            return {"status": "discarded", "message": event.why} | settled


def _answer(answer: delivery.Answer) -> Values:
    values: Values = {"http_status": answer.http_status, "code": answer.code}
    values["message"] = answer.message
    return values | ({"remote_id": answer.remote_id} if answer.remote_id else {})


def _route_change(record: Record, event: delivery.RouteEvent) -> Insert:
    values: Values = {"route": event.route, "lane": event.lane, "at": record.time, "paused": False}
    if isinstance(event, delivery.RoutePaused):
        values |= {"paused": True, "cause": event.cause}
        values |= {"problem": event.problem, "remedy": event.remedy}
    return Insert("route_changes", {"seq": record.seq}, values)
