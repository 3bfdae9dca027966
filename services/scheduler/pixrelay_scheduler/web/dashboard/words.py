"""What the pages call each stored code and event, and which mark goes with it."""

import re
from datetime import datetime
from typing import Literal, NamedTuple

from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.base import Event, Unreadable
from pixrelay_shared.events.error import ErrorRecorded

# Each has a shape of its own, so that none is told by colour alone.
Mark = Literal["good", "partial", "empty", "bad", "open", "missed", "paused"]


class Label(NamedTuple):
    """The mark and the words for a stored code."""

    mark: Mark
    text: str


# From the worst to the best. A day takes the tint of its worst.
OUTCOMES: dict[Mark, str] = {
    "bad": "Failed",
    "missed": "Missed",
    "partial": "Partial",
    "empty": "Empty",
    "open": "Open",
    "good": "Success",
}

# By business status, which an open slot lacks.
SLOTS: dict[str | None, Label] = {
    None: Label("open", "Open"),
    "success": Label("good", "Success"),
    "nothing_new": Label("good", "Nothing new"),
    "partial_success": Label("partial", "Partial"),
    "no_candidate": Label("empty", "No candidate"),
    "duplicate_only": Label("empty", "Only duplicates"),
    "cancelled": Label("empty", "Cancelled"),
    "failed": Label("bad", "Failed"),
}

CELLS = {
    "pending": Label("open", "Selecting"),
    "selected": Label("open", "Downloading"),
    "delivery_pending": Label("open", "Delivering"),
    "submitted": Label("good", "Submitted"),
    "nothing_new": Label("good", "Nothing new"),
    "no_candidate": Label("empty", "No candidate"),
    "duplicate": Label("empty", "Duplicate"),
    "failed": Label("bad", "Failed"),
}

SCHEDULES = {
    "active": Label("good", "Active"),
    "paused": Label("paused", "Paused"),
    "stopped": Label("bad", "Stopped"),
    "disabled": Label("empty", "Disabled in the config"),
}

LIMITS = {"max_executions": "maxExecutions", "max_consecutive_failures": "maxConsecutiveFailures"}

MISSES = {
    "downtime": "No scheduler was running.",
    "paused": "The schedule was paused.",
    "stopped": "The schedule had stopped at a limit.",
    "min_interval": "It came sooner than minInterval allows.",
    "no_targets": "The schedule had no target.",
    "other_cron": "The schedule ran by another cron.",
}


def fate(code: str) -> Label:
    marks: dict[str, Mark] = {"picked": "good", "passed_over": "empty"}
    return Label(marks.get(code, "missed"), spelled(code))


def event_mark(event: Event) -> Mark | None:
    match event:
        case slot.SlotFinished():
            return SLOTS[event.business_status].mark
        case delivery.DeliveryConfirmed():
            return "good"
        case delivery.RoutePaused():
            return "paused"
        case delivery.AttemptFailed() | slot.SelectionDeferred() | slot.FallbackAdvanced():
            return "partial"
        case delivery.DeliveryDeadLettered() | slot.SlotInterrupted():
            return "bad"
        case ErrorRecorded() | Unreadable():
            return "bad"
        case _:
            return None


def service_of(event: Event) -> str:
    is_delivery = isinstance(event, delivery.DeliveryEvent | delivery.RouteEvent)
    return "delivery" if is_delivery else "scheduler"


def zone(moment: datetime) -> str:
    """Name a time's zone, as in `JST`, or `UTC+04` where it has no abbreviation."""
    name = f"{moment:%Z}"
    return name if name.isalpha() else f"UTC{name}"


def spelled(code: str) -> str:
    """Return `Passed over` for `passed_over` or `PassedOver`."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", code).capitalize()


def sentence(text: str) -> str:
    """Make a sentence of a problem, which is worded to follow `error:`."""
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")
