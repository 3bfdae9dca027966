"""Puts the pages together. A new page needs its module in `_PAGES`, and perhaps a `_NAV` entry."""

from litestar import Router

from pixrelay_scheduler.dashboard import days, overview, slot
from pixrelay_scheduler.dashboard.site import ROOT, Site
from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.auth import admin_guard
from pixrelay_shared.runtime import Runtime

_PAGES = (overview.pages, days.pages, slot.pages)
_NAV = {"Overview": "", "Calendar": "calendar"}


def dashboard_routes(runtime: Runtime, query: Query) -> Router:
    site = Site(runtime, query, _NAV)
    return Router(
        ROOT,
        route_handlers=[handler for pages in _PAGES for handler in pages(site)],
        guards=[admin_guard(runtime)],
        # Litestar deep-copies a router, and with a bound method it would copy the whole site.
        exception_handlers={Exception: lambda request, error: site.explain(request, error)},
    )
