"""Tells whether a due occurrence lacks its slot or its outcome. It needs only the log."""

from datetime import datetime
from typing import Literal

from pixrelay_scheduler.schedules.decider import refusal
from pixrelay_scheduler.schedules.store import status_in
from pixrelay_scheduler.slots.plan import scheduled_slot_id
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import ClockStarted, OccurrenceMissed, ScheduleResumed

Missing = Literal["slot", "outcome"]

FAULTY_MISSES = ("downtime", "no_targets")
"""The causes of a miss that the operator did not ask for."""


class Overdue:
    """Looks up occurrences, and remembers when it first saw each schedule."""

    def __init__(self, log: EventLog, config: Config, now: datetime) -> None:
        self._log = log
        self._known_since: dict[str, datetime] = {}
        self.follow(config, now)

    def follow(self, config: Config, now: datetime) -> None:
        """Take up the current config."""
        self._is_internal = config.scheduler_runtime.mode == "internal"
        enabled = (each.id for each in config.schedules if each.enabled)
        self._known_since = {id: self._known_since.get(id, now) for id in enabled}

    async def last_status(self, schedule: Schedule) -> Record | None:
        """Return the schedule's last event. An unreadable one must not pass for an outage."""
        last = await self._log.last(subjects.schedule(schedule.id))
        return None if last and isinstance(last.event, Unreadable) else last

    async def missing(self, schedule: Schedule, fire: datetime) -> Missing | None:
        log, slot_id = self._log, scheduled_slot_id(schedule, fire)
        if await log.last(subjects.outcome(schedule.id, slot_id)):
            return None
        if await log.last(subjects.slot(slot_id)):
            return "outcome"
        last = await self.last_status(schedule)
        was_paused = last and isinstance(last.event, ScheduleResumed) and last.time > fire
        if was_paused or refusal(status_in(last), schedule, fire):
            return None
        if await log.last(subjects.imported_slot(slot_id)):
            return None
        return "slot" if await self._was_due(schedule, fire) else None

    async def _was_due(self, schedule: Schedule, fire: datetime) -> bool:
        """Tell whether the schedule was already in use at this fire."""
        log = self._log
        if self._is_internal:
            subject = subjects.clock(schedule.id, schedule.cron or "", schedule.timezone)
            match (clock := await log.last(subject)) and clock.event:
                case ClockStarted(through=through):
                    return through < fire
                case OccurrenceMissed(through=through, why=why):
                    return through < fire or why in FAULTY_MISSES
                case event if event:
                    return True
        if fire >= self._known_since.get(schedule.id, fire):
            return True
        # An outside clock records no start, but an outcome shows that the schedule has been in use.
        last = await log.last(subjects.under("outcome", schedule.id))
        if not (last and isinstance(last.event, SlotOutcome)):
            return False
        return last.event.kind not in ("oneoff", "send") or last.event.occurrence_at < fire
