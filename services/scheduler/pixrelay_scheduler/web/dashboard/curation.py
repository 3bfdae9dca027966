"""The pages that help to tune a config: supply and acceptance."""

from litestar import get
from msgspec import Struct, to_builtins

from pixrelay_scheduler.reports.acceptance import Scope, default_since, read_acceptance
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.reports.supply import forecast_supply
from pixrelay_scheduler.web.dashboard.fields import Day, Text, check_year, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_scheduler.web.dashboard.supply_chart import chart
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.web.app import AnyRequest

_MOST_LISTED = 20


@get("/supply")
async def supply(site: CurrentSite) -> Page:
    config, log, now = site.runtime.config, site.runtime.log, site.runtime.clock.now()
    charts = [chart(each, config) for each in await forecast_supply(log, site.history, config, now)]
    return site.render("supply.html", charts=charts)


class AcceptanceParams(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The query string of the page of acceptance. `since` may also be a time ago, as in `30d`."""

    since: Text | None = None
    to: Day | None = None
    target: Text | None = None
    route: Text | None = None

    def __post_init__(self) -> None:
        check_year(self.to)


@get("/acceptance")
async def acceptance(site: CurrentSite, request: AnyRequest) -> Page:
    params, config, zone = (
        read_query(request, AcceptanceParams),
        site.runtime.config,
        site.zone_of(),
    )
    since = parse_moment(params.since, name="“since”", zone=zone) or default_since(site.now())
    check_year(since.date())
    scope = Scope(since, params.target, params.route, until=site.period(None, params.to)[1])
    blocks = await BlockStore(site.runtime.log).load()
    return site.render(
        "acceptance.html",
        stats=await read_acceptance(site.query, config, scope, limit=_MOST_LISTED, blocks=blocks),
        filters=to_builtins(params),
        unknown=unknown_names(config, target=params.target, route=params.route),
    )
