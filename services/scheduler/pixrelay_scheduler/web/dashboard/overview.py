"""The pages of what needs attention: the overview, and each backlog in full."""

from typing import get_args

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct

from pixrelay_scheduler.reports.attention import MOST_COUNTED, Backlog, attention, list_backlog
from pixrelay_scheduler.reports.slots import list_slots, slot_details
from pixrelay_scheduler.reports.works import works_of_slots
from pixrelay_scheduler.web.dashboard.fields import Id, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.web.app import AnyRequest

ROWS_PER_PAGE = 50
_SHOWN_OF_A_BACKLOG = 3
_LATEST_SLOTS = 6


@get("/")
async def overview(site: CurrentSite) -> Page:
    found = await attention(site.runtime, site.query, site.history, limit=_SHOWN_OF_A_BACKLOG)
    ids = [slot.slot_id for slot in await list_slots(site.query, limit=_LATEST_SLOTS)]
    latest = await slot_details(site.query, ids)
    sent = await works_of_slots(site.query, site.runtime.config, ids)
    return site.render("overview.html", found=found, latest=latest, sent=sent, counted=MOST_COUNTED)


class BacklogParams(Struct, frozen=True):
    """The query string of a backlog's page."""

    before: Id | None = None


def backlog_pages() -> list[HTTPRouteHandler]:
    return list(map(_backlog_page, get_args(Backlog)))


def _backlog_page(backlog: Backlog) -> HTTPRouteHandler:
    @get(f"/{backlog}")
    async def page(site: CurrentSite, request: AnyRequest) -> Page:
        before = read_query(request, BacklogParams).before
        rows = await list_backlog(site.query, backlog, ROWS_PER_PAGE + 1, before)
        rows, has_older = rows[:ROWS_PER_PAGE], len(rows) > ROWS_PER_PAGE
        return site.render(
            "backlog.html", backlog=backlog, rows=rows, has_newer=bool(before), has_older=has_older
        )

    return page
