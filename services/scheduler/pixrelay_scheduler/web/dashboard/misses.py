"""Puts missed fires on the days when they were due."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.config.cron import Cron


class Missed(Struct, frozen=True, kw_only=True):
    """A run of fires. Its days are those of the schedule's zone."""

    schedule_id: str
    why: str
    cron: str
    timezone: str
    first: datetime
    last: datetime
    first_day: date
    last_day: date
    count: int


def by_day(run: Missed, first_day: date, last_day: date) -> Iterator[Missed]:
    """The part of a run that falls on each of these days."""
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
