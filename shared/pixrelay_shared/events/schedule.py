"""Events of `clock.<schedule>`: how far the schedule's own clock has come, and what it missed."""

from datetime import datetime
from typing import ClassVar, Literal

from pixrelay_shared.events.base import Event

MissCause = Literal["downtime", "paused", "stopped", "min_interval", "no_targets"]


class ClockEvent(Event, frozen=True, kw_only=True):
    """Every fire up to `through` is accounted for, so only the subject's last event is read."""

    schedule_id: str
    cron: str
    timezone: str
    through: datetime


class ClockStarted(ClockEvent, frozen=True, kw_only=True):
    """The schedule is new, or has a new cron or zone. Earlier fires were never due."""

    stored_as: ClassVar[str] = "pixrelay.ClockStarted.v1"


class OccurrenceFired(ClockEvent, frozen=True, kw_only=True):
    stored_as: ClassVar[str] = "pixrelay.OccurrenceFired.v1"
    slot_id: str


class OccurrenceMissed(ClockEvent, frozen=True, kw_only=True):
    """The fires from `first` to `through` got no slot."""

    stored_as: ClassVar[str] = "pixrelay.OccurrenceMissed.v1"
    first: datetime
    count: int
    why: MissCause
