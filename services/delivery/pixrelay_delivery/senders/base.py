"""What the delivery service and `pixrelay doctor` need from a type of route."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import Any, Generic, TypeVar

from pixrelay_delivery.senders.checkup import Checkup
from pixrelay_delivery.senders.endpoints import resolve_url
from pixrelay_delivery.senders.review_status import ReviewStatus, Unanswered
from pixrelay_delivery.senders.sent import sent_to
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.config import Route, Subscription
from pixrelay_shared.config.routes.base import BaseRoute
from pixrelay_shared.deliveries.results import Blocked, Objection, PostResult, Result, ReviewResult
from pixrelay_shared.events.delivery import Message, Sent
from pixrelay_shared.events.request import DeliveryRequested, Request
from pixrelay_shared.events.values import Lane
from pixrelay_shared.pacing.rates import Pace
from pixrelay_shared.runtime import Runtime

Recipient = Route | Subscription
"""What the config says about the receiver of a lane."""

R = TypeVar("R", bound=Recipient)

BeforeEnd = Callable[[], Awaitable[None]]
"""Await it before a request's last bytes. It raises if another worker has taken the delivery."""


class BaseSender(ABC, Generic[R]):
    """Talks to the receivers of one type of route. One instance serves all its routes.

    Whatever a receiver does or fails to do is a result, not an exception, and holds no secret.
    `check` and the probes may raise a `PixrelayError` about the config, which pauses the lane.
    """

    def __init__(self, runtime: Runtime, transport: Transport) -> None:
        self.runtime = runtime
        self.transport = transport

    @abstractmethod
    def check(self, request: Request, route: R) -> Objection | None:
        """Say, without I/O, why the request cannot be sent. It precedes the other calls."""

    @staticmethod
    @abstractmethod
    async def examine(route: R, checkup: Checkup) -> None:
        """Test the route for `pixrelay doctor`, posting nothing. Its variables are all set."""

    def describe(self, request: Request, route: R) -> Sent:
        """Say, without I/O and with no secret, what an attempt would send. The log keeps it."""
        return sent_to(resolve_url("url", route.address, self.runtime.env))

    def bypasses_lane(self, request: Request, route: R) -> bool:
        """Whether it goes to another receiver than the lane's, so that no pause concerns it."""
        return False

    async def probe(self, request: Request, route: R, *, paused: bool) -> Blocked | None:
        """Ask cheaply, before an attempt, whether the route takes requests."""
        return await self.probe_lane(route, request.delivery.lane) if paused else None

    async def probe_lane(self, route: R, lane: Lane) -> Blocked | None:
        """Ask whether a paused lane may resume. None only means that nothing says no."""
        return None

    async def look_up(
        self, request: Request, route: R, remote_id: str | None, since: datetime
    ) -> ReviewResult | None:
        """Find what became of the attempts made from `since` on. None means: send it again."""
        return None

    async def review_status(self, route: R, review_id: str) -> ReviewStatus:
        """Ask about a confirmed work's review, if the route has `follow_days`."""
        return Unanswered("the route has no reviews")

    async def clean_up(self) -> None:
        """Delete what settled deliveries have left behind. It is called periodically."""
        return


class Sender(BaseSender[R]):
    """A sender whose receiver takes a whole work in one request."""

    @abstractmethod
    async def send(self, request: Request, route: R, before_end: BeforeEnd) -> Result:
        """Make one attempt. Let errors of `before_end`, the log and the file store pass."""


@dataclass(frozen=True)
class Posting:
    """The message that is to be posted now."""

    request: DeliveryRequested
    message: Message
    earlier: tuple[tuple[str, ...], ...]
    """The ids of each message before it. One that an operator vouched for has none."""
    total: int
    """How many messages the work has."""
    before_end: BeforeEnd
    """Records the intent to post. Await it once, as late as can be but before the last byte.

    Until it returns, the message counts as not arrived, whatever happens. So a crash while a
    picture is scaled or uploaded leaves nothing in doubt.
    """


class ChatSender(BaseSender[R]):
    """A sender that posts a work as messages, to a service that cannot recognise a repeat.

    The lane stores the plan, paces the messages, records each one and resumes at the next. Its
    `check` must object to every request but a work. Let errors of `before_end`, the log and the
    file store pass.
    """

    @abstractmethod
    async def plan(self, request: DeliveryRequested, route: R) -> Sequence[Message] | Objection:
        """Split the work into one message or more. It may read the work's files.

        Once a message may have arrived the plan stands, whatever the config has since become.
        """

    @abstractmethod
    async def post(self, posting: Posting, route: R) -> PostResult:
        """Post one message with one request, and never repeat one that may have arrived.

        A 429 is `Blocked("rate_limited", …)` with the answer's `retry_after_s`. A lost answer or a
        5xx is `Failed(may_have_arrived=True)`. It must end within 5 minutes.
        """

    @abstractmethod
    def pace(self, route: R) -> Pace:
        """Say, without I/O, which rates hold. Routes to one chat should give the same key."""


AnySender = Sender[Any] | ChatSender[Any]


def sender_class(route_type: type[BaseRoute | Subscription]) -> type[AnySender]:
    """Find a sender by name: `FooRoute` in `foo.py` has `FooSender` in `senders/foo/sender.py`."""
    folder = route_type.__module__.rpartition(".")[2]
    module = import_module(f"{__package__}.{folder}.sender")
    found: type[AnySender] = getattr(module, f"{route_type.__name__.removesuffix('Route')}Sender")
    return found
