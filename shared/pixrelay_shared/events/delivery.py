"""Events on `delivery.…` and `route.…`: the attempts at each request, and the pauses of lanes."""

from datetime import datetime
from typing import Any, ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import DeliveryId, Failure, Lane

PauseCause = Literal["not_ready", "unauthorized", "rate_limited", "misconfigured"]


class Answer(Struct, frozen=True, kw_only=True):
    """What the receiver said, or what happened instead."""

    http_status: int | None = None
    code: str = ""
    message: str = ""
    remote_id: str | None = None
    """TelePost's review id."""
    retry_after_s: int | None = None
    """How long the receiver asked to be left alone."""


class Sent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where an attempt went and what it said, with every secret masked."""

    origin: str
    """The scheme, host and port of the URL. Its login, path and query may be secrets."""
    fields: dict[str, Any] = {}
    """A work's form fields, or its JSON. Any other message is in the log as it is sent."""
    files: tuple[str, ...] = ()
    """The names of those of the request's files that went along."""


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One of the messages into which a work is split for a chat."""

    kind: str
    """The sender's own word, such as `album`. Later versions must still be able to post it."""
    label: str
    """What a person would see in the chat, such as `pages 11 to 20`."""
    files: tuple[int, ...] = ()
    """The places of its files among those of the request's parcel."""
    cost: int = 1
    """How much it counts against the service's rates."""


class Arrival(Struct, frozen=True):
    """A message that was in doubt has arrived, by an operator's word or by a late answer."""

    message: int
    ids: tuple[str, ...] = ()


class AttemptStarted(Event, frozen=True, kw_only=True):
    """An attempt is about to send its first byte. With no event after it, its result is unknown."""

    stored_as: ClassVar[str] = "pixrelay.AttemptStarted.v1"
    delivery: DeliveryId
    attempt: int
    at: datetime
    sent: Sent | None = None
    message: int | None = None
    """Which planned message it is for, from 1. If set, nothing arrives before `MessageStarted`."""

    @property
    def tries(self) -> int:
        """The attempts so far, without those that only went on to the next message."""
        return self.attempt - (self.message or 1) + 1


class MessagesPlanned(Event, frozen=True, kw_only=True):
    """A work is split into these messages. The split stands once one of them may have arrived."""

    stored_as: ClassVar[str] = "pixrelay.MessagesPlanned.v1"
    delivery: DeliveryId
    route_type: str
    messages: tuple[Message, ...]


class MessageStarted(Event, frozen=True, kw_only=True):
    """A message's last byte is about to leave. With no event after it, it may have arrived."""

    stored_as: ClassVar[str] = "pixrelay.MessageStarted.v1"
    delivery: DeliveryId
    message: int
    at: datetime


class MessagePosted(Event, frozen=True, kw_only=True):
    """The chat has a message, and more follow. The last one gets `DeliveryConfirmed` instead."""

    stored_as: ClassVar[str] = "pixrelay.MessagePosted.v1"
    delivery: DeliveryId
    message: int
    ids: tuple[str, ...]


class AttemptFailed(Event, frozen=True, kw_only=True):
    """An attempt ended without a confirmation, and the delivery goes on later."""

    stored_as: ClassVar[str] = "pixrelay.AttemptFailed.v1"
    delivery: DeliveryId
    attempt: int
    answer: Answer
    spent: bool
    """False when the route was at fault, which costs the delivery none of its attempts."""
    may_have_arrived: bool
    retry_at: datetime
    """When to go on: with a look at the review if the answer names one, else with a resend."""


class DeliveryConfirmed(Event, frozen=True, kw_only=True):
    """The receiver has taken the request."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryConfirmed.v1"
    delivery: DeliveryId
    answer: Answer
    sent: Sent | None = None
    """Of the attempt that was answered, or else of the newest one that may have arrived."""
    message_ids: tuple[tuple[str, ...], ...] = ()
    """A chat's ids for each of the work's messages. One that an operator vouched for has none."""

    @property
    def remote_id(self) -> str | None:
        """The id of the review, or of the first message whose id is known."""
        return self.answer.remote_id or next((ids[0] for ids in self.message_ids if ids), None)


class DeliveryDuplicate(Event, frozen=True, kw_only=True):
    """The receiver has already published this work under another key."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryDuplicate.v1"
    delivery: DeliveryId
    answer: Answer


class DeliveryDeadLettered(Event, frozen=True, kw_only=True):
    """Sending has stopped. The work keeps its owner and its files until a retry or a discard."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryDeadLettered.v1"
    delivery: DeliveryId
    failure: Failure
    answer: Answer
    may_have_arrived: bool
    final: bool = False
    """No retry could succeed, so `DeliveryDiscarded` follows."""
    uncertain: bool = False
    """It may have arrived on a route that does not deduplicate. Only a person can settle it."""


class DeliveryRetried(Event, frozen=True, kw_only=True):
    """A dead letter is open again, with all its attempts and the same key."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryRetried.v1"
    delivery: DeliveryId
    at: datetime
    arrived: Arrival | None = None
    """The message that was in doubt did arrive, so the work goes on with the next."""


class DeliveryDiscarded(Event, frozen=True, kw_only=True):
    """The request will never be sent. Its work is freed, unless a reviewer may have seen it."""

    stored_as: ClassVar[str] = "pixrelay.DeliveryDiscarded.v1"
    delivery: DeliveryId
    why: str
    may_have_arrived: bool
    is_blocked: bool = False
    """A block withdrew it, which is no failure of its slot."""


DeliveryEvent = (
    AttemptStarted
    | MessagesPlanned
    | MessageStarted
    | MessagePosted
    | AttemptFailed
    | DeliveryConfirmed
    | DeliveryDuplicate
    | DeliveryDeadLettered
    | DeliveryRetried
    | DeliveryDiscarded
)
Ending = DeliveryConfirmed | DeliveryDuplicate | DeliveryDeadLettered | DeliveryDiscarded


class RoutePaused(Event, frozen=True, kw_only=True):
    """A lane sends nothing until a probe succeeds. Its deliveries spend no attempts meanwhile."""

    stored_as: ClassVar[str] = "pixrelay.RoutePaused.v1"
    route: str
    lane: Lane
    cause: PauseCause
    problem: str
    remedy: str
    at: datetime
    until: datetime | None = None
    """The receiver asked for no request before then. A new such wish keeps the earlier `at`."""


class RouteResumed(Event, frozen=True, kw_only=True):
    """A paused lane sends again."""

    stored_as: ClassVar[str] = "pixrelay.RouteResumed.v1"
    route: str
    lane: Lane


RouteEvent = RoutePaused | RouteResumed


def recipient_name(route: str, lane: str) -> str:
    """Name a lane's owner in a message, as in `route "bot1"`."""
    return f'{"subscription" if lane == "event" else "route"} "{route}"'
