"""Pauses, resumes and triggers schedules. No scheduler needs to be running."""

from collections.abc import Mapping
from datetime import datetime

from pixrelay_scheduler.schedules.decider import Pause, Resume
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.schedules.triggers import open_one_off
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause


async def change(log: EventLog, schedule: Schedule, command: Pause | Resume) -> None:
    await ScheduleStatuses(log).execute(schedule.id, command, Cause(schedule.id))


async def trigger(
    log: EventLog,
    schedule: Schedule,
    config: Config,
    env: Mapping[str, str],
    now: datetime,
    key: str | None = None,
) -> str:
    """Open an extra slot, and return its id. A repeat with the same `key` opens none."""
    return (await open_one_off(log, schedule, config, env, now, key)).slot_id
