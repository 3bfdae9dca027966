"""Puts the pages together."""

from litestar import Router

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.forecast_inputs import SupplyHistory
from pixrelay_scheduler.web.dashboard import acceptance, calendar, overview, slot, supply_chart
from pixrelay_scheduler.web.dashboard.site import ROOT, Site
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.tokens import admin_guard


def dashboard_pages(runtime: Runtime, query: Query, history: SupplyHistory) -> Router:
    site = Site(runtime, query)
    handlers = [*overview.pages(site), *calendar.pages(site), *slot.pages(site)]
    handlers += [*supply_chart.pages(site, history), *acceptance.pages(site)]
    return Router(
        ROOT,
        route_handlers=handlers,
        guards=[admin_guard(runtime)],
        # Litestar deep-copies a router, and with a bound method it would copy the whole site.
        exception_handlers={Exception: lambda request, error: site.render_error(request, error)},
    )
