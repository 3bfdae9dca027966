"""What the HTTP apps of both services share: the error body, the body limit and the probes."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import structlog
from litestar import Litestar, Request, Response, Router, get
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, InternalServerException, MethodNotAllowedException
from litestar.openapi import ResponseSpec
from litestar.types import ControllerRouterHandler, Guard
from msgspec import Struct

from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

MAX_BODY_BYTES = 64 * 1024
METRICS_TYPE = "text/plain; version=0.0.4"
# In the OpenAPI document, either of these schemes carries the admin token.
ADMIN_SECURITY: list[dict[str, list[str]]] = [{"adminToken": []}, {"adminPassword": []}]
_READY_TIMEOUT_S = 2

AnyRequest = Request[Any, Any, Any]
AnyConnection = ASGIConnection[Any, Any, Any, Any]
Check = Callable[[], Awaitable[object]]


@dataclass(frozen=True, kw_only=True)
class Monitor:
    """The sources of a process's `/health`, `/ready` and `/metrics`."""

    faults: Callable[[], list[str]]
    """Lists what only a restart can mend. Callers without a token see it."""
    check: Check
    """Raises a `PixrelayError` while the service cannot do its work."""
    scrape: Callable[[], Awaitable[bytes]]
    guard: Guard
    """Protects `/metrics`."""


ReadyCheck = Check | Monitor


class NotConsuming(PixrelayError):
    """Some consumers have stopped, so the service is not ready."""

    def __init__(self, stalled: Mapping[str, str]) -> None:
        super().__init__(f"these consumers have stopped: {', '.join(stalled)}")
        self.stalled = dict(stalled)


class ErrorBody(Struct, frozen=True):
    """The body of every error outside the jobs protocol."""

    error: str
    status: str = "error"


class Readiness(Struct, frozen=True, omit_defaults=True):
    """The body of `/ready`."""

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


def answer(meaning: str, body: Any = ErrorBody) -> ResponseSpec:
    """Describe one status of an endpoint for the OpenAPI document."""
    return ResponseSpec(body, description=meaning, generate_examples=False)


def error_response(request: AnyRequest, error: Exception) -> Response[object]:
    """Answer a request that raised. An unexpected error is logged and hidden from the caller."""
    match error:
        case Refusal():
            return error.response()
        case HTTPException(status_code=413):
            return Refusal(413, f"a body may hold {MAX_BODY_BYTES} bytes").response()
        case HTTPException() if error.status_code < 500:
            return Refusal(error.status_code, error.detail, error.headers).response()
        case PixrelayError():
            logger.error(error.problem, remedy=error.remedy, path=request.scope["path"])
        case _:
            logger.error("a request failed", path=request.scope["path"], exc_info=error)
    return Refusal(500, "the request failed; it is safe to repeat").response()


def new_app(
    endpoints: Sequence[ControllerRouterHandler],
    on_error: Callable[[AnyRequest, Exception], Response[object]] = error_response,
) -> Litestar:
    return Litestar(
        endpoints,
        guards=[_screen],
        request_max_body_size=MAX_BODY_BYTES,
        # A handler for a status takes precedence over a router's own handler for `Exception`.
        exception_handlers={Exception: on_error, 405: error_response, 413: error_response},
        openapi_config=None,
        logging_config=None,
    )


async def _screen(connection: AnyConnection, _: object) -> None:
    """Refuse OPTIONS, and read the body, before any other guard runs.

    Litestar would answer OPTIONS past a handler's own guards, and limits only a body that is read.
    """
    request = cast(AnyRequest, connection)
    if request.method == "OPTIONS":
        raise MethodNotAllowedException("OPTIONS is not served")
    try:
        await request.body()
    except InternalServerException:  # the caller has gone, which is no failure to log
        raise Refusal(400, "the body was cut short") from None


def faults_of(probe: ReadyCheck) -> list[str]:
    """Return the reasons for which `/health` must fail."""
    return probe.faults() if isinstance(probe, Monitor) else []


def ready_route(probe: ReadyCheck) -> Router:
    """Serve `/ready`, and for a `Monitor` also `/metrics`."""
    check = probe.check if isinstance(probe, Monitor) else probe
    not_ready = answer("NATS does not answer, or a consumer has stopped.", Readiness)

    @get("/ready", responses={503: not_ready})
    async def ready() -> Response[Readiness]:
        """Check that NATS answers and that every consumer runs."""
        try:
            async with asyncio.timeout(_READY_TIMEOUT_S):
                await check()
        except NotConsuming as error:
            return Response(Readiness("not_ready", error.stalled), status_code=503)
        except (PixrelayError, TimeoutError):
            return Response(Readiness("not_ready"), status_code=503)  # no token, so no details
        return Response(Readiness("ready"))

    if not isinstance(probe, Monitor):
        return Router("/", route_handlers=[ready])

    @get("/metrics", guards=[probe.guard], security=ADMIN_SECURITY, media_type="text/plain")
    async def metrics() -> Response[bytes]:
        """Read the Prometheus metrics, less those of a server that is away."""
        return Response(await probe.scrape(), media_type=METRICS_TYPE)

    return Router("/", route_handlers=[ready, metrics])
