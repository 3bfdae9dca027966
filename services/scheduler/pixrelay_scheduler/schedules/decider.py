"""Decides a schedule's status: pauses, and the limits on runs and failures."""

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
    """Count a slot against `maxExecutions`."""

    slot: SlotOpened
    seq: int


class CountEnd(Struct, frozen=True):
    """Count a slot's end against `maxConsecutiveFailures`."""

    slot: SlotOpened
    finished: SlotFinished
    seq: int


class Pause(Struct, frozen=True):
    """Open no slots until a resume."""


class Resume(Struct, frozen=True):
    """End a pause or a stop. After a stop the counts start afresh."""


class Reconsider(Struct, frozen=True):
    """Lift a stop whose cause the config has removed."""

    schedule: Schedule
    credentials: str


Command = CountOpening | CountEnd | Pause | Resume | Reconsider


def decide(id: str, status: ScheduleStatus, command: Command) -> StatusEvent | None:
    match command:
        case CountOpening(slot, seq):
            return _count_opening(status, slot, seq)
        case CountEnd(slot, finished, seq):
            return _count_end(status, slot, finished, seq)
        case Pause():
            paused = replace(status, paused=True)
            return None if status.paused else SchedulePaused(schedule_id=id, status=paused)
        case Resume():
            if not (status.paused or status.stopped):
                return None
            fresh = replace(_lifted(status), executions=0) if status.stopped else status
            return ScheduleResumed(
                schedule_id=id, status=replace(fresh, paused=False), by="operator"
            )
        case Reconsider(schedule, credentials):
            if not status.stopped or is_stopped(status, schedule, credentials):
                return None
            return ScheduleResumed(schedule_id=id, status=_lifted(status), by="config")
        case _:
            assert_never(command)


def is_stopped(status: ScheduleStatus, schedule: Schedule, credentials: str) -> bool:
    """Tell whether a stop still holds. A higher limit or a new Pixiv token may have ended it."""
    if status.stopped == "max_executions":
        return _has_reached(status.executions, schedule.max_executions)
    has_failed_enough = _has_reached(status.failures, schedule.max_consecutive_failures)
    return bool(status.stopped) and has_failed_enough and status.credentials == credentials


def refusal(status: ScheduleStatus, schedule: Schedule, fire: datetime) -> MissCause | None:
    if status.paused or status.stopped:
        return "paused" if status.paused else "stopped"
    last = status.last_occurrence_at
    too_soon = last and abs(fire - last) < timedelta(milliseconds=schedule.min_interval)
    return "min_interval" if too_soon else None


def earliest_start(status: ScheduleStatus, schedule: Schedule) -> datetime | None:
    if not (status.failures and status.last_failure_at):
        return None
    return status.last_failure_at + timedelta(milliseconds=schedule.failure_retry_delay)


def _count_opening(status: ScheduleStatus, slot: SlotOpened, seq: int) -> StatusEvent | None:
    opened = status.opened or Counted(status.opened_through)
    if slot.limits is None or not slot.limits.counts_openings or _holds(opened, seq):
        return None
    counted = replace(status, executions=status.executions + 1, opened=_with(opened, seq))
    if seq > status.opened_through:
        counted = replace(counted, last_occurrence_at=slot.occurrence_at, opened_through=seq)
    if not status.stopped and _has_reached(counted.executions, slot.limits.max_executions):
        stopped = replace(counted, stopped="max_executions", stopped_by=slot.slot_id)
        return ScheduleStopped(schedule_id=slot.schedule_id, status=stopped)
    return SlotCounted(schedule_id=slot.schedule_id, status=counted)


def _count_end(
    status: ScheduleStatus, slot: SlotOpened, finished: SlotFinished, seq: int
) -> StatusEvent | None:
    failed = status.failed or Counted(status.finished_through)
    if slot.limits is None or _holds(failed, seq):
        return None
    counted = replace(status, finished_through=max(seq, status.finished_through))
    if finished.business_status != "failed":
        later = tuple(each for each in failed.recent if each > seq)
        if status.stopped or status.failures == len(later):
            return None
        counted = replace(counted, failures=len(later), failed=Counted(seq, later))
        return SlotCounted(schedule_id=slot.schedule_id, status=counted)
    counted = replace(counted, failures=status.failures + 1, failed=_with(failed, seq))
    if seq > status.finished_through:
        counted = replace(counted, last_failure_at=finished.at, credentials=slot.limits.credentials)
    if not status.stopped and _has_reached(counted.failures, slot.limits.max_failures):
        stopped = replace(counted, stopped="max_consecutive_failures", stopped_by=slot.slot_id)
        return ScheduleStopped(schedule_id=slot.schedule_id, status=stopped)
    return SlotCounted(schedule_id=slot.schedule_id, status=counted)


def _holds(counted: Counted, seq: int) -> bool:
    return seq <= counted.floor or seq in counted.recent


def _with(counted: Counted, seq: int) -> Counted:
    recent = tuple(sorted((*counted.recent, seq)))
    if len(recent) > _MOST_RECENT:
        return Counted(recent[0], recent[1:])
    return Counted(counted.floor, recent)


def _has_reached(count: int, limit: int | None) -> bool:
    return limit is not None and count >= limit


def _lifted(status: ScheduleStatus) -> ScheduleStatus:
    return replace(status, stopped=None, stopped_by=None, failures=0, failed=None)
