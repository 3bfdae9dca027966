"""Events of `job.<kind>.<lower-cased key>`: a reviewer's refetch or recovery, once for each key."""

from typing import Any, ClassVar

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import SlotOpened


class JobAccepted(Event, frozen=True, kw_only=True):
    """Holds the whole slot, so that it can be opened from this event alone."""

    stored_as: ClassVar[str] = "pixrelay.JobAccepted.v1"
    params: dict[str, Any]
    """As the caller gave them, less the target. A replay must give the same."""
    slot: SlotOpened


class JobEventsAcked(Event, frozen=True, kw_only=True):
    stored_as: ClassVar[str] = "pixrelay.JobEventsAcked.v1"
    count: int
    """How many of the job's events the caller has acknowledged."""
