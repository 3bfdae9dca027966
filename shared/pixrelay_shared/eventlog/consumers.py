"""The port to durable consumers, and the consumers that pixrelay has."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from hashlib import sha256
from typing import Protocol

from msgspec import Struct

from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.routes import Duty
from pixrelay_shared.events.values import Lane


class Done(Struct, frozen=True):
    """A handler's answer that the log shows the work done, so the message is acknowledged."""


class Later(Struct, frozen=True):
    """A handler's answer that it must decide again at `at`. The message may return sooner."""

    at: datetime


class Superseded(Struct, frozen=True):
    """A handler's answer that another worker has the message, so it gets no ack and no nak."""


Handled = Done | Later | Superseded
Handler = Callable[[Record], Awaitable[Handled]]

DONE = Done()


class Consumer(Struct, frozen=True, kw_only=True):
    """A named, durable position in the events that match a subject filter."""

    name: str
    subject: str
    max_in_flight: int = -1
    """Across all replicas. A waiting message counts, so only -1 (no limit) suits `Later`."""
    route: tuple[str, Lane] | None = None
    after: int = 0
    """The sequence past which it starts, if it does not exist yet."""
    longest_wait_s: int = 30
    """A message that is put off returns within this time, since nothing can recall it."""


class Consumers(Protocol):
    """Declares consumers and runs handlers on their messages."""

    async def declare(self, consumer: Consumer) -> None:
        """Create or update the consumer. One that exists keeps its position."""

    async def serve(self, consumer: Consumer, handler: Handler, *, workers: int = 1) -> None:
        """Declare the consumer and run `handler` on its messages, at least once each."""

    async def remove(self, consumer: Consumer) -> None:
        """Stop serving the consumer unless a handler is busy, and delete it if nobody serves it."""

    async def positions(self) -> dict[str, int]:
        """By the name of each consumer, the sequence through which it has handled every event."""

    async def declared_routes(self) -> set[tuple[str, Lane]]:
        """Every route and lane that has a consumer, whichever service declared it."""

    async def has_unread_requests(self) -> bool:
        """Whether some route has a request that no delivery service has seen yet."""

    async def idle(self) -> bool:
        """Whether no consumer of pixrelay's has a message left, save those that may wait for days.

        Those are the reviews that are followed, and the events that a subscriber has not taken.
        """


PREFIX = "pixrelay-"
_REVIEWS = f"{PREFIX}reviews-"

SLOTS = Consumer(name=f"{PREFIX}slots", subject=subjects.under("slot"))
JOBS = Consumer(name=f"{PREFIX}jobs", subject=subjects.under("job"))
SUPPLY = Consumer(name=f"{PREFIX}supply", subject=subjects.under("outcome"))
SETTLEMENTS = Consumer(name=f"{PREFIX}settlements", subject=subjects.under("delivery"))


def run_queue(concurrency: int) -> Consumer:
    return Consumer(name=f"{PREFIX}runs", subject=subjects.under("run"), max_in_flight=concurrency)


def route_consumer(route: str, lane: Lane) -> Consumer:
    return Consumer(
        name=f"{PREFIX}{lane}-{_digest(route)}",
        subject=subjects.under("request", route, lane),
        route=(route, lane),
    )


def review_consumer(route: str) -> Consumer:
    """Return the consumer that follows a route's reviews. It is no part of the route's backlog."""
    subject = subjects.under("settled", route)
    return Consumer(name=f"{_REVIEWS}{_digest(route)}", subject=subject, longest_wait_s=300)


def consumer_of(route: str, duty: Duty) -> Consumer:
    return review_consumer(route) if duty == "reviews" else route_consumer(route, duty)


def follows_reviews(consumer_name: str) -> bool:
    """Tell a consumer of reviews, which holds messages for days, so nothing waits for it."""
    return consumer_name.startswith(_REVIEWS)


def posts_events(consumer_name: str) -> bool:
    """Tell the consumer of a subscription's lane, whose receiver may be down for days."""
    return consumer_name.startswith(f"{PREFIX}event-")


def _digest(route: str) -> str:
    # A consumer's name becomes a directory on the server, so it holds none of the user's text.
    return sha256(subjects.token(route).encode()).hexdigest()[:16]
