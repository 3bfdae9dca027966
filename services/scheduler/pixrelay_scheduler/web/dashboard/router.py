"""Lists the console's pages. Each parses its query string, reads reports and renders a template."""

from litestar import Router
from litestar.di import Provide

from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard import (
    backtest,
    curation,
    overview,
    pixiv_requests,
    schedules,
    slots,
    taste,
    works,
)
from pixrelay_scheduler.web.dashboard.buttons import buttons
from pixrelay_scheduler.web.dashboard.rendering import ROOT, compile_shared_templates
from pixrelay_scheduler.web.dashboard.site import Site
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest
from pixrelay_shared.web.tokens import ADMIN_TOKEN, READ_TOKEN, admin_guard


def dashboard_pages(runtime: Runtime, admin: Admin) -> Router:
    async def site_for(request: AnyRequest) -> Site:
        return Site(runtime, admin, request)

    if any(map(runtime.env.get, (ADMIN_TOKEN, READ_TOKEN))):
        compile_shared_templates()
    pages = [
        *(overview.overview, *overview.backlog_pages()),
        *(works.gallery, works.work, works.thumbnail, works.blocks),
        *(slots.calendar, slots.day, slots.slot),
        *(schedules.schedules, schedules.backfill),
        *(curation.supply, curation.acceptance, taste.taste, backtest.backtest),
        pixiv_requests.requests,
    ]
    return Router(
        ROOT,
        route_handlers=[*pages, *buttons()],
        guards=[admin_guard(runtime)],
        dependencies={"site": Provide(site_for)},
    )
