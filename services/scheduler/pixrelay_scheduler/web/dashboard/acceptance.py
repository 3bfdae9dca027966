"""The page of the reviewers' acceptance."""

from litestar import get
from litestar.handlers import HTTPRouteHandler

from pixrelay_scheduler.reports.acceptance import Scope, default_since, read_acceptance
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_scheduler.web.params import BadRequest
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import AnyRequest

_LISTED = 20


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/acceptance")
    async def acceptance(request: AnyRequest) -> Page:
        config = site.runtime.config
        return site.render(
            "acceptance.html",
            stats=await read_acceptance(site.query, config, _scope(site, request), limit=_LISTED),
            since=request.query_params.get("since"),
            is_following=bool(config.delivery.followed),
        )

    return [acceptance]


def _scope(site: Site, request: AnyRequest) -> Scope:
    since, target, route = (request.query_params.get(k) for k in ("since", "target", "route"))
    if "\0" in f"{target}{route}":
        raise BadRequest("a target or route cannot hold a NUL")
    try:
        start = parse_moment(since, name="since", zone=site.zone_of())
    except UsageError as error:
        raise BadRequest(error.problem) from None
    return Scope(start or default_since(site.now()), target or None, route or None)
