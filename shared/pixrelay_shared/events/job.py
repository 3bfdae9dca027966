"""Events on `job.<kind>.<key>`: a reviewer's refetch or recovery, accepted once for each key."""

from typing import Any, ClassVar

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import SlotOpened


class JobAccepted(Event, frozen=True, kw_only=True):
    """A job was accepted. The event holds the whole slot, which can be opened from it alone."""

    stored_as: ClassVar[str] = "pixrelay.JobAccepted.v1"
    params: dict[str, Any]
    """As the caller gave them, less the target. A replay must give the same."""
    slot: SlotOpened


class JobEventsAcked(Event, frozen=True, kw_only=True):
    """The caller has acknowledged a job's first events."""

    stored_as: ClassVar[str] = "pixrelay.JobEventsAcked.v1"
    count: int
    """How many of the job's events the caller has acknowledged."""
