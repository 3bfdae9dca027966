"""What the handler needs from a type of route."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Protocol, TypeVar

from pixrelay_shared.config import Proxy, Route
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Preparing,
    Rejected,
    Result,
    Unwanted,
)
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import Lane

R = TypeVar("R", bound=Route)


class Overtaken(Exception):
    """Another worker has moved the delivery on while this attempt slept, so it is broken off."""


@dataclass(frozen=True)
class Errand(Generic[R]):
    """A request, with its route as the config describes it now."""

    request: Request
    route: R
    proxy: Proxy
    is_overtaken: Callable[[], Awaitable[bool]] | None = None

    async def ensure_current(self) -> None:
        """Raise `Overtaken` if this attempt is no longer wanted. Call it before the last bytes."""
        if self.is_overtaken and await self.is_overtaken():
            raise Overtaken


class Sender(Protocol[R]):
    """Whatever a receiver does or fails to do is a result. None of them holds a secret."""

    def check(self, errand: Errand[R]) -> Blocked | Rejected | Unwanted | None:
        """Why it cannot be sent, as far as that shows without I/O. Precedes the other calls."""

    async def probe(self, errand: Errand[R], *, paused: bool) -> Blocked | None:
        """Ask cheaply whether the route takes requests. None only means that nothing says no."""

    async def probe_idle(self, route: R, lane: Lane, proxy: Proxy) -> Blocked | None:
        """`check` and `probe` for a paused lane that has no request to ask with."""

    async def look_up(
        self, errand: Errand[R], remote_id: str | None, since: datetime
    ) -> Confirmed | Preparing | Blocked | None:
        """What became of the attempts made from `since` on. None means: send it again."""

    async def send(self, errand: Errand[R]) -> Result:
        """May raise `Overtaken`, and the errors of the log and the file store."""

    async def close(self) -> None: ...


Senders = Mapping[type[Route], Sender[Any]]
