"""Events on `clock.…` and `schedule.…`: a schedule's fires, and its status."""

from datetime import datetime
from typing import ClassVar, Literal

from msgspec import Struct, field

from pixrelay_shared.events.base import Event

MissCause = Literal["downtime", "paused", "stopped", "min_interval", "no_targets", "other_cron"]


class _Clock(Event, frozen=True, kw_only=True):
    """The state of a clock: each fire up to `through` has a slot or is recorded as missed."""

    schedule_id: str
    cron: str
    timezone: str
    through: datetime


class ClockStarted(_Clock, frozen=True, kw_only=True):
    """A process took up this cron and zone. If they are new, earlier fires were never due."""

    stored_as: ClassVar[str] = "pixrelay.ClockStarted.v1"


class OccurrenceFired(_Clock, frozen=True, kw_only=True):
    """The fire at `through` has its slot."""

    stored_as: ClassVar[str] = "pixrelay.OccurrenceFired.v1"
    slot_id: str


class OccurrenceMissed(_Clock, frozen=True, kw_only=True):
    """The fires from `first` to `through` got no slot."""

    stored_as: ClassVar[str] = "pixrelay.OccurrenceMissed.v1"
    first: datetime
    count: int
    why: MissCause


ClockEvent = ClockStarted | OccurrenceFired | OccurrenceMissed


class Counted(Struct, frozen=True):
    """Which slot events have been counted, by sequence. They may be handled in any order."""

    floor: int
    """No event up to here counts any more."""
    recent: tuple[int, ...] = ()


class ScheduleStatus(Struct, frozen=True, kw_only=True):
    """Whether a schedule may open slots, and the counts that decide it."""

    paused: bool = False
    stopped: Literal["max_executions", "max_consecutive_failures"] | None = None
    stopped_by: str | None = None
    """The slot that reached the limit."""
    executions: int = 0
    failures: int = 0
    """In a row."""
    credentials: str = ""
    """Tells whether the Pixiv token has changed since the last failure."""
    last_occurrence_at: datetime | None = None
    last_failure_at: datetime | None = None
    opened_through: int = 0
    finished_through: int = 0
    """The highest sequences counted. Each is the floor where the field below is absent."""
    opened: Counted | None = None
    failed: Counted | None = None


class _Status(Event, frozen=True, kw_only=True):
    """A schedule's whole status, so that only the subject's last event need be read."""

    schedule_id: str
    status: ScheduleStatus = field(name="standing")


class SlotCounted(_Status, frozen=True, kw_only=True):
    """A slot's opening or its end was counted against the schedule's limits."""

    stored_as: ClassVar[str] = "pixrelay.SlotCounted.v1"


class ScheduleStopped(_Status, frozen=True, kw_only=True):
    """The schedule has reached `maxExecutions` or `maxConsecutiveFailures`."""

    stored_as: ClassVar[str] = "pixrelay.ScheduleStopped.v1"


class SchedulePaused(_Status, frozen=True, kw_only=True):
    """An operator has paused the schedule."""

    stored_as: ClassVar[str] = "pixrelay.SchedulePaused.v1"


class ScheduleResumed(_Status, frozen=True, kw_only=True):
    """A pause or a stop was lifted."""

    stored_as: ClassVar[str] = "pixrelay.ScheduleResumed.v1"
    by: Literal["operator", "config"]


StatusEvent = SlotCounted | ScheduleStopped | SchedulePaused | ScheduleResumed
