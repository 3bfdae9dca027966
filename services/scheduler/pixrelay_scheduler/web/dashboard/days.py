"""The calendar of a month, and the slots of one day."""

from calendar import Calendar, monthrange
from collections import Counter, defaultdict
from datetime import date, timedelta
from typing import Annotated

from litestar import get
from litestar.handlers import HTTPRouteHandler
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from pixrelay_scheduler.web.api.admin import Text, read_params
from pixrelay_scheduler.web.bodies import AnyRequest
from pixrelay_scheduler.web.dashboard import words
from pixrelay_scheduler.web.dashboard.misses import Missed, by_day
from pixrelay_scheduler.web.dashboard.rows import Slot
from pixrelay_scheduler.web.dashboard.site import Page, Site

PAGE_SIZE = 100
_DAY = timedelta(days=1)


class MonthParams(Struct, frozen=True, kw_only=True):
    month: Annotated[str, Meta(pattern=r"^[12][0-9]{3}-(0[1-9]|1[0-2])\Z")] | None = None
    schedule: Text | None = None


class DayParams(Struct, frozen=True, kw_only=True):
    day: date = field(name="date")
    schedule: Text | None = None
    page: Annotated[int, Meta(ge=1, le=10_000)] = 1

    def __post_init__(self) -> None:
        if not 1000 <= self.day.year < 3000:
            raise ValueError("the year is out of range")


class Tally(Struct, frozen=True):
    day: date
    business_status: str | None
    count: int


class Days(Struct, frozen=True, kw_only=True):
    tallies: list[Tally]
    schedules: list[str]
    missed: list[Missed]
    slots: list[Slot]

    def outcomes(self) -> dict[date, Counter[words.Mark]]:
        days: defaultdict[date, Counter[words.Mark]] = defaultdict(Counter)
        for tally in self.tallies:
            days[tally.day][words.SLOTS[tally.business_status].mark] += tally.count
        for run in self.missed:
            days[run.first_day]["missed"] += run.count
        return dict(days)


def pages(site: Site) -> list[HTTPRouteHandler]:
    @get("/calendar")
    async def calendar(request: AnyRequest) -> Page:
        params = read_params(request, MonthParams)
        first = date.fromisoformat(f"{params.month or f'{site.now(params.schedule):%Y-%m}'}-01")
        last = first.replace(day=monthrange(first.year, first.month)[1])
        days = await _read(site, first, last, params.schedule)
        outcomes = days.outcomes()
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
        days = await _read(site, day, day, params.schedule, limit=PAGE_SIZE + 1, offset=offset)
        return site.render(
            "day.html",
            schedule=params.schedule,
            day=day,
            earlier=day - _DAY,
            later=day + _DAY,
            totals=days.outcomes().get(day),
            slots=days.slots[:PAGE_SIZE],
            missed=days.missed,
            page=params.page,
            has_more=len(days.slots) > PAGE_SIZE,
        )

    return [calendar, day]


async def _read(
    site: Site, first: date, last: date, schedule: str | None, *, limit: int = 0, offset: int = 0
) -> Days:
    wanted = {"first": first, "last": last, "schedule": schedule}
    days = await site.read("dashboard_days", Days, limit=limit, offset=offset, **wanted)
    return replace(days, missed=[part for run in days.missed for part in by_day(run, first, last)])
