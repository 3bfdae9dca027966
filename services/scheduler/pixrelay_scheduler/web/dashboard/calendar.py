"""The pages of a month and of one day."""

from calendar import Calendar, monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Annotated

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta, Struct, field

from pixrelay_scheduler.reports.calendar import Days, read_days
from pixrelay_scheduler.reports.slots import slot_details
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.site import Page, Site
from pixrelay_scheduler.web.params import Text, read_params
from pixrelay_shared.web.app import AnyRequest

PAGE_SIZE = 100
_DAY = timedelta(days=1)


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


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/calendar")
    async def calendar(request: AnyRequest) -> Page:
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
    async def day(request: AnyRequest) -> Page:
        params = read_params(request, DayParams)
        day, offset = params.day, (params.page - 1) * PAGE_SIZE
        days = await read_days(
            site.query, day, day, params.schedule, limit=PAGE_SIZE + 1, offset=offset
        )
        return site.render(
            "day.html",
            schedule=params.schedule,
            day=day,
            earlier=day - _DAY,
            later=day + _DAY,
            totals=_marks_by_day(days).get(day),
            slots=await slot_details(site.query, days.slot_ids[:PAGE_SIZE]),
            missed=days.missed,
            page=params.page,
            has_more=len(days.slot_ids) > PAGE_SIZE,
        )

    return [calendar, day]


def _marks_by_day(days: Days) -> dict[date, Counter[words.Mark]]:
    marks: defaultdict[date, Counter[words.Mark]] = defaultdict(Counter)
    for day, business_status, count in days.outcomes:
        marks[day][words.SLOTS[business_status].mark] += count
    for run in days.missed:
        marks[run.first_day]["missed"] += run.count
    return dict(marks)
