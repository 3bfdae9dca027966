"""Keeps an event that was published on the wrong subject from the rules of that subject."""

from typing import get_args

from msgspec.structs import replace

from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, job, outcome, request, slot, work
from pixrelay_shared.events.base import EVENT_TYPES, Event, Unreadable


def _declared_in(module_name: str) -> set[type[Event]]:
    return {kind for kind in EVENT_TYPES.values() if kind.__module__ == module_name}


_BELONGS: dict[str, set[type[Event]]] = {
    "slot": set(get_args(slot.SlotEvent)),
    "run": {slot.RunRequested},
    "outcome": {outcome.SlotOutcome},
    "request": _declared_in(request.__name__),
    "delivery": _declared_in(delivery.__name__) - {delivery.RoutePaused, delivery.RouteResumed},
    "work": _declared_in(work.__name__),
    "job": _declared_in(job.__name__),
}


def unreadable_if_misplaced(record: Record) -> Record:
    expected = _BELONGS.get(record.subject.partition(".")[0])
    if expected is None or type(record.event) in expected or isinstance(record.event, Unreadable):
        return record
    return replace(record, event=Unreadable(f"{record.type} does not belong on this subject"))
