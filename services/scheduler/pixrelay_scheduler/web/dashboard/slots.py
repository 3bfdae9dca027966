"""The pages of slots: a month, a day and one slot."""

from calendar import Calendar, monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta

from litestar import get
from msgspec import Struct, field

from pixrelay_scheduler.reports.calendar import Days, read_days
from pixrelay_scheduler.reports.candidates import slot_scans
from pixrelay_scheduler.reports.deliveries import list_deliveries
from pixrelay_scheduler.reports.slot_history import slot_timeline
from pixrelay_scheduler.reports.slots import slot_details
from pixrelay_scheduler.reports.works import works_of_slots
from pixrelay_scheduler.web.dashboard.fields import (
    Day,
    Month,
    PageNumber,
    Text,
    check_year,
    read_query,
)
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_shared.events.words import SLOTS, Mark
from pixrelay_shared.web.app import AnyRequest, Refusal

SLOTS_PER_PAGE = 100
_DAY = timedelta(days=1)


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
        check_year(self.day)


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
        totals=sum(outcomes.values(), Counter[Mark]()),
    )


@get("/day")
async def day(site: CurrentSite, request: AnyRequest) -> Page:
    params = read_query(request, DayParams)
    day, offset = params.day, (params.page - 1) * SLOTS_PER_PAGE
    days = await read_days(
        site.query, day, day, params.schedule, limit=SLOTS_PER_PAGE + 1, offset=offset
    )
    ids = days.slot_ids[:SLOTS_PER_PAGE]
    return site.render(
        "day.html",
        schedule=params.schedule,
        day=day,
        earlier=day - _DAY,
        later=day + _DAY,
        totals=_marks_by_day(days).get(day),
        slots=await slot_details(site.query, ids),
        sent=await works_of_slots(site.query, site.runtime.config, ids),
        missed=days.missed,
        page=params.page,
        has_more=len(days.slot_ids) > SLOTS_PER_PAGE,
    )


def _marks_by_day(days: Days) -> dict[date, Counter[Mark]]:
    marks: defaultdict[date, Counter[Mark]] = defaultdict(Counter)
    for day, business_status, count in days.outcomes:
        marks[day][SLOTS[business_status].mark] += count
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
    return site.render(
        "slot.html",
        schedule=found[0].schedule_id,
        slot=found[0],
        unsettled=unsettled[::-1],
        sent=await works_of_slots(site.query, site.runtime.config, [slot_id]),
        timeline=timeline,
        scans=await slot_scans(site.query, site.runtime.config, timeline),
    )
