"""Reports each schedule's status and next fires."""

import asyncio
from datetime import datetime

from msgspec import Struct

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.schedules.decider import is_stopped
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.slots.plan import credentials
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events.schedule import ScheduleStatus


class ScheduleRow(Struct, frozen=True):
    """A schedule in a list. `stopped_by` names the limit that it has reached."""

    id: str
    name: str
    status: str
    stopped_by: str | None
    cron: str | None
    timezone: str
    targets: list[str]
    next_fires: list[datetime]
    consecutive_failures: int
    missed: int


async def list_schedules(
    log: EventLog, query: Query, config: Config, now: datetime
) -> list[ScheduleRow]:
    missed = {row["schedule_id"]: row["missed"] for row in await query("missed")}
    rows = []
    for schedule, status in await _statuses(log, config):
        stopped = _is_stopped(config, schedule, status)
        label = "paused" if status.paused else "stopped" if stopped else "active"
        row = ScheduleRow(
            id=schedule.id,
            name=schedule.name,
            status=label if schedule.enabled else "disabled",
            stopped_by=status.stopped if stopped else None,
            cron=schedule.cron,
            timezone=schedule.timezone,
            targets=list(config.targets_of(schedule)),
            next_fires=cron_of(schedule).upcoming(now) if schedule.enabled else [],
            consecutive_failures=status.failures,
            missed=missed.get(schedule.id, 0),
        )
        rows.append(row)
    return rows


async def halted_schedules(log: EventLog, config: Config) -> dict[str, ScheduleStatus]:
    """Return the status of each enabled schedule that is paused or stopped."""
    return {
        schedule.id: status
        for schedule, status in await _statuses(log, config)
        if schedule.enabled and (status.paused or _is_stopped(config, schedule, status))
    }


async def _statuses(log: EventLog, config: Config) -> list[tuple[Schedule, ScheduleStatus]]:
    loads = (ScheduleStatuses(log).load(schedule.id) for schedule in config.schedules)
    return list(zip(config.schedules, await asyncio.gather(*loads), strict=True))


def _is_stopped(config: Config, schedule: Schedule, status: ScheduleStatus) -> bool:
    # A new token lifts a stop. With none at hand, as beside the delivery service, the stop holds.
    token = credentials(config) if config.pixiv.refresh_token else status.credentials
    return is_stopped(status, schedule, token)
