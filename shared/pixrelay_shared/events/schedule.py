"""Events of `schedule.<id>`: what became of the schedule's own clock."""

from datetime import datetime
from typing import ClassVar, Literal

from pixrelay_shared.events.base import Event


class OccurrenceMissed(Event, frozen=True, kw_only=True):
    """Fires from `first` to `last` got no slot."""

    stored_as: ClassVar[str] = "pixrelay.OccurrenceMissed.v1"
    schedule_id: str
    first: datetime
    last: datetime
    count: int
    why: Literal["downtime", "paused", "stopped", "min_interval", "no_targets"]
