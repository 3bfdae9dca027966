"""Finds the faults that the event log shows. It needs no PostgreSQL, and no other process."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from pixrelay.alerts.faults import STILL_NEWS, Sighting, Survey, key_of, sighting
from pixrelay.alerts.tail import Tail
from pixrelay_delivery.senders.transport import Setup
from pixrelay_scheduler.pixiv.errors import AuthFailed, BudgetExhausted, BudgetTooSmall
from pixrelay_scheduler.reports.overdue import FAULTY_MISSES, Overdue
from pixrelay_scheduler.reports.schedules import halted_schedules
from pixrelay_scheduler.slots.plan import credentials
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record, UnreadableEvent
from pixrelay_shared.eventlog.register import Register
from pixrelay_shared.events import delivery, subjects
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.schedule import OccurrenceFired, OccurrenceMissed, ScheduleStatus
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.text import count

# Fires and outcomes further back than this many events are not read at a start.
_RECENT_EVENTS = 10_000
_NEVER = datetime.min.replace(tzinfo=UTC)


class LogFaults:
    """Follows paused routes, stopped schedules, missed fires, the Pixiv token and its budget."""

    def __init__(self, log: EventLog, usage: Register, setup: Setup, clock: Clock) -> None:
        self._log, self._setup, self._clock = log, setup, clock
        self._usage = UsageStore(usage)
        self._tails = [
            Tail(log, "route"),
            Tail(log, "clock", reach=_RECENT_EVENTS),
            Tail(log, "outcome", reach=_RECENT_EVENTS),
        ]
        self._overdue = Overdue(log, setup.config, clock.now())
        self._pauses: dict[tuple[str, str], tuple[datetime, delivery.RoutePaused]] = {}
        self._misses: dict[str, tuple[OccurrenceMissed, datetime]] = {}
        self._ran_at: dict[str, datetime] = {}
        self._accounted_for: dict[str, datetime] = {}
        self._refused: SlotOutcome | None = None
        self._refused_with: tuple[SlotOutcome | None, str] = None, ""
        self._halted: tuple[object, dict[str, ScheduleStatus]] = None, {}

    async def look(self) -> Survey:
        head, config, now = await self._log.head(), self._setup.config, self._clock.now()
        for tail in self._tails:
            async for record in tail.up_to(head):
                self._apply(record)
        survey = Survey(list(self._paused_routes()))
        if not config.pixiv.refresh_token:  # a delivery service need not have it
            survey.unknown.add("token")
        elif refusal := await self._refused_token(config):
            survey.sightings.append(refusal)
        survey.sightings += await self._of_budget(config, now)
        try:
            survey.sightings += await self._of_schedules(config, now)
        except UnreadableEvent:  # a newer version wrote it, and can tell
            survey.unknown |= {"stopped", "missed"}
        return survey

    def _apply(self, record: Record) -> None:
        match event := record.event:
            case delivery.RoutePaused():
                since, _ = self._pauses.get((event.route, event.lane), (event.at, None))
                self._pauses[event.route, event.lane] = since, event
            case delivery.RouteResumed():
                self._pauses.pop((event.route, event.lane), None)
            case OccurrenceMissed() if event.why in FAULTY_MISSES:
                self._misses[event.schedule_id] = event, record.time
            case OccurrenceFired():
                self._note_run(event.schedule_id, event.through)
            case SlotOutcome():
                if event.kind in ("scheduled", "oneoff"):
                    self._note_run(event.schedule_id, event.occurrence_at)
                self._note_login(event)

    def _note_run(self, schedule_id: str, at: datetime) -> None:
        self._ran_at[schedule_id] = max(at, self._ran_at.get(schedule_id, _NEVER))

    def _note_login(self, outcome: SlotOutcome) -> None:
        started_at = outcome.finished_at - timedelta(milliseconds=outcome.duration_ms)
        if any(each.failure and each.failure.reason == "auth_failed" for each in outcome.targets):
            self._refused = outcome
        # A slot that only waited for its deliveries says nothing about the token of today.
        elif self._refused and outcome.pixiv_requests and started_at >= self._refused.finished_at:
            self._refused = None

    def _paused_routes(self) -> Iterator[Sighting]:
        """Yield one fault for each route, since an outage pauses all its lanes."""
        oldest_last = sorted(self._pauses.values(), key=lambda pair: pair[0], reverse=True)
        oldest = {delivery.recipient_name(p.route, p.lane): (at, p) for at, p in oldest_last}
        for name, (since, pause) in sorted(oldest.items()):
            key = key_of("paused", name)
            yield sighting(key, since, pause.problem, pause.remedy, may_pass=True)

    async def _refused_token(self, config: Config) -> Sighting | None:
        if (outcome := self._refused) is None:
            return None
        if self._refused_with[0] is not outcome:
            opened = (await self._log.read(subjects.slot(outcome.slot_id)))[0].event
            limits = opened.limits if isinstance(opened, SlotOpened) else None
            # Only a scheduled slot records which token it had.
            self._refused_with = outcome, limits.credentials if limits else credentials(config)
        if self._refused_with[1] != credentials(config):
            return None
        problem = f"Pixiv refused the refresh token in {outcome.slot_id}, so no work is picked"
        return sighting(key_of("token"), outcome.finished_at, problem, AuthFailed.default_remedy)

    async def _of_budget(self, config: Config, now: datetime) -> list[Sighting]:
        if not (budget := config.network.daily_request_budget):
            return []
        usage, errors = await self._usage.load(), dict[str, PixrelayError]()
        if usage.is_over_budget(budget, now):
            errors[key_of("budget")] = BudgetExhausted(budget)
        if usage.is_always_short(budget, now):
            errors[key_of("small_budget")] = BudgetTooSmall(budget)
        return [sighting(key, now, error.problem, error.remedy) for key, error in errors.items()]

    async def _of_schedules(self, config: Config, now: datetime) -> list[Sighting]:
        found, halted = [], await self._halted_schedules(config)
        self._overdue.follow(config, now)
        for schedule in config.schedules:
            if (status := halted.get(schedule.id)) is None:
                if schedule.enabled and (miss := await self._miss(schedule, now)):
                    found.append(miss)
            elif not status.paused:  # a pause is an operator's own doing
                found.append(_stopped(schedule.id, status, now))
        return found

    async def _halted_schedules(self, config: Config) -> dict[str, ScheduleStatus]:
        newest = await self._log.last(subjects.under("schedule"))
        if self._halted[0] != (version := (newest and newest.seq, config)):
            self._halted = version, await halted_schedules(self._log, config)
        return self._halted[1]

    async def _miss(self, schedule: Schedule, now: datetime) -> Sighting | None:
        """Find the latest fire with no slot. It stands until the schedule has run again."""
        key, ran_at = key_of("missed", schedule.id), self._ran_at.get(schedule.id, _NEVER)
        make_up = f"`pixrelay run --schedule {schedule.id}` makes up for it."
        make_up += " `pixrelay schedules backfill` runs each missed fire as of its own day."
        missed, recorded_at = self._misses.get(schedule.id, (None, now))
        fire = cron_of(schedule).last_at_or_before(now)
        if fire and fire > max(ran_at, missed.through if missed else _NEVER):
            if await self._lacks_slot(schedule, fire):
                problem = f"schedule {schedule.id} was due, and has no slot"
                remedy = f"Check that the scheduler runs, and any outside clock. {make_up}"
                return sighting(key, fire, problem, remedy, mark=_mark(fire), may_pass=True)
            ran_at = fire
        if missed is None or (ran_at >= missed.through and now > recorded_at + STILL_NEWS):
            return None
        why = "no scheduler ran" if missed.why == "downtime" else "it had no target"
        problem = f"schedule {schedule.id} missed {count(missed.count, 'fire')}, because {why}"
        is_over = ran_at >= missed.through  # a backfill runs the missed fire itself
        remedy = "It has run since." if is_over else make_up
        return sighting(
            key, missed.first, problem, remedy, mark=_mark(missed.through), is_over=is_over
        )

    async def _lacks_slot(self, schedule: Schedule, fire: datetime) -> bool:
        if self._accounted_for.get(schedule.id) == fire:
            return False
        if await self._overdue.missing(schedule, fire) == "slot":
            return True
        self._accounted_for[schedule.id] = fire
        return False


def _mark(fire: datetime) -> int:
    return int(fire.timestamp())


def _stopped(schedule_id: str, status: ScheduleStatus, now: datetime) -> Sighting:
    resume = f"`pixrelay schedules resume {schedule_id}`"
    if status.stopped == "max_executions":
        why, since = f"its maxExecutions of {status.executions}", status.last_occurrence_at
        remedy = f"Raise the limit or run {resume}. If it has done its work, disable it."
    else:
        why, since = f"{count(status.failures, 'failure')} in a row", status.last_failure_at
        remedy = f"Mend what `pixrelay errors` shows, then run {resume}."
    problem = f"schedule {schedule_id} has stopped at {why}"
    return sighting(key_of("stopped", schedule_id), since or now, problem, remedy)
