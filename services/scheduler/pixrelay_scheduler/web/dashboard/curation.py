"""The pages that help to tune a config: supply and acceptance."""


from litestar import get
from msgspec import Struct

from pixrelay_scheduler.reports.acceptance import Scope, default_since, read_acceptance
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.supply import forecast_supply
from pixrelay_scheduler.web.dashboard.fields import Text, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_scheduler.web.dashboard.supply_chart import chart
from pixrelay_shared.web.app import AnyRequest

_MOST_LISTED = 20


@get("/supply")
async def supply(site: CurrentSite) -> Page:
    config, log, now = site.runtime.config, site.runtime.log, site.runtime.clock.now()
    charts = [chart(each, config) for each in await forecast_supply(log, site.history, config, now)]
    return site.render("supply.html", charts=sorted(charts, key=lambda each: not each.is_low))


class AcceptanceParams(Struct, frozen=True, kw_only=True):
    """The query string of the page of acceptance."""

    since: Text | None = None
    target: Text | None = None
    route: Text | None = None


@get("/acceptance")
async def acceptance(site: CurrentSite, request: AnyRequest) -> Page:
    params, config = read_query(request, AcceptanceParams), site.runtime.config
    start = parse_moment(params.since, name="“since”", zone=site.zone_of())
    scope = Scope(start or default_since(site.now()), params.target, params.route)
    stats = await read_acceptance(site.query, config, scope, limit=_MOST_LISTED)
    return site.render("acceptance.html", stats=stats, since=params.since)
