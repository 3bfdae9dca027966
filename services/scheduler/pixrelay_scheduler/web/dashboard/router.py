"""The pages. Each parses its query string, reads reports and renders a template."""

from calendar import Calendar, monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import get_args

from litestar import Router, get
from litestar.di import Provide
from litestar.handlers import HTTPRouteHandler
from msgspec import Struct, field

from pixrelay_scheduler.reports.acceptance import Scope, default_since, read_acceptance
from pixrelay_scheduler.reports.attention import MOST_COUNTED, Backlog, attention, list_backlog
from pixrelay_scheduler.reports.calendar import Days, read_days
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.scans import tally, whole_scans
from pixrelay_scheduler.reports.schedules import list_schedules
from pixrelay_scheduler.reports.slot_history import slot_timeline
from pixrelay_scheduler.reports.slots import list_slots, slot_details
from pixrelay_scheduler.reports.supply import forecast_supply
from pixrelay_scheduler.web.context import Admin
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.buttons import buttons
from pixrelay_scheduler.web.dashboard.fields import Day, Id, Month, PageNumber, Text, read_query
from pixrelay_scheduler.web.dashboard.rendering import ROOT, Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite, Site
from pixrelay_scheduler.web.dashboard.supply_chart import chart
from pixrelay_shared.errors import UsageError
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.web.app import AnyRequest, Refusal
from pixrelay_shared.web.tokens import admin_guard

ROWS_PER_PAGE = 50
SLOTS_PER_PAGE = 100
_SHOWN_OF_A_BACKLOG = 3
_LATEST_SLOTS = 6
_MOST_REVIEWED = 20
_DAY = timedelta(days=1)


def dashboard_pages(runtime: Runtime, admin: Admin) -> Router:
    async def site_for(request: AnyRequest) -> Site:
        return Site(runtime, admin, request)

    pages = [overview, *map(_backlog_page, get_args(Backlog)), calendar, day, slot]
    pages += [schedules, supply, acceptance]
    return Router(
        ROOT,
        route_handlers=[*pages, buttons(runtime)],
        guards=[admin_guard(runtime)],
        dependencies={"site": Provide(site_for)},
    )


@get("/")
async def overview(site: CurrentSite) -> Page:
    found = await attention(site.runtime, site.query, site.history, limit=_SHOWN_OF_A_BACKLOG)
    ids = [slot.slot_id for slot in await list_slots(site.query, limit=_LATEST_SLOTS)]
    latest = await slot_details(site.query, ids)
    return site.render("overview.html", found=found, latest=latest, counted=MOST_COUNTED)


class BacklogParams(Struct, frozen=True):
    """The query string of a backlog's page."""

    before: Id | None = None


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


class MonthParams(Struct, frozen=True, kw_only=True):
    """The query string of a month's page."""

    month: Month | None = None
    schedule: Text | None = None


class DayParams(Struct, frozen=True, kw_only=True):
    """The query string of a day's page."""

    day: Day = field(name="date")
    schedule: Text | None = None
    page: PageNumber = 1

    def __post_init__(self) -> None:
        if not 1000 <= self.day.year < 3000:
            raise UsageError("the year is out of range", remedy="Write a date such as 2026-01-26.")


@get("/calendar")
async def calendar(site: CurrentSite, request: AnyRequest) -> Page:
    params = read_query(request, MonthParams)
    first = date.fromisoformat(f"{params.month or f'{site.now(params.schedule):%Y-%m}'}-01")
    last = first.replace(day=monthrange(first.year, first.month)[1])
    days = await read_days(site.query, first, last, params.schedule)
    outcomes = _marks_by_day(days)
    configured = [schedule.id for schedule in site.runtime.config.schedules]
    return site.render(
        "calendar.html",
        schedule=params.schedule,
        schedules=sorted({*configured, *days.schedules, *filter(None, [params.schedule])}),
        month=first,
        earlier=first - _DAY,
        later=last + _DAY,
        weeks=Calendar().monthdatescalendar(first.year, first.month),
        outcomes=outcomes,
        totals=sum(outcomes.values(), Counter[words.Mark]()),
    )


@get("/day")
async def day(site: CurrentSite, request: AnyRequest) -> Page:
    params = read_query(request, DayParams)
    day, offset = params.day, (params.page - 1) * SLOTS_PER_PAGE
    days = await read_days(
        site.query, day, day, params.schedule, limit=SLOTS_PER_PAGE + 1, offset=offset
    )
    return site.render(
        "day.html",
        schedule=params.schedule,
        day=day,
        earlier=day - _DAY,
        later=day + _DAY,
        totals=_marks_by_day(days).get(day),
        slots=await slot_details(site.query, days.slot_ids[:SLOTS_PER_PAGE]),
        missed=days.missed,
        page=params.page,
        has_more=len(days.slot_ids) > SLOTS_PER_PAGE,
    )


def _marks_by_day(days: Days) -> dict[date, Counter[words.Mark]]:
    marks: defaultdict[date, Counter[words.Mark]] = defaultdict(Counter)
    for day, business_status, count in days.outcomes:
        marks[day][words.SLOTS[business_status].mark] += count
    for run in days.missed:
        marks[run.first_day]["missed"] += run.count
    return dict(marks)


class SlotParams(Struct, frozen=True):
    """The query string of a slot's page."""

    id: str


@get("/slot")
async def slot(site: CurrentSite, request: AnyRequest) -> Page:
    slot_id = read_query(request, SlotParams).id.replace("\0", "\ufffd")  # as it is stored
    if not (found := await slot_details(site.query, [slot_id])):
        raise Refusal(404, "there is no slot with this id")
    timeline = await slot_timeline(site.runtime.log, site.query, slot_id)
    unsettled = await list_deliveries(site.query, "waiting", "sending", "dead", slot=slot_id)
    scans = whole_scans(timeline)
    return site.render(
        "slot.html",
        schedule=found[0].schedule_id,
        slot=found[0],
        unsettled=unsettled[::-1],
        timeline=timeline,
        scans=[(scan, tally(scan.candidates)) for _, scan in scans],
    )


@get("/schedules")
async def schedules(site: CurrentSite) -> Page:
    rows = await list_schedules(site.runtime.log, site.query, site.runtime.config, site.now())
    return site.render("schedules.html", rows=rows)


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
    stats = await read_acceptance(site.query, config, scope, limit=_MOST_REVIEWED)
    return site.render("acceptance.html", stats=stats, since=params.since)
