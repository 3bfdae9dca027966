"""Metrics of overdue, paused and stopped schedules, which need only the log."""

from datetime import datetime
from typing import Literal

from pixrelay_scheduler.schedules.decider import is_stopped, refusal
from pixrelay_scheduler.schedules.store import status_in
from pixrelay_scheduler.slots.plan import credentials, scheduled_slot_id
from pixrelay_shared.config import Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import ClockStarted, OccurrenceMissed, ScheduleResumed
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry.metrics import Metric

Missing = Literal["slot", "outcome"]

FAULTY_MISSES = ("downtime", "no_targets")
"""The causes of a miss that the operator did not ask for."""


class ScheduleGauges:
    """Collects the metrics, and remembers when it first saw each schedule."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._known_since = {each.id: runtime.clock.now() for each in self._enabled()}

    async def collect(self) -> list[Metric]:
        overdue = Metric(
            "schedule_overdue_seconds",
            "Since the latest due occurrence, while it has no slot or its slot no outcome.",
            ("schedule", "missing"),
        )
        paused = Metric("schedule_paused", "1 while an operator has paused it.", ("schedule",))
        stopped = Metric("schedule_stopped", "1 while a limit stops it.", ("schedule", "limit"))
        now, token = self._runtime.clock.now(), credentials(self._runtime.config)
        self._known_since = {s.id: self._known_since.get(s.id, now) for s in self._enabled()}
        for schedule in self._enabled():
            last = await self._runtime.log.last(subjects.schedule(schedule.id))
            if last and isinstance(last.event, Unreadable):
                last = None  # it has a metric of its own, and must not pass for an outage of NATS
            status = status_in(last)
            paused.add(status.paused, schedule.id)
            reached = status.stopped if is_stopped(status, schedule, token) else None
            for limit in ("max_executions", "max_consecutive_failures"):
                stopped.add(limit == reached, schedule.id, limit)
            fire = cron_of(schedule).last_at_or_before(now)
            missing = fire and not status.paused and await self._missing(schedule, fire, last)
            for part in ("slot", "outcome"):
                seconds = (now - fire).total_seconds() if fire and part == missing else 0
                overdue.add(seconds, schedule.id, part)
        return [overdue, paused, stopped]

    def _enabled(self) -> list[Schedule]:
        return [schedule for schedule in self._runtime.config.schedules if schedule.enabled]

    async def _missing(
        self, schedule: Schedule, fire: datetime, last: Record | None
    ) -> Missing | None:
        log, slot_id = self._runtime.log, scheduled_slot_id(schedule, fire)
        if await log.last(subjects.outcome(schedule.id, slot_id)):
            return None
        if await log.last(subjects.slot(slot_id)):
            return "outcome"
        was_paused = last and isinstance(last.event, ScheduleResumed) and last.time > fire
        if was_paused or refusal(status_in(last), schedule, fire):
            return None
        if await log.last(subjects.imported_slot(slot_id)):
            return None
        return "slot" if await self._was_due(schedule, fire) else None

    async def _was_due(self, schedule: Schedule, fire: datetime) -> bool:
        """Tell whether the schedule was already in use at this fire."""
        log = self._runtime.log
        if self._runtime.config.scheduler_runtime.mode == "internal":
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
        return last.event.kind != "oneoff" or last.event.occurrence_at < fire
