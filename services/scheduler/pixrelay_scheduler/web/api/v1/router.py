"""Puts the handlers under `/api/v1`, behind the read token and the admin token."""

from litestar import Router
from litestar.di import Provide

from pixrelay_scheduler.web.api.v1 import (
    backtest,
    blocks,
    deliveries,
    errors,
    events,
    pixiv_requests,
    schedules,
    slots,
    taste,
    works,
)
from pixrelay_scheduler.web.api.v1.context import Sources
from pixrelay_scheduler.web.api.v1.inputs import read_input, refuse_stray_input
from pixrelay_scheduler.web.api.v1.problems import ROOT
from pixrelay_scheduler.web.context import Admin
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.tokens import ADMIN_SECURITY, admin_guard

_RESOURCES = (
    *(slots, works, deliveries, schedules, errors, events),
    *(blocks, taste, backtest, pixiv_requests),
)


def v1_endpoints(runtime: Runtime, admin: Admin) -> Router:
    async def sources() -> Sources:
        return Sources(
            runtime, admin.query_in_time, admin.history, admin.backtests, admin.first_reading
        )

    return Router(
        ROOT,
        route_handlers=[handler for each in _RESOURCES for handler in each.HANDLERS],
        guards=[admin_guard(runtime)],
        security=ADMIN_SECURITY,
        before_request=refuse_stray_input,
        dependencies={"api": Provide(sources), "given": Provide(read_input)},
    )
