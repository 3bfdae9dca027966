"""Events on `subscription.<id>`. The last one says from where the log is posted to a subscriber."""

from datetime import datetime
from typing import ClassVar, Literal

from pixrelay_shared.events.base import Event

MoveCause = Literal["start", "rename", "replay", "skip"]


class SubscriptionMoved(Event, frozen=True, kw_only=True):
    """A subscription began, or an operator moved it. It is owed every public event past `after`."""

    stored_as: ClassVar[str] = "pixrelay.SubscriptionMoved.v1"
    subscription_id: str
    after: int
    why: MoveCause
    since: datetime | None = None
    """The time from which an operator asked for a replay."""
