"""What the handler needs from a type of route."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from pixrelay_delivery.results import Blocked, Confirmed, Preparing, Rejected, Result, Unwanted
from pixrelay_shared.config import Proxy, Route
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import Lane

R = TypeVar("R", bound=Route)


@dataclass(frozen=True)
class Errand(Generic[R]):
    """A request, with its route as the config describes it now."""

    request: Request
    route: R
    proxy: Proxy
    is_overtaken: Callable[[], Awaitable[bool]] | None = None
    """Whether the delivery has been settled while this attempt slept. Ask before the last byte."""


class Sender(Protocol[R]):
    """Whatever a receiver does or fails to do is a result. None of them holds a secret."""

    def check(self, errand: Errand[R]) -> Blocked | Rejected | Unwanted | None:
        """Why it cannot be sent, as far as that shows without I/O. Precedes the other calls."""

    async def probe(self, errand: Errand[R], *, paused: bool) -> Blocked | None:
        """Ask cheaply whether the route takes requests. None only means that nothing says no."""

    async def probe_idle(self, route: R, lane: Lane, proxy: Proxy) -> Blocked | None:
        """`check` and `probe` for a paused lane that has no request to ask with."""

    async def look_up(
        self, errand: Errand[R], remote_id: str
    ) -> Confirmed | Preparing | Blocked | None:
        """What became of an earlier attempt. None means that a resend is safe and needed."""

    async def send(self, errand: Errand[R]) -> Result: ...

    async def close(self) -> None: ...


Senders = Mapping[type[Route], Sender[Any]]
