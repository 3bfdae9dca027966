"""Checks tokens in constant time. An unset token refuses everyone."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from hmac import compare_digest

from litestar.types import Guard

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyConnection, Refusal

ADMIN_TOKEN = "PIXRELAY_ADMIN_TOKEN"
READ_TOKEN = "PIXRELAY_READ_TOKEN"
# In the OpenAPI document, either of these schemes carries the admin token.
ADMIN_SECURITY: list[dict[str, list[str]]] = [{"adminToken": []}, {"adminPassword": []}]
READ_SECURITY: list[dict[str, list[str]]] = [{"readToken": []}, {"readPassword": []}]
CHALLENGE = {"WWW-Authenticate": 'Basic realm="pixrelay", charset="UTF-8"'}


def require_token(
    headers: Mapping[str, str], expected: str | None, *, setting: str, basic: bool = False
) -> None:
    """Refuse a request without a token. `basic` also takes it as a password, for browsers.

    `expected` has one token on each line, so that an old and a new one can overlap.
    """
    if not tokens_in(expected):
        raise Refusal(503, f"this route is off until {setting} is set")
    if not _is_among(_given(headers, basic), expected):
        message = f"send the token from {setting} as Authorization: Bearer <token>"
        raise Refusal(401, message, CHALLENGE if basic else None)


def tokens_in(value: str | None) -> list[str]:
    return [token for line in (value or "").split("\n") if (token := line.strip())]


def require_admin_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    runtime.reread_secrets()
    admin, given = runtime.env.get(ADMIN_TOKEN), _given(headers, basic=True)
    if _is_among(given, runtime.env.get(READ_TOKEN)) and not _is_among(given, admin):
        raise Refusal(403, f"the read token changes nothing; send the token from {ADMIN_TOKEN}")
    require_token(headers, admin, setting=ADMIN_TOKEN, basic=True)


def require_read_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    """Refuse a request that has neither the read token nor the admin token."""
    runtime.reread_secrets()
    either = "\n".join(runtime.env.get(name, "") for name in (READ_TOKEN, ADMIN_TOKEN))
    require_token(headers, either, setting=f"{READ_TOKEN} or {ADMIN_TOKEN}", basic=True)


def guard(require: Callable[[Mapping[str, str], Runtime], None], runtime: Runtime) -> Guard:
    async def check(connection: AnyConnection, _: object) -> None:
        require(connection.headers, runtime)

    return check


def admin_guard(runtime: Runtime) -> Guard:
    """Guard an operator's routes. The read token opens a GET, and the admin token anything.

    The method decides, so that a new write is closed to readers with no code of its own.
    """

    async def check(connection: AnyConnection, _: object) -> None:
        is_read = connection.scope.get("method") in ("GET", "HEAD")
        (require_read_token if is_read else require_admin_token)(connection.headers, runtime)

    return check


def _is_among(given: bytes, tokens: str | None) -> bool:
    accepted = (each.encode(errors="surrogateescape") for each in tokens_in(tokens))
    return any(compare_digest(given, each) for each in accepted)


def _given(headers: Mapping[str, str], basic: bool) -> bytes:
    scheme, _, text = headers.get("authorization", "").strip().partition(" ")
    # Header values arrive decoded as Latin-1, which gives their bytes back unchanged.
    given = text.encode("latin-1").strip()
    if basic and scheme.lower() == "basic":
        try:
            return b64decode(given, validate=True).partition(b":")[2].strip()
        except ValueError:
            return b""
    return given if scheme.lower() == "bearer" else b""
