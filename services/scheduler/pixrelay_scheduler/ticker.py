"""The scheduler's own clock. Every fire ends as a slot or as a recorded miss.

Each replica runs one, with no leader: they name the same slot, and the first append wins.
"""

from contextlib import suppress
from datetime import datetime

import structlog

from pixrelay_scheduler.slots.occurrences import source_of
from pixrelay_scheduler.slots.plan import scheduled_slot_id
from pixrelay_scheduler.store import History, Slots
from pixrelay_scheduler.triggers import Refused, Triggers, cron_of
from pixrelay_shared import subjects
from pixrelay_shared.config import Schedule
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import (
    ClockEvent,
    ClockStarted,
    MissCause,
    OccurrenceFired,
    OccurrenceMissed,
)
from pixrelay_shared.log import Conflict
from pixrelay_shared.records import Cause, UnreadableEvent
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

# Short, so that a reload, a suspend or a step of the system clock is soon noticed.
LONGEST_SLEEP_S = 5.0
_MISSES_PER_EVENT = 1000


class Ticker:
    def __init__(self, runtime: Runtime, slots: Slots, triggers: Triggers) -> None:
        self._runtime = runtime
        self._slots = slots
        self._history = History(runtime.log)
        self._triggers = triggers
        self._awake_since = runtime.clock.now()
        self._next_fires: dict[Schedule, datetime] = {}

    async def tick(self) -> float:
        """Account for every fire that has come. Returns the seconds to sleep."""
        config, clock = self._runtime.config, self._runtime.clock
        is_ours = config.scheduler_runtime.mode == "internal"
        schedules = [schedule for schedule in config.schedules if schedule.enabled and is_ours]
        self._next_fires = {s: self._next_fires.get(s, clock.now()) for s in schedules}
        for schedule in schedules:
            while self._next_fires[schedule] <= clock.now():
                try:
                    with suppress(Conflict):  # another replica was first; look again
                        self._next_fires[schedule] = await self._advance(schedule)
                except UnreadableEvent as error:
                    logger.error(error.problem, remedy=error.remedy, schedule_id=schedule.id)
                    self._next_fires[schedule] = cron_of(schedule).next_after(clock.now())
        waits = ((fire - clock.now()).total_seconds() for fire in self._next_fires.values())
        return max(min([LONGEST_SLEEP_S, *waits]), 0)

    async def _advance(self, schedule: Schedule) -> datetime:
        """Record one step of the schedule's clock, and return the first fire after it."""
        log, cron, subject = self._runtime.log, cron_of(schedule), subjects.clock(schedule.id)
        last = await log.last(subject)
        known = last.readable() if last else None
        rule = (cron.expression, schedule.timezone)
        if isinstance(known, ClockEvent) and (known.cron, known.timezone) == rule:
            fire = cron.next_after(known.through)
            if fire > self._runtime.clock.now():
                return fire
            step = await self._account_for(schedule, fire)
        else:
            through = self._runtime.clock.now() if last else await self._first_start(schedule)
            step = ClockStarted(
                schedule_id=schedule.id, cron=rule[0], timezone=rule[1], through=through
            )
        cause = Cause(step.slot_id if isinstance(step, OccurrenceFired) else schedule.id)
        await log.append(subject, step, after=last.seq if last else 0, cause=cause)
        if isinstance(step, OccurrenceMissed):
            logger.warning(
                "schedule.occurrence_missed",
                schedule_id=schedule.id,
                count=step.count,
                why=step.why,
            )
        return cron.next_after(step.through)

    async def _first_start(self, schedule: Schedule) -> datetime:
        """A schedule that ran under an outside clock, or in PixivFlow, catches up from there."""
        log, now = self._runtime.log, self._runtime.clock.now()
        last = await log.last(subjects.under("outcome", schedule.id))
        own = last.event.occurrence_at if last and isinstance(last.event, SlotOutcome) else None
        imported = await self._history.last_occurrence(schedule.id)
        # One wrong date in the future must not silence the clock until then.
        return min(now, max(filter(None, (own, imported)), default=now))

    async def _account_for(self, schedule: Schedule, first: datetime) -> ClockEvent:
        cron, now = cron_of(schedule), self._runtime.clock.now()
        missed: list[datetime] = []
        why: MissCause = "downtime"
        fire = first
        while fire <= now and len(missed) < _MISSES_PER_EVENT:
            following = cron.next_after(fire)
            source = source_of(
                fire,
                is_latest=following > now,
                now=now,
                awake_since=self._awake_since,
                catch_up=self._runtime.config.scheduler_runtime.catch_up_missed_runs,
            )
            slot_id = scheduled_slot_id(schedule, fire)
            if source or await self._slots.find(slot_id) or await self._history.slot(slot_id):
                if missed:
                    break
                # The slot first: after a crash in between, the next tick finds it open.
                result = await self._triggers.fire(schedule, fire, source or "cron")
                if not isinstance(result, Refused):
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
