"""Metrics of overdue, paused and stopped schedules, which need only the log."""

from pixrelay_scheduler.reports.overdue import Overdue
from pixrelay_scheduler.schedules.decider import is_stopped
from pixrelay_scheduler.schedules.store import status_in
from pixrelay_scheduler.slots.plan import credentials
from pixrelay_shared.config import Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry.metrics import Metric


class ScheduleGauges:
    """Collects the metrics."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._overdue = Overdue(runtime.log, runtime.config, runtime.clock.now())

    async def collect(self) -> list[Metric]:
        overdue = Metric(
            "schedule_overdue_seconds",
            "Since the latest due occurrence, while it has no slot or its slot no outcome.",
            ("schedule", "missing"),
        )
        paused = Metric("schedule_paused", "1 while an operator has paused it.", ("schedule",))
        stopped = Metric("schedule_stopped", "1 while a limit stops it.", ("schedule", "limit"))
        now, token = self._runtime.clock.now(), credentials(self._runtime.config)
        self._overdue.follow(self._runtime.config, now)
        for schedule in self._enabled():
            status = status_in(await self._overdue.last_status(schedule))
            paused.add(status.paused, schedule.id)
            reached = status.stopped if is_stopped(status, schedule, token) else None
            for limit in ("max_executions", "max_consecutive_failures"):
                stopped.add(limit == reached, schedule.id, limit)
            fire = cron_of(schedule).last_at_or_before(now)
            missing = fire and not status.paused and await self._overdue.missing(schedule, fire)
            for part in ("slot", "outcome"):
                seconds = (now - fire).total_seconds() if fire and part == missing else 0
                overdue.add(seconds, schedule.id, part)
        return [overdue, paused, stopped]

    def _enabled(self) -> list[Schedule]:
        return [schedule for schedule in self._runtime.config.schedules if schedule.enabled]
