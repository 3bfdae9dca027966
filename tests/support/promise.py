"""Judges a run by its log and by what TelePost holds. The fault suites all use it."""

from collections import Counter
from dataclasses import dataclass

from pixrelay_shared.events import delivery, request, slot, work
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.job import JobAccepted
from pixrelay_shared.events.outcome import SlotOutcome

_ONCE = (slot.SlotOpened, slot.SlotFinished, SlotOutcome, request.DeliveryRequested)
_SETTLED = (delivery.DeliveryConfirmed, delivery.DeliveryDuplicate, delivery.DeliveryDiscarded)


@dataclass(frozen=True)
class Seen:
    """What the receivers hold."""

    reviews: list
    """(route, work id) for each review that was ever opened."""
    summaries: list
    """The slot id of each summary that was taken."""
    verdicts: list
    """The request id of each refetch verdict that was taken."""


def violations(records, seen, due_slots):
    """Each starts with `lost`, `doubled` or `leaked`. The run must have come to rest."""
    return [*_doubled(records, seen), *_lost(records, seen, due_slots), *_leaked(records)]


def _of(records, kind):
    return [record.event for record in records if isinstance(record.event, kind)]


def _doubled(records, seen):
    for (route, work_id), times in Counter(seen.reviews).items():
        if times > 1:
            yield f"doubled: work {work_id} has {times} reviews on {route}"
    facts = Counter(
        (record.subject, record.name, getattr(record.event, "target_id", ""))
        for record in records
        if isinstance(record.event, (*_ONCE, slot.OutcomeApplied))
    )
    for (subject, name, _), times in facts.items():
        if times > 1:
            yield f"doubled: {subject} has {name} {times} times"


def _lost(records, seen, due_slots):
    outcomes = {outcome.slot_id: outcome for outcome in _of(records, SlotOutcome)}
    opened = {each.slot_id: each for each in _of(records, slot.SlotOpened)}
    accepted = {job.slot.slot_id for job in _of(records, JobAccepted)}
    for slot_id in sorted({*due_slots, *opened, *accepted} - outcomes.keys()):
        yield f"lost: {slot_id} has no outcome"
    last = {record.subject: record.event for record in records}
    for each in _of(records, request.Request):
        end = last.get(each.delivery.subject)
        if not isinstance(end, (*_SETTLED, delivery.DeliveryDeadLettered)):
            yield f"lost: {each.delivery.subject} has not ended"
        is_work = isinstance(each, request.DeliveryRequested)
        is_confirmed = isinstance(end, delivery.DeliveryConfirmed)
        if is_work and is_confirmed and (each.delivery.route, each.work.id) not in seen.reviews:
            yield f"lost: {each.delivery.subject} is confirmed, and has no review"
    for slot_id, outcome in outcomes.items():
        if outcome.kind != "refetch" and slot_id not in seen.summaries:
            yield f"lost: TelePost has no summary of {slot_id}"
        is_fruitless = outcome.business_status not in ("success", "cancelled")
        if (
            outcome.kind == "refetch"
            and is_fruitless
            and opened[slot_id].request.key not in seen.verdicts
        ):
            yield f"lost: {slot_id} has neither a replacement nor a verdict"
    for record in records:
        if isinstance(record.event, Unreadable):
            yield f"lost: event {record.seq} cannot be read"


def _leaked(records):
    """A claim that no stored work stands behind would hide that work for ever."""
    holders = {}
    for each in _of(records, work.WorkEvent):
        where = (each.by.route, each.by.work_id)
        if isinstance(each, work.WorkClaimed):
            holders[where] = each.by
        elif holders.get(where) == each.by:
            del holders[where]
    stored = {
        (record.correlation_id, record.event.target_id, record.event.pick, route)
        for record in records
        if isinstance(record.event, slot.FilesStored)
        for route in record.event.routes
    }
    for by in holders.values():
        if by.route and (by.slot_id, by.target_id, by.pick, by.route) not in stored:
            yield f"leaked: {by.slot_id} holds work {by.work_id} on {by.route}, and never sent it"
