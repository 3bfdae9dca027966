"""Gives a schedule's past occurrences the slots that they never got. No service needs to run."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.slots.plan import plan_slot, scheduled_slot_id, with_destinations
from pixrelay_scheduler.slots.store import ImportedHistory, Slots
from pixrelay_shared.config import Config, Schedule
from pixrelay_shared.config.cron import cron_of
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events import subjects
from pixrelay_shared.events.slot import SlotOpened, Turn

ASKS_ABOVE = 10
"""More slots than this are opened only once the operator has confirmed their number."""
MOST_SLOTS = 400
MOST_OCCURRENCES = 5000

_FIRST_DAY_OF_PIXIV = datetime.fromisoformat("2007-09-10T00:00+09:00")
_TICK = timedelta(microseconds=1)
# A slot waits for those before it, each of which has its own limits.
_QUEUED_TIMEOUT_MS = 365 * 24 * 3600 * 1000


class Occurrence(Struct, frozen=True):
    """A fire of the schedule, in its zone. It is `missing` only until the backfill opens it."""

    slot_id: str
    at: datetime
    state: Literal["missing", "opened", "had_slot"]


class Backfill(Struct, frozen=True, kw_only=True):
    """The occurrences of a range, oldest first."""

    schedule_id: str
    occurrences: list[Occurrence]

    @property
    def missing(self) -> list[Occurrence]:
        return [each for each in self.occurrences if each.state == "missing"]

    @property
    def opened(self) -> list[Occurrence]:
        return [each for each in self.occurrences if each.state == "opened"]

    @property
    def is_long(self) -> bool:
        return len(self.missing) > ASKS_ABOVE


class LongRange(UsageError):
    """The backfill would open so many slots that it must be confirmed."""

    def __init__(self, slots: int) -> None:
        super().__init__(
            f"this would open {slots} slots, and more than {ASKS_ABOVE} must be confirmed",
            remedy="Confirm it, or shorten the range. Nothing was done.",
        )
        self.slots = slots


def parse_range(schedule: Schedule, start: str, end: str) -> tuple[datetime, datetime]:
    """Read both ends, which are inclusive and in the schedule's zone. A date is its whole day."""
    zone = ZoneInfo(schedule.timezone)

    def parse(text: str, name: str, time_of_a_date: str) -> datetime:
        moment = parse_moment(text.strip(), name=name, zone=zone, time_of_a_date=time_of_a_date)
        if moment is None:
            raise UsageError(f"{name} is empty", remedy="Give a date, such as 2026-03-01.")
        return moment

    return parse(start, "the range's start", "00:00"), parse(end, "the range's end", "23:59:59")


async def plan_backfill(
    log: EventLog, config: Config, now: datetime, schedule: Schedule, start: datetime, end: datetime
) -> Backfill:
    """List the occurrences from `start` to `end` that have come. It changes nothing."""
    if not config.targets_of(schedule):
        raise UsageError("there is no target to run", remedy="Add one to `targets`.")
    zone, imported = ZoneInfo(schedule.timezone), ImportedHistory(log)
    occurrences: dict[str, Occurrence] = {}
    for fire in _fires(schedule, start, end, now):
        id = scheduled_slot_id(schedule, fire)
        has_slot = await log.last(subjects.slot(id)) or await imported.slot(id)
        found = Occurrence(id, fire.astimezone(zone), "had_slot" if has_slot else "missing")
        occurrences.setdefault(id, found)  # a cron with seconds has one slot a minute
    planned = Backfill(schedule_id=schedule.id, occurrences=list(occurrences.values()))
    if (number := len(planned.missing)) > MOST_SLOTS:
        raise _too_long(f"{number} occurrences have no slot, and a backfill opens {MOST_SLOTS}")
    return planned


async def backfill(
    log: EventLog,
    config: Config,
    env: Mapping[str, str],
    now: datetime,
    schedule: Schedule,
    start: datetime,
    end: datetime,
    *,
    is_confirmed: bool = False,
) -> Backfill:
    """Open the missing slots, each to run when the one before it has ended. It does not wait.

    A slot has its occurrence's id, so a repeat or a rival opens only what is still missing.
    """
    planned = await plan_backfill(log, config, now, schedule, start, end)
    if planned.is_long and not is_confirmed:
        raise LongRange(len(planned.missing))
    if not (missing := planned.missing):
        return planned
    slots, directory, results = Slots(log), await record_routes(log, config, env), {}
    ids = [await _unfinished_before(slots, planned), *(each.slot_id for each in missing), None]
    for position, each in enumerate(missing):
        turn = Turn(after=ids[position], before=ids[position + 2])
        plan = with_destinations(_plan(config, schedule, each, turn, now), directory)
        results[each] = replace(each, state="opened" if await slots.open(plan) else "had_slot")
    return replace(planned, occurrences=[results.get(each, each) for each in planned.occurrences])


def _fires(schedule: Schedule, start: datetime, end: datetime, now: datetime) -> list[datetime]:
    if start > min(end, now):
        problem = "ends before it starts" if start > end else "starts in the future"
        raise UsageError(f"the range {problem}", remedy="Give the earlier of two past times first.")
    if start < _FIRST_DAY_OF_PIXIV:
        raise UsageError("the range starts before Pixiv did", remedy="Check its year.")
    cron, fires = cron_of(schedule), list[datetime]()
    fire = cron.next_after(start - _TICK)
    while fire <= min(end, now):
        if len(fires) == MOST_OCCURRENCES:
            raise _too_long(f"the range has more than {MOST_OCCURRENCES} occurrences")
        fires.append(fire)
        fire = cron.next_after(fire)
    return fires


async def _unfinished_before(slots: Slots, planned: Backfill) -> str | None:
    """Find where a backfill that was cut short left off, so that the rest follows in order."""
    first = planned.occurrences.index(planned.missing[0])
    slot = await slots.find(planned.occurrences[first - 1].slot_id) if first else None
    return slot.id if slot and slot.opened.turn and not slot.finished else None


def _plan(
    config: Config, schedule: Schedule, occurrence: Occurrence, turn: Turn, now: datetime
) -> SlotOpened:
    slot = plan_slot(
        config,
        schedule,
        slot_id=occurrence.slot_id,
        kind="scheduled",
        trigger="backfill",
        occurrence_at=occurrence.at.astimezone(UTC),
        now=now,
    )
    # An operator asked for it, so it neither obeys the schedule's limits nor counts against them.
    rules = replace(slot.rules, queued_timeout_ms=_QUEUED_TIMEOUT_MS)
    return replace(slot, rules=rules, limits=None, turn=turn)


def _too_long(problem: str) -> UsageError:
    return UsageError(problem, remedy="Backfill a shorter range at a time. Nothing was done.")
