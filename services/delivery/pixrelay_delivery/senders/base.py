"""What the delivery service and `pixrelay doctor` need from a type of route."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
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
from pixrelay_shared.deliveries.results import Blocked, Objection, Result, ReviewResult
from pixrelay_shared.events.delivery import Sent
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import Lane
from pixrelay_shared.runtime import Runtime

Recipient = Route | Subscription
"""What the config says about the receiver of a lane."""

R = TypeVar("R", bound=Recipient)

BeforeEnd = Callable[[], Awaitable[None]]
"""Await it before a request's last bytes. It raises if another worker has taken the delivery."""


class Sender(ABC, Generic[R]):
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

    @abstractmethod
    async def send(self, request: Request, route: R, before_end: BeforeEnd) -> Result:
        """Make one attempt. Let errors of `before_end`, the log and the file store pass."""

    @staticmethod
    @abstractmethod
    async def examine(route: R, checkup: Checkup) -> None:
        """Test the route for `pixrelay doctor`, posting nothing. Its variables are all set."""

    def describe(self, request: Request, route: R) -> Sent:
        """Say, without I/O and with no secret, what `send` would send. The log keeps it."""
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


def sender_class(route_type: type[BaseRoute | Subscription]) -> type[Sender[Any]]:
    """Find a sender by name: `FooRoute` in `foo.py` has `FooSender` in `senders/foo/sender.py`."""
    folder = route_type.__module__.rpartition(".")[2]
    module = import_module(f"{__package__}.{folder}.sender")
    found: type[Sender[Any]] = getattr(module, f"{route_type.__name__.removesuffix('Route')}Sender")
    return found
