"""The page of the reviewers' acceptance."""

from datetime import timedelta

from litestar import get
from litestar.handlers import HTTPRouteHandler

from pixrelay_scheduler.reports.acceptance import DEFAULT_DAYS, Counts, Scope, summarise
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.web.bodies import AnyRequest, BadBody
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_shared.errors import UsageError

_LISTED = 20


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/acceptance")
    async def acceptance(request: AnyRequest) -> Page:
        config, scope = site.runtime.config, _scope(site, request)
        counts = await site.read("acceptance", Counts, **scope.parameters(config))
        return site.render(
            "acceptance.html",
            stats=summarise(counts, scope, config, limit=_LISTED),
            since=request.query_params.get("since"),
            is_following=bool(config.delivery.followed),
        )

    return [acceptance]


def _scope(site: Site, request: AnyRequest) -> Scope:
    since, target, route = (request.query_params.get(k) for k in ("since", "target", "route"))
    if "\0" in f"{target}{route}":
        raise BadBody("a target or route cannot hold a NUL")
    try:
        start = parse_moment(since, name="since", zone=site.zone_of())
    except UsageError as error:
        raise BadBody(error.problem) from None
    usual = site.now() - timedelta(days=DEFAULT_DAYS)
    return Scope(since=start or usual, target=target or None, route=route or None)
