"""The scheduler's tokens. Each guards its own routes."""

from collections.abc import Mapping

from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import Refusal
from pixrelay_shared.web.tokens import CHALLENGE, AnyConnection, require_admin_token, require_token


def require_clock_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    token = runtime.config.scheduler_runtime.trigger.token
    require_token(headers, token, setting="SCHEDULER_TRIGGER_TOKEN")


def _require_manual_token(headers: Mapping[str, str], runtime: Runtime) -> None:
    setting = "PIXIVFLOW_REFETCH_TOKEN"
    require_token(headers, runtime.env.get(setting), setting=setting)


def clock_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        require_clock_token(connection.headers, runtime)

    return guard


def manual_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        _require_manual_token(connection.headers, runtime)

    return guard


def any_token_guard(runtime: Runtime) -> Guard:
    async def guard(connection: AnyConnection, _: BaseRouteHandler) -> None:
        statuses = set()
        for require in (require_clock_token, _require_manual_token, require_admin_token):
            try:
                return require(connection.headers, runtime)
            except Refusal as refusal:
                statuses.add(refusal.status)
        if statuses == {503}:
            raise Refusal(503, "this route is off until one of the three tokens is set")
        raise Refusal(401, "send any of the tokens as Authorization: Bearer <token>", CHALLENGE)

    return guard
