"""Turns events into the rows by which works are listed and found: `works` and `listings`."""

from collections.abc import Iterator
from hashlib import blake2b

from pixrelay_scheduler.projection.rows import Change, Insert, Update, Values
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, subjects
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import DISK

_BIGINT = range(2**63)  # a mistyped id in a target can exceed it


def work_changes(record: Record) -> Iterator[Change]:
    match event := record.event:
        case DeliveryRequested():
            yield _requested(record, event)
        case _ if isinstance(event, delivery.DeliveryEvent):
            if event.delivery.lane == "work" and (values := _progress(record, event)):
                yield Update("works", {"subject": record.subject}, values)
        case ReviewOutcome():
            values = {"verdict": event.verdict, "verdict_at": event.seen_at}
            yield Update("works", {"subject": reviewed_subject(event)}, values)
        case WorkImported():
            if routes := [None] if event.everywhere else [r for r in event.routes if r != DISK]:
                yield _imported(record, event, routes[0] if len(routes) == 1 else None)
        case CandidatesScanned(candidates=[first, *_]):
            values = {"slot_id": event.slot_id, "target_id": event.target_id}
            ids = [each.work.id for each in event.candidates if each.work.id in _BIGINT]
            values |= {"work_type": first.work.type, "work_ids": ids}
            yield Insert("listings", {"seq": record.seq}, values)


def reviewed_subject(event: ReviewOutcome) -> str:
    """Return the subject of the delivery that got this verdict."""
    item = f"{event.work.type}-{event.work.id}"
    return subjects.join("delivery", event.route, "work", event.slot_id, event.target_id, item)


def tag_key(tag: str) -> int:
    """Return a number that all spellings of a tag share."""
    digest = blake2b(normalize(tag).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _requested(record: Record, event: DeliveryRequested) -> Insert:
    id, work = event.delivery, event.work
    tags = {tag_key(tag): tag for tag in work.tags}
    values: Values = {
        "id": record.seq,
        "work_type": work.type,
        "work_id": work.id,
        "status": "waiting",
        "route": id.route,
        "slot_id": id.slot_id,
        "target_id": id.target_id,
        "sent_at": event.at,
        "title": work.title,
        "author": work.author,
        "author_id": work.author_id,
        "r18": event.parcel.variables.get("spoiler") == "true",
        "tags": list(tags.values()),
        "tag_keys": list(tags),
        "title_key": normalize(work.title),
        "author_key": normalize(work.author),
    }
    return Insert("works", {"subject": id.subject}, values)


def _imported(record: Record, event: WorkImported, route: str | None) -> Insert:
    values: Values = {"subject": record.subject, "status": "imported", "route": route}
    values |= {"work_type": event.work_type, "work_id": event.work_id}
    return Insert("works", {"id": record.seq}, values)


def _review(answer: delivery.Answer) -> Values:
    return {"review_id": answer.remote_id} if answer.remote_id else {}


def _progress(record: Record, event: delivery.DeliveryEvent) -> Values:
    match event:
        case delivery.AttemptFailed():
            return _review(event.answer)
        case delivery.DeliveryConfirmed():
            return {"status": "confirmed", "confirmed_at": record.time} | _review(event.answer)
        case delivery.DeliveryDuplicate():
            return {"status": "duplicate"}
        case delivery.DeliveryDeadLettered():
            return {"status": "dead"} | _review(event.answer)
        case delivery.DeliveryRetried():
            return {"status": "waiting"}
        case delivery.DeliveryDiscarded():
            return {"status": "unconfirmed" if event.may_have_arrived else "discarded"}
        case _:
            return {}
