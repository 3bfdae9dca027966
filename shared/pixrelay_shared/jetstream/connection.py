"""Connects to NATS, and turns its failures into errors with a remedy."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import UTC, datetime

import nats.errors
import structlog

from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.client import RECONNECT_WAIT_S, PersistentClient
from pixrelay_shared.jetstream.client import EventTooLarge as EventTooLarge

logger = structlog.get_logger()

_CONNECT_TIMEOUT_S = 5
# Two pings may go unanswered, so a silent connection is replaced after 8 to 12 s.
_PING_S = 4
# The server's limit, the account's, a stream's, and the disk's.
_NO_ROOM = ("insufficient", "resource limits exceeded", "maximum bytes", "no space left")


class StoreFull(LogUnavailable):
    """NATS refused a message for want of room."""


class _Reporter:
    """Logs what happens to a connection, and each cause once for each outage."""

    def __init__(self, client: PersistentClient, name: str) -> None:
        self._client = client
        self._name = name
        self._reported: set[str] = set()
        self.last_error: Exception | None = None
        self.has_connected = False

    async def failed(self, error: Exception) -> None:
        self.last_error, cause = error, _describe(error).removeprefix("nats: ").strip("'")
        # What follows a colon or a quote can be a subject, and so differ each time.
        kind = cause.lower().partition(":")[0].partition('"')[0]
        is_refusal = kind == "authorization violation"
        self._client.refusals += is_refusal
        if not self.has_connected or self._client.is_closed or kind in self._reported:
            return
        self._reported.add(kind)
        remedy = "Check the server, and what it allows this user. pixrelay keeps trying."
        if is_refusal:
            remedy = "If the credentials have changed, correct PIXRELAY_NATS_URL and restart."
        logger.warning(f"NATS failed: {cause}", remedy=remedy, connection=self._name)

    async def disconnected(self) -> None:
        if not self._client.is_closed:
            logger.warning("lost the connection to NATS; reconnecting", connection=self._name)

    async def reconnected(self) -> None:
        self._reported.clear()
        self._client.refusals, self._client.reconnected_at = 0, datetime.now(UTC)
        logger.info("reconnected to NATS", connection=self._name)


@asynccontextmanager
async def connect(url: str, *, name: str = "pixrelay") -> AsyncIterator[PersistentClient]:
    """Connect, or fail within seconds. Once connected, the client reconnects for ever."""
    client = PersistentClient()
    reporter = _Reporter(client, name)
    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            with cancellable():
                await client.connect(
                    [part.strip() for part in url.split(",")],
                    name=name,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=RECONNECT_WAIT_S,
                    ping_interval=_PING_S,
                    max_outstanding_pings=2,
                    error_cb=reporter.failed,
                    disconnected_cb=reporter.disconnected,
                    reconnected_cb=reporter.reconnected,
                )
    except (nats.errors.Error, OSError, ValueError) as error:
        cause = reporter.last_error or error
        raise LogUnavailable(
            f"cannot connect to NATS at {without_credentials(url)}: {_describe(cause)}",
            remedy="Start the server, correct PIXRELAY_NATS_URL, or unset it to embed one.",
        ) from error
    reporter.has_connected, client.refusals = True, 0
    try:
        yield client
    finally:
        await client.close()


@contextmanager
def nats_errors(doing: str) -> Iterator[None]:
    """Turn NATS's failures in the block into `LogUnavailable` or `StoreFull`."""
    try:
        with cancellable():
            yield
    except (nats.errors.Error, TimeoutError) as error:
        if any(words in _describe(error) for words in _NO_ROOM):
            raise StoreFull(
                f"NATS's storage is full, found while {doing}: {_describe(error)}",
                remedy="Free disk space or raise max_file_store, then restart NATS. "
                "Unfinished work resumes by itself.",
            ) from error
        raise LogUnavailable(
            f"NATS failed while {doing}: {_describe(error)}",
            remedy="Check that the server runs with JetStream enabled and has free disk space. "
            "If its disk was full, restart it. Unfinished work then resumes by itself.",
        ) from error


def _describe(error: Exception) -> str:
    return str(getattr(error, "description", None) or error) or "no answer"
