"""The scheduler's own clock. Every fire ends as a slot or as a recorded miss.

Each replica runs one, with no leader: they name the same slot, and the first append wins. Replicas
that disagree on a schedule's cron, as in a rollout, each fire by their own.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import structlog

from pixrelay_scheduler.schedules.occurrences import LATENESS, source_of
from pixrelay_scheduler.schedules.triggers import NotOpened, Triggers
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.slots.plan import scheduled_slot_id
from pixrelay_scheduler.slots.store import ImportedHistory, Slots
from pixrelay_shared.config import Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import Conflict, LogUnavailable
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import (
    ClockEvent,
    ClockStarted,
    MissCause,
    OccurrenceFired,
    OccurrenceMissed,
)
from pixrelay_shared.events.slot import TriggerSource
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

# Short, so that a reload, a suspend or a step of the system clock is soon noticed.
LONGEST_SLEEP_S = 5.0
_MISSES_PER_EVENT = 1000


@dataclass
class _Watch:
    """One schedule, by one cron and zone, as this process follows it."""

    schedule: Schedule
    since: datetime
    through: datetime
    """The first and the latest tick at which the config had it."""
    next_fire: datetime
    is_started: bool = False
    unused_until: datetime | None = None
    problem: str | None = None


class Ticker:
    """Fires each enabled schedule by the rule in this process's config."""

    def __init__(self, runtime: Runtime, slots: Slots, triggers: Triggers, uptime: Uptime) -> None:
        self._runtime = runtime
        self._slots = slots
        self._imported = ImportedHistory(runtime.log)
        self._triggers = triggers
        self._uptime = uptime
        self._started_at = runtime.clock.now()
        self._watches: dict[str, _Watch] = {}

    async def tick(self) -> float:
        """Account for every fire that has come. Returns the seconds to sleep."""
        self._follow_config()
        for subject, watch in self._watches.items():
            try:
                while watch.next_fire <= watch.through:
                    with suppress(Conflict):  # another replica was first; look again
                        watch.next_fire = await self._advance(subject, watch)
                watch.problem = None
            except LogUnavailable:
                self._watches[subject] = self._watches.pop(subject)  # the others go first next time
                raise
            except Exception as error:
                _report(watch, error)
        now = self._runtime.clock.now()
        healthy = (watch for watch in self._watches.values() if watch.problem is None)
        waits = ((watch.next_fire - now).total_seconds() for watch in healthy)
        return max(min([LONGEST_SLEEP_S, *waits]), 0)

    def _follow_config(self) -> None:
        """Watch the config's schedules, and any that has left it with a fire still owed."""
        config, now = self._runtime.config, self._runtime.clock.now()
        is_ours = config.scheduler_runtime.mode == "internal"
        current = {
            subjects.clock(each.id, each.cron or "", each.timezone): each
            for each in config.schedules
            if each.enabled and is_ours
        }
        self._watches = {
            subject: watch
            for subject, watch in self._watches.items()
            if subject in current or watch.next_fire <= watch.through
        }
        for subject, schedule in current.items():
            watch = self._watches.setdefault(subject, _Watch(schedule, now, now, now))
            watch.schedule, watch.through = schedule, now

    async def _advance(self, subject: str, watch: _Watch) -> datetime:
        """Record one step of the schedule's clock, and return the first fire after it."""
        log, schedule, cron = self._runtime.log, watch.schedule, cron_of(watch.schedule)
        last = await log.last(subject)
        known = _clock_in(last)
        start = None if known and watch.is_started else await self._start(watch, known)
        if start:
            step: ClockEvent = ClockStarted(
                schedule_id=schedule.id,
                cron=cron.expression,
                timezone=schedule.timezone,
                through=start,
            )
        else:
            assert known
            watch.is_started = True
            if (fire := cron.next_after(known.through)) > watch.through:
                return fire
            step = await self._account_for(watch, fire)
        cause = Cause(step.slot_id if isinstance(step, OccurrenceFired) else schedule.id)
        await log.append(subject, step, after=last.seq if last else 0, cause=cause)
        watch.is_started = True
        if isinstance(step, OccurrenceMissed):
            logger.warning(
                "schedule.occurrence_missed",
                schedule_id=schedule.id,
                count=step.count,
                why=step.why,
            )
        return cron.next_after(step.through)

    async def _start(self, watch: _Watch, own: ClockEvent | None) -> datetime | None:
        """Return where the rule's clock starts, or None if it ran last and simply goes on."""
        log, schedule = self._runtime.log, watch.schedule
        newest = await log.last(subjects.under("clock", schedule.id))
        known = _clock_in(newest or await log.last(subjects.single_clock(schedule.id)))
        if known is None:
            return await self._first_start(watch)
        if (known.cron, known.timezone) == (schedule.cron, schedule.timezone):
            return None if own else known.through
        if own is None:
            return watch.since
        # The log cannot tell a rule that was out of use from a replica that was down during a
        # rollout. So its past fires get no slot, save the very latest, and are recorded as missed.
        watch.unused_until = watch.since - LATENESS
        return own.through

    async def _first_start(self, watch: _Watch) -> datetime:
        """Start from the last run under an outside clock or in PixivFlow, if there was one."""
        last = await self._runtime.log.last(subjects.under("outcome", watch.schedule.id))
        own = last.event.occurrence_at if last and isinstance(last.event, SlotOutcome) else None
        imported = await self._imported.last_occurrence(watch.schedule.id)
        # One wrong date in the future must not silence the clock until then.
        return min(watch.since, max(filter(None, (own, imported)), default=watch.since))

    def _source(self, fire: datetime, following: datetime, now: datetime) -> TriggerSource | None:
        # A short stall at the moment of a fire is no downtime.
        awake_since = self._started_at if now - fire <= LATENESS else self._uptime.since
        return source_of(
            fire,
            is_latest=following > now,
            now=now,
            awake_since=awake_since,
            catch_up=self._runtime.config.scheduler_runtime.catch_up_missed_runs,
        )

    async def _account_for(self, watch: _Watch, first: datetime) -> ClockEvent:
        """Open the slot of the first fire, or count the missed fires from there on."""
        schedule, cron, now = watch.schedule, cron_of(watch.schedule), watch.through
        missed: list[datetime] = []
        why: MissCause = "downtime"
        if watch.unused_until and first <= watch.unused_until:
            why, now = "other_cron", watch.unused_until
        fire = first
        while fire <= now and len(missed) < _MISSES_PER_EVENT:
            following = cron.next_after(fire)
            source = self._source(fire, following, now) if why == "downtime" else None
            slot_id = scheduled_slot_id(schedule, fire)
            if source or await self._slots.find(slot_id) or await self._imported.slot(slot_id):
                if missed:
                    break
                # The slot first: after a crash in between, the next tick finds it open.
                result = await self._triggers.fire(schedule, fire, source or "cron")
                if not isinstance(result, NotOpened):
                    return OccurrenceFired(
                        schedule_id=schedule.id,
                        cron=cron.expression,
                        timezone=schedule.timezone,
                        through=fire,
                        slot_id=slot_id,
                    )
                missed, why = [fire], result.why
                break
            missed.append(fire)
            fire = following
        return OccurrenceMissed(
            schedule_id=schedule.id,
            cron=cron.expression,
            timezone=schedule.timezone,
            first=first,
            through=missed[-1],
            count=len(missed),
            why=why,
        )


def _clock_in(record: Record | None) -> ClockEvent | None:
    event = record.readable() if record else None
    return event if isinstance(event, ClockEvent) else None


def _report(watch: _Watch, error: Exception) -> None:
    """Log a schedule's fault once. The next tick tries again, and the others go on meanwhile."""
    if watch.problem != repr(error):
        log = logger.bind(schedule_id=watch.schedule.id)
        if isinstance(error, PixrelayError):
            log.error(error.problem, remedy=error.remedy)
        else:
            log.exception("a schedule could not fire, and will be tried again")
    watch.problem = repr(error)
