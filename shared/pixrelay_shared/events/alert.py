"""Events on `alert.<number>`: what the alert URL at that place in `alerts.urls` has been told.

Each holds the whole state, so only the last is read.
"""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event


class Fault(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something that is wrong, and what to do about it."""

    key: str
    """Its kind, then a colon and what it concerns, as in `stopped:daily`."""
    since: datetime
    problem: str = ""
    remedy: str = ""
    mark: int = 0
    """For a fault that can recur while it stands, a number that grows each time."""


class News(Struct, frozen=True):
    """The content of one message."""

    started: tuple[Fault, ...] = ()
    ended: tuple[str, ...] = ()


class Told(Struct, frozen=True):
    """What all messages so far have said, counting one that is still to be sent."""

    standing: dict[str, datetime] = {}
    """The faults that have started and not ended, each with the time of its latest message."""
    marks: dict[str, int] = {}


class AlertClaimed(Event, frozen=True, kw_only=True):
    """A process is about to send a message. With no event after it, another does so at `due_at`."""

    stored_as: ClassVar[str] = "pixrelay.AlertClaimed.v1"
    told: Told
    news: News
    attempt: int
    due_at: datetime


class AlertFailed(Event, frozen=True, kw_only=True):
    """The alert service did not take the message, which is sent again at `due_at`."""

    stored_as: ClassVar[str] = "pixrelay.AlertFailed.v1"
    told: Told
    news: News
    attempt: int
    due_at: datetime
    why: str


class AlertSent(Event, frozen=True, kw_only=True):
    """The alert service has taken the message."""

    stored_as: ClassVar[str] = "pixrelay.AlertSent.v1"
    told: Told


AlertEvent = AlertClaimed | AlertFailed | AlertSent
