"""Bearer tokens. Each guards its own routes, and an unset one refuses everyone."""

from collections.abc import Mapping
from hmac import compare_digest

from pixrelay_scheduler.api.replies import Refusal


def require_token(headers: Mapping[str, str], expected: str | None, *, setting: str) -> None:
    expected = (expected or "").strip()
    if not expected:
        raise Refusal(503, f"this route is off until {setting} is set")
    scheme, _, given = headers.get("authorization", "").strip().partition(" ")
    # Header values arrive decoded as Latin-1, which gives their bytes back unchanged.
    is_right = compare_digest(given.strip().encode("latin-1"), expected.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise Refusal(401, f"send the token from {setting} as Authorization: Bearer <token>")
