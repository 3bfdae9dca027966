"""Keeps a connection to NATS for ever, and turns its failures into errors with a remedy."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import nats.errors
import structlog
from nats.aio.client import Client
from nats.protocol.parser import PERMISSIONS_ERR

from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import LogUnavailable

logger = structlog.get_logger()

CONTENT_TYPE = "application/cloudevents+json"
_IS_AN_EVENT = f"Content-Type: {CONTENT_TYPE}".encode()
_HEADER_BYTES = 1024
_BULK_BYTES = 64 * 1024
_CONNECT_TIMEOUT_S = 5
_CLOSE_TIMEOUT_S = 2
_RECONNECT_WAIT_S = 1
# Two pings may go unanswered, so a silent connection is replaced after 8 to 12 s.
_PING_S = 4
# The server's limit, the account's, a stream's, and the disk's.
_NO_ROOM = ("insufficient", "resource limits exceeded", "maximum bytes", "no space left")


class StoreFull(LogUnavailable):
    """NATS refused a message for want of room."""


class EventTooLarge(UsageError):
    """A message exceeds the server's `max_payload`, so a retry cannot succeed."""


class PersistentClient(Client):
    """A NATS client that survives server errors, silent connections and slow links.

    nats-py has no options for this, so the client uses its private names. Each such method names
    the test that guards it, in tests/shared/jetstream/test_connection.py.
    """

    refusals = 0
    """How many times the server has refused the credentials since it last accepted them."""
    reconnected_at = datetime.min.replace(tzinfo=UTC)
    _received_by_last_ping = 0

    async def publish(self, subject: str, payload: bytes = b"", *args: Any, **options: Any) -> None:
        """Refuse a message that, with its headers, would make the server close the connection."""
        if len(payload) + _HEADER_BYTES > self.max_payload:
            raise EventTooLarge(
                f"a message of {len(payload):,} bytes is too large for NATS, "
                f"whose max_payload is {self.max_payload:,}",
                remedy="Run fewer targets at once, shorten their fields, or raise max_payload.",
            )
        await super().publish(subject, payload, *args, **options)

    async def close(self) -> None:
        """Close the connection, and drop what a silent server does not take in time."""
        deadline = asyncio.get_running_loop().call_later(_CLOSE_TIMEOUT_S, self._abort)
        try:
            with suppress(nats.errors.Error, OSError):
                await super().close()
        finally:
            deadline.cancel()
            self._abort()

    # test_the_headers_of_an_event_are_not_parsed
    async def _process_headers(self, headers: bytes | None) -> dict[str, str] | None:
        """Skip an event's headers, which repeat its body and cost a third of a replay's time."""
        if headers and _IS_AN_EVENT in headers:
            return None
        return await super()._process_headers(headers)

    # test_a_service_outlives_refused_credentials
    async def _process_err(self, err_msg: str) -> None:
        """Reconnect after the server's -ERR, where nats-py would close the client."""
        error = nats.errors.Error("nats: " + err_msg.strip("'"))
        await self._error_cb(error)
        if PERMISSIONS_ERR not in err_msg:  # which leaves the connection open
            await self._process_op_err(error)

    # test_a_slow_download_is_not_taken_for_silence
    async def _send_ping(self, future: asyncio.Future[Any] | None = None) -> None:
        """Excuse missed pongs while bulk data arrives, as they queue behind it on a slow link."""
        before, self._received_by_last_ping = self._received_by_last_ping, self.stats["in_bytes"]
        if self._received_by_last_ping - before >= _BULK_BYTES:
            self._pings_outstanding = min(self._pings_outstanding, 1)
        await super()._send_ping(future)

    # test_reconnecting_goes_on_after_an_unexpected_error
    async def _attempt_reconnect(self) -> None:
        """Reconnect, and start over after an error that nats-py does not expect."""
        while not self.is_closed:
            self._abort()
            try:
                await super()._attempt_reconnect()
                return
            except Exception as error:
                await self._error_cb(error)
                await asyncio.sleep(_RECONNECT_WAIT_S)

    # test_a_silent_connection_does_not_hold_up_the_exit
    def _abort(self) -> None:
        """Drop the socket. An orderly close waits for ever on bytes that nobody takes."""
        writer = getattr(self._transport, "_io_writer", None)
        if isinstance(writer, asyncio.StreamWriter):
            with suppress(AttributeError):  # asyncio's answer for one that has closed already
                writer.transport.abort()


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
                    reconnect_time_wait=_RECONNECT_WAIT_S,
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
