"""Events on `request.…`: what the delivery service is to send.

A request only names its route. URLs and headers come from the config at the time of sending.
"""

from datetime import datetime
from typing import Any, ClassVar, Final, Literal

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.delivery import Arrival
from pixrelay_shared.events.values import DeliveryId, FieldValue, Parcel, WorkSummary

# Which of the route's URLs takes it: notificationUrl, scheduleOutcomeUrl or refetchOutcomeUrl.
# A job's event goes to the URL that its caller gave.
NotificationKind = Literal["notice", "summary", "verdict", "job_event"]
REFETCH_OUTCOME: Final = "verdict"  # its stored name; it is no reviewer's verdict


class DeliveryRequested(Event, frozen=True, kw_only=True):
    """A work is to be sent on a route."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryRequested.v1"
    delivery: DeliveryId
    idempotency_key: str
    """Sent with every attempt, whatever the route's templates have since become."""
    at: datetime
    work: WorkSummary
    parcel: Parcel
    fields: dict[str, FieldValue] = {}
    """The target's own fields, which override the route's by name."""
    withdrawable: bool = False
    """If so, look for a `RequestWithdrawn` before each attempt."""


class NotificationRequested(Event, frozen=True, kw_only=True):
    """A JSON message about a slot or a job is to be sent on a route."""

    stored_as: ClassVar[str] = "pixrelay.NotificationRequested.v1"
    delivery: DeliveryId
    idempotency_key: str
    at: datetime
    kind: NotificationKind
    body: dict[str, Any]
    url: str | None = None


class EventRequested(Event, frozen=True, kw_only=True):
    """A public event is to be posted to a subscriber, as the log holds it."""

    stored_as: ClassVar[str] = "pixrelay.EventRequested.v1"
    delivery: DeliveryId
    idempotency_key: str
    """The event's own id."""
    at: datetime
    event_seq: int
    move: int
    """The sequence of the `SubscriptionMoved` from which this request follows."""


Request = DeliveryRequested | NotificationRequested | EventRequested


class RetryRequested(Event, frozen=True, kw_only=True):
    """An operator wants a dead letter sent again."""

    stored_as: ClassVar[str] = "pixrelay.RetryRequested.v1"
    delivery: DeliveryId
    dead_letter: int
    """Which of the delivery's dead letters is meant, from 1, so that a repeat is harmless."""
    arrived: Arrival | None = None
    """The message that was in doubt did arrive, so only those after it are sent."""


class RequestWithdrawn(Event, frozen=True, kw_only=True):
    """A request's job was cancelled. This may be stored before the request itself."""

    stored_as: ClassVar[str] = "pixrelay.RequestWithdrawn.v1"
    delivery: DeliveryId
