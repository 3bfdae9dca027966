"""Connects to NATS, and turns its failures into errors with a remedy."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import nats.errors
import structlog
from nats.aio.client import Client

from pixrelay_shared.background import cancellable
from pixrelay_shared.errors import UsageError
from pixrelay_shared.log import LogUnavailable
from pixrelay_shared.secrets import without_credentials

logger = structlog.get_logger()

_CONNECT_TIMEOUT_S = 5
RECONNECT_WAIT_S = 1
CONTENT_TYPE = "application/cloudevents+json"
_IS_AN_EVENT = f"Content-Type: {CONTENT_TYPE}".encode()
_HEADER_BYTES = 1024
# The server's limit, the account's, a stream's, and the disk's.
_NO_ROOM = ("insufficient", "resource limits exceeded", "maximum bytes", "no space left")


class StoreFull(LogUnavailable):
    """NATS refused a message for want of room."""


class EventTooLarge(UsageError):
    """No wait will make it fit."""


class _Client(Client):
    async def publish(self, subject: str, payload: bytes = b"", *args: Any, **options: Any) -> None:
        """The server counts the headers too, and answers an excess by closing the connection."""
        if len(payload) + _HEADER_BYTES > self.max_payload:
            raise EventTooLarge(
                f"a message of {len(payload):,} bytes is too large for NATS, "
                f"whose max_payload is {self.max_payload:,}",
                remedy="Run fewer targets at once, shorten their fields, or raise max_payload.",
            )
        await super().publish(subject, payload, *args, **options)

    async def _process_headers(self, headers: bytes | None) -> dict[str, str] | None:
        """An event repeats all that its headers say, and parsing them is a third of a replay."""
        if headers and _IS_AN_EVENT in headers:
            return None
        return await super()._process_headers(headers)


def server_urls(url: str) -> list[str]:
    return [part.strip() for part in url.split(",")]


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Client]:
    """Fails within seconds if the server is away now. Once connected, reconnects for ever."""
    client = _Client()
    errors: list[Exception] = []

    async def remember(error: Exception) -> None:
        errors[:] = [error]

    async def disconnected() -> None:
        if not client.is_closed:
            logger.warning("lost the connection to NATS; reconnecting")

    async def reconnected() -> None:
        logger.info("reconnected to NATS")

    try:
        async with asyncio.timeout(_CONNECT_TIMEOUT_S):
            with cancellable():
                await client.connect(
                    server_urls(url),
                    name="pixrelay",
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=RECONNECT_WAIT_S,
                    error_cb=remember,
                    disconnected_cb=disconnected,
                    reconnected_cb=reconnected,
                )
    except (nats.errors.Error, OSError, ValueError) as error:
        cause = errors[0] if errors else error
        raise LogUnavailable(
            f"cannot connect to NATS at {without_credentials(url)}: {_describe(cause)}",
            remedy="Start the server, correct PIXRELAY_NATS_URL, or unset it to embed one.",
        ) from error
    try:
        yield client
    finally:
        with suppress(nats.errors.Error, OSError):
            await client.close()


@contextmanager
def nats_errors(doing: str) -> Iterator[None]:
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
            "Unfinished work resumes by itself.",
        ) from error


def _describe(error: Exception) -> str:
    return str(getattr(error, "description", None) or error) or "no answer"
