"""Gathers what each target's forecast needs."""

from datetime import datetime, timedelta
from typing import Protocol

from pixrelay_scheduler.selection.forecast import Forecast, forecast
from pixrelay_scheduler.selection.observations import Observed
from pixrelay_scheduler.selection.ports import SelectionHistory
from pixrelay_scheduler.selection.sources import reserve
from pixrelay_scheduler.slots.plan import limit_of
from pixrelay_scheduler.slots.store import WorkOwners
from pixrelay_shared.config import Config, Schedule, Target, resolve_date
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.destinations.directory import Directory
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.slot import DISK

_WEEK = timedelta(days=7)
_MOST_FIRES_COUNTED = 200


class SupplyHistory(SelectionHistory, Protocol):
    async def scans_since(self, moment: datetime, target_ids: list[str]) -> list[Observed]: ...


async def forecasts(
    config: Config,
    targets: dict[str, Target],
    log: EventLog,
    history: SupplyHistory,
    now: datetime,
) -> list[Forecast]:
    window = timedelta(days=config.supply_forecast.window_days)
    scans = await history.scans_since(now - window, list(targets))
    directory = await read_routes(log, config, env={})  # the services have recorded the URLs
    fires = dict.fromkeys(targets, 0.0)
    for schedule in (each for each in config.schedules if each.enabled):
        if shared := targets.keys() & config.targets_of(schedule):
            per_day = _fires_per_day(schedule, now)
            fires |= {id: fires[id] + per_day for id in shared}
    return [
        forecast(
            id,
            target,
            [scan for scan in scans if scan.target_id == id],
            demand_per_day=fires[id] * limit_of(target),
            banked=await _banked(id, target, WorkOwners(log), directory, history, now),
            since=resolve_date("TODAY", now) - window,
        )
        for id, target in targets.items()
    ]


def _fires_per_day(schedule: Schedule, now: datetime) -> float:
    cron, fires = cron_of(schedule), 0
    first = fire = cron.next_after(now)
    while fire < first + _WEEK and fires < _MOST_FIRES_COUNTED:
        fire, fires = cron.next_after(fire), fires + 1
    return fires / ((fire - first) / timedelta(days=1))


async def _banked(
    id: str,
    target: Target,
    owners: WorkOwners,
    directory: Directory,
    history: SelectionHistory,
    now: datetime,
) -> int | None:
    if (settings := reserve.settings_of(target)) is None:
        return None
    rows = await reserve.holdings(history, id, target, settings, now)
    names = directory.scope(target.routes[0]).history if target.routes else (DISK,)
    return sum([not await owners.is_taken(names, target.type, row.work.id) for row in rows])
