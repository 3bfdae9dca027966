"""The words and marks that only the pages need. `events/words.py` has those of stored codes."""

import re

from pixrelay_shared.events import delivery, slot
from pixrelay_shared.events.base import Event, Unreadable
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.words import SLOTS, VERDICTS, Label, Mark

# From the worst to the best. A day takes the tint of its worst.
OUTCOMES: dict[Mark, str] = {
    "bad": "Failed",
    "missed": "Missed",
    "partial": "Partial",
    "empty": "Empty",
    "open": "Open",
    "good": "Success",
}

SCHEDULES = {
    "active": Label("good", "active"),
    "paused": Label("paused", "paused"),
    "stopped": Label("bad", "stopped"),
    "disabled": Label("empty", "disabled in the config"),
}

LIMITS = {"max_executions": "maxExecutions", "max_consecutive_failures": "maxConsecutiveFailures"}


def event_mark(event: Event) -> Mark | None:
    match event:
        case slot.SlotFinished():
            return SLOTS[event.business_status].mark
        case delivery.DeliveryConfirmed() | delivery.MessagePosted():
            return "good"
        case ReviewOutcome():
            return VERDICTS[event.verdict].mark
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
    if isinstance(event, ReviewOutcome):
        return "reviewer"
    is_delivery = isinstance(event, delivery.DeliveryEvent | delivery.RouteEvent)
    return "delivery" if is_delivery else "scheduler"


def spelled(code: str) -> str:
    """Return `Passed over` for `passed_over` or `PassedOver`."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", code).capitalize()


def heading(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """Make a sentence of a problem, which is worded to follow `error:`."""
    return heading(text) + ("" if text.endswith(".") else ".")
