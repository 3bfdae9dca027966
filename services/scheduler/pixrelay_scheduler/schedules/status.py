"""Whether a schedule may open a slot: pauses, and the limits on runs and failures."""

from datetime import datetime, timedelta
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.config import Schedule
from pixrelay_shared.events.schedule import (
    Counted,
    MissCause,
    SchedulePaused,
    ScheduleResumed,
    ScheduleStatus,
    ScheduleStopped,
    SlotCounted,
    StatusEvent,
)
from pixrelay_shared.events.slot import SlotFinished, SlotOpened

# A slot still counts after this many later ones have been counted before it.
_MOST_RECENT = 50


class CountOpening(Struct, frozen=True):
    slot: SlotOpened
    seq: int


class CountEnd(Struct, frozen=True):
    slot: SlotOpened
    finished: SlotFinished
    seq: int


class Pause(Struct, frozen=True):
    pass


class Resume(Struct, frozen=True):
    """Ends a pause and a stop, and starts the counts afresh."""


class Reconsider(Struct, frozen=True):
    """Lifts a stop whose cause the config has removed."""

    schedule: Schedule
    credentials: str


Command = CountOpening | CountEnd | Pause | Resume | Reconsider


def decide(id: str, standing: ScheduleStatus, command: Command) -> StatusEvent | None:
    match command:
        case CountOpening(slot, seq):
            return _count_opening(standing, slot, seq)
        case CountEnd(slot, finished, seq):
            return _count_end(standing, slot, finished, seq)
        case Pause():
            paused = replace(standing, paused=True)
            return None if standing.paused else SchedulePaused(schedule_id=id, standing=paused)
        case Resume():
            if not (standing.paused or standing.stopped):
                return None
            fresh = replace(_lifted(standing), executions=0) if standing.stopped else standing
            return ScheduleResumed(
                schedule_id=id, standing=replace(fresh, paused=False), by="operator"
            )
        case Reconsider(schedule, credentials):
            if not standing.stopped or is_stopped(standing, schedule, credentials):
                return None
            return ScheduleResumed(schedule_id=id, standing=_lifted(standing), by="config")
        case _:
            assert_never(command)


def is_stopped(standing: ScheduleStatus, schedule: Schedule, credentials: str) -> bool:
    """A higher limit ends a stop, and a new Pixiv token ends one for failures."""
    if standing.stopped == "max_executions":
        return _has_reached(standing.executions, schedule.max_executions)
    has_failed_enough = _has_reached(standing.failures, schedule.max_consecutive_failures)
    return bool(standing.stopped) and has_failed_enough and standing.credentials == credentials


def refusal(standing: ScheduleStatus, schedule: Schedule, fire: datetime) -> MissCause | None:
    if standing.paused or standing.stopped:
        return "paused" if standing.paused else "stopped"
    last = standing.last_occurrence_at
    too_soon = last and abs(fire - last) < timedelta(milliseconds=schedule.min_interval)
    return "min_interval" if too_soon else None


def earliest_start(standing: ScheduleStatus, schedule: Schedule) -> datetime | None:
    if not (standing.failures and standing.last_failure_at):
        return None
    return standing.last_failure_at + timedelta(milliseconds=schedule.failure_retry_delay)


def _count_opening(standing: ScheduleStatus, slot: SlotOpened, seq: int) -> StatusEvent | None:
    opened = standing.opened or Counted(standing.opened_through)
    if slot.limits is None or not slot.limits.counts_openings or _holds(opened, seq):
        return None
    counted = replace(standing, executions=standing.executions + 1, opened=_with(opened, seq))
    if seq > standing.opened_through:
        counted = replace(counted, last_occurrence_at=slot.occurrence_at, opened_through=seq)
    if not standing.stopped and _has_reached(counted.executions, slot.limits.max_executions):
        stopped = replace(counted, stopped="max_executions", stopped_by=slot.slot_id)
        return ScheduleStopped(schedule_id=slot.schedule_id, standing=stopped)
    return SlotCounted(schedule_id=slot.schedule_id, standing=counted)


def _count_end(
    standing: ScheduleStatus, slot: SlotOpened, finished: SlotFinished, seq: int
) -> StatusEvent | None:
    failed = standing.failed or Counted(standing.finished_through)
    if slot.limits is None or _holds(failed, seq):
        return None
    counted = replace(standing, finished_through=max(seq, standing.finished_through))
    if finished.business_status != "failed":
        later = tuple(each for each in failed.recent if each > seq)
        if standing.stopped or standing.failures == len(later):
            return None
        counted = replace(counted, failures=len(later), failed=Counted(seq, later))
        return SlotCounted(schedule_id=slot.schedule_id, standing=counted)
    counted = replace(counted, failures=standing.failures + 1, failed=_with(failed, seq))
    if seq > standing.finished_through:
        counted = replace(counted, last_failure_at=finished.at, credentials=slot.limits.credentials)
    if not standing.stopped and _has_reached(counted.failures, slot.limits.max_failures):
        stopped = replace(counted, stopped="max_consecutive_failures", stopped_by=slot.slot_id)
        return ScheduleStopped(schedule_id=slot.schedule_id, standing=stopped)
    return SlotCounted(schedule_id=slot.schedule_id, standing=counted)


def _holds(counted: Counted, seq: int) -> bool:
    return seq <= counted.floor or seq in counted.recent


def _with(counted: Counted, seq: int) -> Counted:
    recent = tuple(sorted((*counted.recent, seq)))
    if len(recent) > _MOST_RECENT:
        return Counted(recent[0], recent[1:])
    return Counted(counted.floor, recent)


def _has_reached(count: int, limit: int | None) -> bool:
    return limit is not None and count >= limit


def _lifted(standing: ScheduleStatus) -> ScheduleStatus:
    return replace(standing, stopped=None, stopped_by=None, failures=0, failed=None)
