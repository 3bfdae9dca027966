"""Adapts nats-py's client, so that it never gives a connection up for good.

nats-py has no options for these changes, so they use its private names. Each one names the test
that guards it, in tests/shared/jetstream/test_connection.py.
"""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import nats.errors
from nats.aio.client import Client
from nats.protocol.parser import PERMISSIONS_ERR

from pixrelay_shared.errors import UsageError

RECONNECT_WAIT_S = 1
CONTENT_TYPE = "application/cloudevents+json"
_IS_AN_EVENT = f"Content-Type: {CONTENT_TYPE}".encode()
_HEADER_BYTES = 1024
_CLOSE_TIMEOUT_S = 2
_BULK_BYTES = 64 * 1024


class EventTooLarge(UsageError):
    """A message exceeds the server's `max_payload`, so a retry cannot succeed."""


class PersistentClient(Client):
    """A NATS client that survives server errors, silent connections and slow links."""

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
                await asyncio.sleep(RECONNECT_WAIT_S)

    # test_a_silent_connection_does_not_hold_up_the_exit
    def _abort(self) -> None:
        """Drop the socket. An orderly close waits for ever on bytes that nobody takes."""
        writer = getattr(self._transport, "_io_writer", None)
        if isinstance(writer, asyncio.StreamWriter):
            with suppress(AttributeError):  # asyncio's answer for one that has closed already
                writer.transport.abort()
