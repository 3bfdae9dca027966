"""Puts the pages together."""

from litestar import Router

from pixrelay_scheduler.dashboard import acceptance, days, overview, slot, supply
from pixrelay_scheduler.dashboard.site import ROOT, Site
from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.supply.outlook import SupplyHindsight
from pixrelay_shared.auth import admin_guard
from pixrelay_shared.runtime import Runtime

_NAV = {"Overview": "", "Calendar": "calendar", "Supply": "supply", "Acceptance": "acceptance"}


def dashboard_routes(runtime: Runtime, query: Query, hindsight: SupplyHindsight) -> Router:
    site = Site(runtime, query, _NAV)
    handlers = [*overview.pages(site), *days.pages(site), *slot.pages(site)]
    handlers += [*supply.pages(site, hindsight), *acceptance.pages(site)]
    return Router(
        ROOT,
        route_handlers=handlers,
        guards=[admin_guard(runtime)],
        # Litestar deep-copies a router, and with a bound method it would copy the whole site.
        exception_handlers={Exception: lambda request, error: site.explain(request, error)},
    )
