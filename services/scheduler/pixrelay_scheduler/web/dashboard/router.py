"""The pages. Each parses its query string, reads reports and renders a template."""

from calendar import Calendar, monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Annotated, get_args

from litestar import Router, get
from litestar.di import NamedDependency, Provide
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta, Struct, field

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.acceptance import Scope, default_since, read_acceptance
from pixrelay_scheduler.reports.attention import MOST_COUNTED, Backlog, attention, list_backlog
from pixrelay_scheduler.reports.calendar import Days, read_days
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.reports.scans import tally, whole_scans
from pixrelay_scheduler.reports.slot_history import slot_timeline
from pixrelay_scheduler.reports.slots import list_slots, slot_details
from pixrelay_scheduler.reports.supply import forecast_supply
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.site import ROOT, Page, Site
from pixrelay_scheduler.web.dashboard.supply_chart import chart
from pixrelay_scheduler.web.params import BadRequest, Text, read_params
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

_Site = NamedDependency[Site]


def dashboard_pages(runtime: Runtime, query: Query, history: SelectionHistory) -> Router:
    site = Site(runtime, query, history)
    backlogs = map(_backlog_page, get_args(Backlog))
    return Router(
        ROOT,
        route_handlers=[overview, *backlogs, calendar, day, slot, supply, acceptance],
        guards=[admin_guard(runtime)],
        # Litestar deep-copies a router, and with a bound method it would copy the whole site.
        dependencies={"site": Provide(lambda: site, sync_to_thread=False)},
        exception_handlers={Exception: lambda request, error: site.render_error(request, error)},
    )


@get("/")
async def overview(site: _Site) -> Page:
    log, config = site.runtime.log, site.runtime.config
    found = await attention(log, site.query, config, limit=_SHOWN_OF_A_BACKLOG)
    ids = [slot.slot_id for slot in await list_slots(site.query, limit=_LATEST_SLOTS)]
    latest = await slot_details(site.query, ids)
    return site.render("overview.html", found=found, latest=latest, counted=MOST_COUNTED)


class BacklogParams(Struct, frozen=True):
    """The query string of a backlog's page."""

    before: Annotated[int, Meta(ge=1, le=2**63 - 1)] | None = None


def _backlog_page(backlog: Backlog) -> HTTPRouteHandler:
    @get(f"/{backlog}")
    async def page(site: _Site, request: AnyRequest) -> Page:
        before = read_params(request, BacklogParams).before
        rows = await list_backlog(site.query, backlog, ROWS_PER_PAGE + 1, before)
        rows, has_older = rows[:ROWS_PER_PAGE], len(rows) > ROWS_PER_PAGE
        return site.render(
            "backlog.html", backlog=backlog, rows=rows, has_newer=bool(before), has_older=has_older
        )

    return page


class MonthParams(Struct, frozen=True, kw_only=True):
    """The query string of a month's page."""

    month: Annotated[str, Meta(pattern=r"^[12][0-9]{3}-(0[1-9]|1[0-2])\Z")] | None = None
    schedule: Text | None = None


class DayParams(Struct, frozen=True, kw_only=True):
    """The query string of a day's page."""

    day: date = field(name="date")
    schedule: Text | None = None
    page: Annotated[int, Meta(ge=1, le=10_000)] = 1

    def __post_init__(self) -> None:
        if not 1000 <= self.day.year < 3000:
            raise ValueError("the year is out of range")


@get("/calendar")
async def calendar(site: _Site, request: AnyRequest) -> Page:
    params = read_params(request, MonthParams)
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
async def day(site: _Site, request: AnyRequest) -> Page:
    params = read_params(request, DayParams)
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
async def slot(site: _Site, request: AnyRequest) -> Page:
    slot_id = read_params(request, SlotParams).id.replace("\0", "\ufffd")  # as it is stored
    if not (found := await slot_details(site.query, [slot_id])):
        raise Refusal(404, "the log holds nothing with this id")
    timeline = await slot_timeline(site.runtime.log, site.query, slot_id)
    scans = whole_scans(timeline)
    return site.render(
        "slot.html",
        schedule=found[0].schedule_id,
        slot=found[0],
        deliveries=await list_deliveries(site.query, slot=slot_id),
        timeline=timeline,
        scans=[(scan, tally(scan.candidates)) for _, scan in scans],
    )


@get("/supply")
async def supply(site: _Site) -> Page:
    config, log, now = site.runtime.config, site.runtime.log, site.runtime.clock.now()
    charts = [chart(each, config) for each in await forecast_supply(log, site.history, config, now)]
    return site.render("supply.html", charts=sorted(charts, key=lambda each: not each.is_low))


@get("/acceptance")
async def acceptance(site: _Site, request: AnyRequest) -> Page:
    since, target, route = (request.query_params.get(k) for k in ("since", "target", "route"))
    if "\0" in f"{target}{route}":
        raise BadRequest("a target or route cannot hold a NUL")
    try:
        start = parse_moment(since, name="since", zone=site.zone_of())
    except UsageError as error:
        raise BadRequest(error.problem) from None
    scope = Scope(start or default_since(site.now()), target or None, route or None)
    config = site.runtime.config
    stats = await read_acceptance(site.query, config, scope, limit=_MOST_REVIEWED)
    is_following = bool(config.delivery.followed)
    return site.render("acceptance.html", stats=stats, since=since, is_following=is_following)
