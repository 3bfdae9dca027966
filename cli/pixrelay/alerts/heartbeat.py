"""Calls `alerts.heartbeatUrl`, whose service raises the alarm when the calls stop."""

from collections.abc import Awaitable, Callable, Collection

import httpx
import structlog

from pixrelay.alerts.decider import Pace
from pixrelay_delivery.senders.endpoints import http_url
from pixrelay_delivery.senders.replies import NoReply
from pixrelay_delivery.senders.transport import Setup, Transport
from pixrelay_shared.config import expand
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.errors import UsageError
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_KEY = "alerts.heartbeatUrl"
_TIMEOUT_S = 10


def heartbeat_url(setup: Setup) -> httpx.URL | None:
    """Expand the URL. An empty variable switches it off."""
    if not (text := expand(setup.config.alerts.heartbeat_url or "", setup.env).strip()):
        return None
    if url := http_url(text):
        return url
    raise UsageError(f"{_KEY} is no http:// or https:// URL", remedy="Correct its variables.")


class Heartbeat:
    """Beats only on a fresh word that all is well, so that a watcher that hangs silences it."""

    def __init__(
        self, runtime: Runtime, seen_by_others: Callable[[], Awaitable[Collection[str]]]
    ) -> None:
        self.is_well = False
        """Set it after each look. A beat uses it up."""
        self._runtime, self._seen_by_others = runtime, seen_by_others
        self._transport = Transport(runtime)
        self._due_at = runtime.clock.now()
        self._problem: str | None = None

    async def beat(self) -> None:
        now = self._runtime.clock.now()
        if now < self._due_at or (url := heartbeat_url(self._runtime)) is None:
            return
        was_well, self.is_well = self.is_well, False
        # All processes call one URL, so a healthy one would hide the faults of the others.
        if not was_well or await self._seen_by_others():
            return
        self._due_at = now + Pace.of(self._runtime.config.alerts.after_ms).heartbeat
        before, self._problem = self._problem, await self._call(url)
        if self._problem not in (None, before):
            remedy = "Check the URL. pixrelay keeps trying."
            logger.error(f"cannot call {_KEY}: {self._problem}", remedy=remedy)

    async def close(self) -> None:
        await self._transport.close()

    async def _call(self, url: httpx.URL) -> str | None:
        reply = await self._transport.exchange("GET", url, timeout_s=_TIMEOUT_S)
        if not isinstance(reply, NoReply):
            return None if reply.is_success else f"it answered {reply.status}"
        config = self._runtime.config
        urls = [config.alerts.heartbeat_url, config.network.proxy.url]
        return Redactor(self._runtime.env, urls=urls)(reply.message)
