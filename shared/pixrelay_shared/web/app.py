"""What the HTTP apps of both services share: the error body, and what every request must pass."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import structlog
from litestar import Litestar, Request, Response
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, InternalServerException, MethodNotAllowedException
from litestar.openapi import ResponseSpec
from litestar.plugins import PluginProtocol
from litestar.plugins.core import MsgspecDIPlugin
from litestar.types import ControllerRouterHandler
from msgspec import Struct

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.web.origins import is_from_another_site

logger = structlog.get_logger()

MAX_BODY_BYTES = 64 * 1024

AnyRequest = Request[Any, Any, Any]
AnyConnection = ASGIConnection[Any, Any, Any, Any]


class ErrorBody(Struct, frozen=True):
    """The body of every error outside the jobs protocol."""

    error: str
    status: str = "error"


@dataclass(eq=False)
class Refusal(Exception):
    """Ends a request with a status and a message that is safe to show the caller."""

    status: int
    message: str
    headers: Mapping[str, str] | None = None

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


class _App(Litestar):
    """An app for msgspec alone. Litestar would also load both versions of pydantic."""

    # Litestar has no option for this. tests/cli/test_imports.py guards it.
    @staticmethod
    def _get_default_plugins(plugins: list[PluginProtocol]) -> list[PluginProtocol]:
        return [*plugins, MsgspecDIPlugin()]


def new_app(
    endpoints: Sequence[ControllerRouterHandler],
    on_error: Callable[[AnyRequest, Exception], Response[object]] = error_response,
) -> Litestar:
    return _App(
        endpoints,
        guards=[_screen],
        request_max_body_size=MAX_BODY_BYTES,
        # A handler for a status takes precedence over a router's own handler for `Exception`.
        exception_handlers={Exception: on_error, 405: on_error, 413: on_error},
        openapi_config=None,
        logging_config=None,
    )


async def _screen(connection: AnyConnection, _: object) -> None:
    """Refuse OPTIONS and writes from another site, and read the body, before any other guard.

    Litestar would answer OPTIONS past a handler's own guards, and limits only a body that is read.
    """
    request = cast(AnyRequest, connection)
    if request.method == "OPTIONS":
        raise MethodNotAllowedException("OPTIONS is not served")
    if request.method not in ("GET", "HEAD") and is_from_another_site(request.headers):
        raise Refusal(403, "a page of another site sent this request, so nothing was done")
    try:
        await request.body()
    except InternalServerException:  # the caller has gone, which is no failure to log
        raise Refusal(400, "the body was cut short") from None
