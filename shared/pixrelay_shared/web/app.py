"""What the HTTP apps of both services share: the error body, the body limit and the probes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import structlog
from litestar import Litestar, Request, Response, Router, get
from litestar.datastructures import Headers
from litestar.exceptions import HTTPException
from litestar.handlers import HTTPRouteHandler
from litestar.types import (
    ASGIApp,
    ControllerRouterHandler,
    Guard,
    HTTPRequestEvent,
    Receive,
    ReceiveMessage,
    Scope,
    Send,
)
from msgspec import Struct

from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

MAX_BODY_BYTES = 64 * 1024
_LINGER_S = 1
_LINGER_BYTES = 2 * 2**20
_READY_TIMEOUT_S = 2
METRICS_TYPE = "text/plain; version=0.0.4"

AnyRequest = Request[Any, Any, Any]
Check = Callable[[], Awaitable[object]]
"""Raises a `PixrelayError` while the service cannot do its work."""


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """The checks of liveness and readiness, and metrics behind a guard."""

    faults: Callable[[], list[str]]
    """What the process has failed to mend by itself, in words that anyone may read."""
    check: Check
    scrape: Callable[[], Awaitable[bytes]]
    guard: Guard


ReadyCheck = Check | Monitor


class NotConsuming(PixrelayError):
    def __init__(self, stalled: Mapping[str, str]) -> None:
        super().__init__(f"these consumers have stopped: {', '.join(stalled)}")
        self.stalled = dict(stalled)


class ErrorBody(Struct, frozen=True):
    error: str
    status: str = "error"


class Readiness(Struct, frozen=True, omit_defaults=True):
    status: Literal["ready", "not_ready"]
    stalled: dict[str, str] = {}
    """Why each consumer has stopped. The names hold nothing from the config."""


class Refusal(Exception):
    """Ends a request with a status and a message that is safe to show the caller."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.headers = headers

    def response(self) -> Response[object]:
        return Response(ErrorBody(self.message), status_code=self.status, headers=self.headers)


def explain(request: AnyRequest, error: Exception) -> Response[object]:
    match error:
        case Refusal():
            return error.response()
        case HTTPException() if error.status_code < 500:
            return Refusal(error.status_code, error.detail, error.headers).response()
        case PixrelayError():
            logger.error(error.problem, remedy=error.remedy, path=request.scope["path"])
        case _:
            logger.error("a request failed", path=request.scope["path"], exc_info=error)
    return Refusal(500, "the request failed; it is safe to repeat").response()


def new_app(
    routes: Sequence[ControllerRouterHandler],
    on_error: Callable[[AnyRequest, Exception], Response[object]] = explain,
) -> Litestar:
    app = Litestar(
        routes, exception_handlers={Exception: on_error}, openapi_config=None, logging_config=None
    )
    # Outside the router, since Litestar's own limit covers only handlers that read their body.
    app.asgi_handler = _screened(app.asgi_handler)
    return app


def faults_of(probe: ReadyCheck) -> list[str]:
    """Return the reasons for which `/health` must fail."""
    return probe.faults() if isinstance(probe, Monitor) else []


def ready_route(probe: ReadyCheck) -> Router:
    """`/ready`, and for a `Monitor` also `/metrics`."""
    if isinstance(probe, Monitor):
        return Router("/", route_handlers=[_ready(probe.check), _metrics(probe)])
    return Router("/", route_handlers=[_ready(probe)])


def _metrics(monitor: Monitor) -> HTTPRouteHandler:
    @get("/metrics", guards=[monitor.guard])
    async def metrics() -> Response[bytes]:
        return Response(await monitor.scrape(), media_type=METRICS_TYPE)

    return metrics


def _ready(check: Check) -> HTTPRouteHandler:
    @get("/ready")
    async def ready() -> Response[Readiness]:
        try:
            async with asyncio.timeout(_READY_TIMEOUT_S):
                await check()
        except NotConsuming as error:
            return Response(Readiness("not_ready", error.stalled), status_code=503)
        except (PixrelayError, TimeoutError):
            return Response(Readiness("not_ready"), status_code=503)  # no token, so no details
        return Response(Readiness("ready"))

    return ready


def _screened(app: ASGIApp) -> ASGIApp:
    async def screen(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "OPTIONS":  # Litestar would answer it, past some guards
            return await _refuse(405, "OPTIONS is not served", _Body(receive), send)
        body, headers = _Body(receive), Headers.from_scope(scope)
        length = headers.get("content-length", "")
        is_counted = length.isdecimal() and "transfer-encoding" not in headers
        is_too_long = is_counted and int(length) > MAX_BODY_BYTES
        if is_too_long or await body.read_ahead(MAX_BODY_BYTES) > MAX_BODY_BYTES:
            return await _refuse(413, f"a body may hold {MAX_BODY_BYTES} bytes", body, send)
        if not body.has_ended:  # the caller has gone, which a handler would log as its own failure
            return None
        return await app(scope, body.receive, send)

    return screen


class _Body:
    """A request's body, part of which may have been read ahead."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._ahead = bytearray()
        self.has_ended = False
        self._is_held = False

    async def read_ahead(self, limit: int) -> int:
        """Reads to the end or just past `limit`, and returns the size so far."""
        while not self.has_ended and len(self._ahead) <= limit:
            message = await self._receive()
            if message["type"] != "http.request":  # the caller has gone; half a body is none
                break
            self._ahead += message.get("body", b"")
            self.has_ended = self._is_held = not message.get("more_body")
        return len(self._ahead)

    async def receive(self) -> ReceiveMessage:
        if not self._is_held:
            return await self._receive()
        self._is_held = False
        return HTTPRequestEvent(type="http.request", body=bytes(self._ahead), more_body=False)


async def _refuse(status: int, message: str, body: _Body, send: Send) -> None:
    content = msgspec.json.encode(ErrorBody(message))
    headers = [
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % len(content)),
        (b"connection", b"close"),
    ]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": content, "more_body": True})
    # Closing on unread bytes resets the connection, and a client that is still sending would lose
    # the answer. So a little more is taken first.
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_S):
            await body.read_ahead(_LINGER_BYTES)
    await send({"type": "http.response.body", "body": b"", "more_body": False})
