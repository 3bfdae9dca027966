"""Names the caller of each POST, for the events that its request appends."""

from base64 import b64decode
from collections.abc import Callable
from contextlib import nullcontext, suppress

from litestar.types import ASGIApp, Receive, Scope, Send

from pixrelay_scheduler.web.api.auth import MANUAL_SECURITY, TRIGGER_SECURITY
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import Actor, acting
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest
from pixrelay_shared.web.tokens import ADMIN_TOKEN, READ_TOKEN, tokens_in

ACTOR_HEADER = "X-Pixrelay-Actor"
REASON_HEADER = "X-Pixrelay-Reason"


def record_actors(runtime: Runtime) -> Callable[[ASGIApp], ASGIApp]:
    """Return a middleware, so that a new endpoint records its caller with no code of its own."""

    def wrap(app: ASGIApp) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            is_action = scope.get("method") == "POST"
            with acting(_caller(AnyRequest(scope), runtime)) if is_action else nullcontext():
                await app(scope, receive, send)

        return serve

    return wrap


def _caller(request: AnyRequest, runtime: Runtime) -> Actor:
    address = request.client.host if request.client else "unknown"
    name = _header(request, ACTOR_HEADER) or _basic_user(request, runtime) or address
    try:
        return Actor.checked(name, _token_of(request), _header(request, REASON_HEADER))
    except UsageError as error:
        raise BadRequest(error.problem) from None


def _token_of(request: AnyRequest) -> str:
    """Name the token without which the endpoint does nothing."""
    security = request.route_handler.resolve_security()
    if security == TRIGGER_SECURITY:
        return "trigger token"
    return "manual token" if security == MANUAL_SECURITY else "admin token"


def _header(request: AnyRequest, name: str) -> str:
    return _text(request.headers.get(name, "").encode("latin-1"))


def _basic_user(request: AnyRequest, runtime: Runtime) -> str:
    scheme, _, credentials = request.headers.get("authorization", "").strip().partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            user, _, password = b64decode(credentials).partition(b":")
            # Any user name is accepted, so people paste a token into both fields.
            tokens = [_text(password)]
            for variable in (ADMIN_TOKEN, READ_TOKEN):
                tokens += tokens_in(runtime.env.get(variable))
            return "" if any(token in _text(user) for token in tokens) else _text(user)
    return ""


def _text(sent: bytes) -> str:
    """Decode UTF-8, as curl sends it, or else Latin-1, as Python's and browsers' clients do."""
    try:
        return sent.decode().strip()
    except UnicodeDecodeError:
        return sent.decode("latin-1").strip()
