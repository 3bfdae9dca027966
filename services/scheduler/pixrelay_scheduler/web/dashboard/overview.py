"""The page of what needs attention, and a page for each backlog."""

from typing import Annotated, get_args

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta, Struct

from pixrelay_scheduler.reports.attention import MOST_COUNTED, Backlog, attention, list_backlog
from pixrelay_scheduler.reports.slots import list_slots, slot_details
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_scheduler.web.params import read_params
from pixrelay_shared.web.app import AnyRequest

PAGE_SIZE = 50
_SHOWN_OF_A_BACKLOG = 3
_LATEST_SLOTS = 6


class BacklogParams(Struct, frozen=True):
    """The query string of a backlog's page."""

    before: Annotated[int, Meta(ge=1, le=2**63 - 1)] | None = None


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/")
    async def overview() -> Page:
        log, config = site.runtime.log, site.runtime.config
        found = await attention(log, site.query, config, limit=_SHOWN_OF_A_BACKLOG)
        ids = [slot.slot_id for slot in await list_slots(site.query, limit=_LATEST_SLOTS)]
        latest = await slot_details(site.query, ids)
        return site.render("overview.html", found=found, latest=latest, counted=MOST_COUNTED)

    return [overview, *(_backlog_page(site, backlog) for backlog in get_args(Backlog))]


def _backlog_page(site: Site, backlog: Backlog) -> HTTPRouteHandler:
    @get(f"/{backlog}")
    async def page(request: AnyRequest) -> Page:
        before = read_params(request, BacklogParams).before
        rows = await list_backlog(site.query, backlog, PAGE_SIZE + 1, before)
        rows, has_older = rows[:PAGE_SIZE], len(rows) > PAGE_SIZE
        return site.render(
            "backlog.html", backlog=backlog, rows=rows, has_newer=bool(before), has_older=has_older
        )

    return page
