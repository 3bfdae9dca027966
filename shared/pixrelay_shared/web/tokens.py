"""Checks tokens in constant time. An unset token refuses everyone."""

from base64 import b64decode
from collections.abc import Mapping
from hmac import compare_digest
from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import Refusal

ADMIN_TOKEN = "PIXRELAY_ADMIN_TOKEN"
CHALLENGE = {"WWW-Authenticate": 'Basic realm="pixrelay", charset="UTF-8"'}

AnyConnection = ASGIConnection[Any, Any, Any, Any]


def require_token(
    headers: Mapping[str, str], expected: str | None, *, setting: str, basic: bool = False
) -> None:
    """With `basic`, the token may also come as the password of any user, as browsers send it."""
    expected = (expected or "").strip()
    if not expected:
        raise Refusal(503, f"this route is off until {setting} is set")
    if not compare_digest(_given(headers, basic), expected.encode(errors="surrogateescape")):
        message = f"send the token from {setting} as Authorization: Bearer <token>"
        raise Refusal(401, message, CHALLENGE if basic else None)


def require_admin_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    require_token(headers, runtime.env.get(ADMIN_TOKEN), setting=ADMIN_TOKEN, basic=True)


def admin_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        require_admin_token(connection.headers, runtime)

    return guard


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
