"""The pages of schedules: their list, and what a backfill would open."""

from datetime import timedelta

from litestar import get
from msgspec import Struct, field

from pixrelay_scheduler.admin.backfill import parse_range, plan_backfill
from pixrelay_scheduler.reports.schedules import list_schedules
from pixrelay_scheduler.web.dashboard.fields import Text, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.web.app import AnyRequest

_USUAL_RANGE = timedelta(days=6)


@get("/schedules")
async def schedules(site: CurrentSite) -> Page:
    rows = await list_schedules(site.runtime.log, site.query, site.runtime.config, site.now())
    return site.render("schedules.html", rows=rows)


class BackfillParams(Struct, frozen=True, kw_only=True):
    """The query string of a backfill's page. With no range it shows the last week."""

    id: Text
    start: Text | None = field(name="from", default=None)
    end: Text | None = field(name="to", default=None)


@get("/backfill")
async def backfill(site: CurrentSite, request: AnyRequest) -> Page:
    params = read_query(request, BackfillParams)
    schedule, now = site.schedule(params.id), site.now(params.id)
    start, end = params.start or str(now.date() - _USUAL_RANGE), params.end or str(now.date())
    planned = await plan_backfill(
        site.runtime.log, site.runtime.config, now, schedule, *parse_range(schedule, start, end)
    )
    return site.render("backfill.html", schedule=schedule.id, planned=planned, start=start, end=end)
