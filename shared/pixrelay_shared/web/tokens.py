"""Checks tokens in constant time. An unset token refuses everyone."""

from base64 import b64decode
from collections.abc import Callable, Mapping
from hmac import compare_digest

from litestar.types import Guard

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyConnection, Refusal

ADMIN_TOKEN = "PIXRELAY_ADMIN_TOKEN"
# In the OpenAPI document, either of these schemes carries the admin token.
ADMIN_SECURITY: list[dict[str, list[str]]] = [{"adminToken": []}, {"adminPassword": []}]
CHALLENGE = {"WWW-Authenticate": 'Basic realm="pixrelay", charset="UTF-8"'}


def require_token(
    headers: Mapping[str, str], expected: str | None, *, setting: str, basic: bool = False
) -> None:
    """Refuse a request without a token. `basic` also takes it as a password, for browsers.

    `expected` has one token on each line, so that an old and a new one can overlap.
    """
    accepted = [token for line in (expected or "").split("\n") if (token := line.strip())]
    if not accepted:
        raise Refusal(503, f"this route is off until {setting} is set")
    given = _given(headers, basic)
    if not any(compare_digest(given, each.encode(errors="surrogateescape")) for each in accepted):
        message = f"send the token from {setting} as Authorization: Bearer <token>"
        raise Refusal(401, message, CHALLENGE if basic else None)


def require_admin_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    runtime.reread_secrets()
    require_token(headers, runtime.env.get(ADMIN_TOKEN), setting=ADMIN_TOKEN, basic=True)


def guard(require: Callable[[Mapping[str, str], Runtime], None], runtime: Runtime) -> Guard:
    async def check(connection: AnyConnection, _: object) -> None:
        require(connection.headers, runtime)

    return check


def admin_guard(runtime: Runtime) -> Guard:
    return guard(require_admin_token, runtime)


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
