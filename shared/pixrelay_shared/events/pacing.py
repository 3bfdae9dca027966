"""Events on `routes.pace.…`: what all replicas have lately asked of a service."""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import DeliveryId


class Spend(Struct, frozen=True):
    """A request that counts against a service's rates."""

    at: datetime
    """When it ended or, until then, when it began."""
    cost: int


class PaceRecorded(Event, frozen=True, kw_only=True):
    """A paced request began or ended. The event holds the whole state, so only the last is read."""

    stored_as: ClassVar[str] = "pixrelay.PaceRecorded.v1"
    spends: tuple[Spend, ...] = ()
    """Those that still count, oldest first."""
    not_before: datetime | None = None
    """The end of a wait that the service asked for."""
    holder: DeliveryId | None = None
    """The work whose messages are being posted. Others wait until it has ended."""
