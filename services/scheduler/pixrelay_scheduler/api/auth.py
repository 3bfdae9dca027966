"""Bearer tokens. Each guards its own routes, and an unset one refuses everyone."""

from collections.abc import Mapping
from hmac import compare_digest
from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from pixrelay_scheduler.api.replies import Refusal
from pixrelay_shared.runtime import Runtime

AnyConnection = ASGIConnection[Any, Any, Any, Any]


def require_token(headers: Mapping[str, str], expected: str | None, *, setting: str) -> None:
    expected = (expected or "").strip()
    if not expected:
        raise Refusal(503, f"this route is off until {setting} is set")
    scheme, _, given = headers.get("authorization", "").strip().partition(" ")
    # Header values arrive decoded as Latin-1, which gives their bytes back unchanged.
    is_right = compare_digest(given.strip().encode("latin-1"), expected.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise Refusal(401, f"send the token from {setting} as Authorization: Bearer <token>")


def require_clock_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    token = runtime.config.scheduler_runtime.trigger.token
    require_token(headers, token, setting="SCHEDULER_TRIGGER_TOKEN")


def clock_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        require_clock_token(connection.headers, runtime)

    return guard


def manual_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        setting = "PIXIVFLOW_REFETCH_TOKEN"
        require_token(connection.headers, runtime.env.get(setting), setting=setting)

    return guard
