"""Reports slots and missed fires by day. A day is that of the schedule's zone."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import groupby

from msgspec import Struct, convert
from msgspec.structs import replace

from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.config.cron import Cron


class MissedFires(Struct, frozen=True):
    """Consecutive fires of one schedule that got no slot."""

    schedule_id: str
    why: str
    cron: str
    timezone: str
    first: datetime
    last: datetime
    first_day: date
    last_day: date
    count: int


class Days(Struct, frozen=True):
    """What happened in a range of days."""

    outcomes: list[tuple[date, str | None, int]]
    """How many slots have each day and business status."""
    missed: list[MissedFires]
    """Each entry lies within one day."""
    slot_ids: list[str]
    """One page of the slots, oldest first."""
    schedules: list[str]
    """Every schedule that has a slot, whichever was asked for."""


async def read_days(
    query: Query, first: date, last: date, schedule: str | None, *, limit: int = 0, offset: int = 0
) -> Days:
    wanted = {"first": first, "last": last, "schedule": schedule}
    [row] = await query("days", limit=limit, offset=offset, **wanted)
    days = convert(row, Days)
    backfilled = convert(row["backfilled"], list[tuple[str, datetime]])
    parts = (part for run in days.missed for part in _by_day(run, first, last))
    left = (_less(part, backfilled) for part in parts)
    return replace(days, missed=[part for part in left if part.count > 0])


def _less(run: MissedFires, backfilled: list[tuple[str, datetime]]) -> MissedFires:
    """Leave out of the count the fires that have got their slot since."""
    filled = sum(id == run.schedule_id and run.first <= at <= run.last for id, at in backfilled)
    return replace(run, count=run.count - filled)


def _by_day(run: MissedFires, first_day: date, last_day: date) -> Iterator[MissedFires]:
    """Yield the part of a run that falls on each of these days."""
    if run.first_day == run.last_day:
        yield run
        return
    cron = Cron(run.cron, run.timezone)
    start = max(run.first, datetime.combine(first_day, time(), cron.zone))
    for day, group in groupby(_fires(cron, start, run.last), lambda fire: fire.date()):
        if day > last_day:
            return
        fires = list(group)
        yield replace(
            run, first=fires[0], last=fires[-1], first_day=day, last_day=day, count=len(fires)
        )


def _fires(cron: Cron, first: datetime, last: datetime) -> Iterator[datetime]:
    fire = first - timedelta(seconds=1)
    while (fire := cron.next_after(fire)) <= last:
        yield fire.astimezone(cron.zone)
