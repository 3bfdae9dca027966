"""Gathers what each target's forecast needs."""

from datetime import datetime, timedelta
from functools import lru_cache

from pixrelay_scheduler.selection import reserve
from pixrelay_scheduler.selection.forecast import Forecast, forecast
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.slots.plan import limit_of
from pixrelay_scheduler.slots.store import WorkOwners
from pixrelay_shared.config import Config, Schedule, Target, resolve_date
from pixrelay_shared.config.cron import Cron, cron_of
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.slot import DISK

_WEEK = timedelta(days=7)
_MOST_FIRES_COUNTED = 200


async def forecasts(
    config: Config,
    targets: dict[str, Target],
    log: EventLog,
    history: SelectionHistory,
    now: datetime,
) -> list[Forecast]:
    window = timedelta(days=config.supply_forecast.window_days)
    scans = await history.scans_since(now - window, list(targets))
    directory = await read_routes(log, config, env={})  # the services have recorded the URLs
    fires = dict.fromkeys(targets, 0.0)
    for schedule in config.schedules:
        if schedule.enabled and (shared := targets.keys() & config.targets_of(schedule)):
            per_day = _fires_per_day(schedule, now)
            fires |= {id: fires[id] + per_day for id in shared}

    async def unsent(id: str, target: Target) -> int:
        rows, owners = await reserve.load(history, id, target, now), WorkOwners(log)
        names = directory.scope(target.routes[0]).history if target.routes else (DISK,)
        return sum([not await owners.is_taken(names, target.type, row.work.id) for row in rows])

    return [
        forecast(
            id,
            target,
            [scan for scan in scans if scan.target_id == id],
            demand_per_day=fires[id] * limit_of(target),
            reserved=await unsent(id, target) if reserve.settings_of(target) else None,
            since=resolve_date("TODAY", now) - window,
        )
        for id, target in targets.items()
    ]


def _fires_per_day(schedule: Schedule, now: datetime) -> float:
    cron = cron_of(schedule)
    return _rate(cron.expression, schedule.timezone, cron.next_after(now))


@lru_cache(maxsize=1024)  # the overview asks for every schedule's each time that it refreshes
def _rate(expression: str, timezone: str, first: datetime) -> float:
    cron, fire, fires = Cron(expression, timezone), first, 0
    while fire < first + _WEEK and fires < _MOST_FIRES_COUNTED:
        fire, fires = cron.next_after(fire), fires + 1
    return fires / ((fire - first) / timedelta(days=1))
