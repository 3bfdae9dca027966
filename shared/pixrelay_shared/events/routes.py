"""Events on `routes.…`: which names share one history, and where deleted consumers stood."""

from typing import ClassVar, Literal

from msgspec import Struct, field

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import Lane

Duty = Literal[Lane, "reviews"]
"""What one of a route's consumers does: it serves a lane, or follows the reviews."""


class Move(Struct, frozen=True):
    """A chat got a new id. It applies while the config has the address with this hash."""

    address: str
    to: str


class Destination(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A place that works go to, whatever its route has been called."""

    names: tuple[str, ...]
    owned_under: tuple[str, ...] = field(name="claims")
    """The names on whose `work.…` subjects a pick must own a work. Usually its first name."""
    history: tuple[str, ...]
    """Every name under which an earlier pick or an import counts for it."""
    addresses: tuple[str, ...] = ()
    """A few bits of a hash of each URL that it has had."""
    is_legacy: bool = False
    """It has history from before addresses were recorded."""
    is_undecided: bool = False
    """It may be another destination under a new name, so nothing is sent to it."""
    moves: tuple[Move, ...] = ()


class RoutesRecorded(Event, frozen=True, kw_only=True):
    """The directory of routes changed. The event holds all of it, so only the last is read."""

    stored_as: ClassVar[str] = "pixrelay.RoutesRecorded.v1"
    destinations: tuple[Destination, ...]


class ConsumerRetired(Event, frozen=True, kw_only=True):
    """A consumer that the config has no use for may be deleted, and later go on from here."""

    stored_as: ClassVar[str] = "pixrelay.ConsumerRetired.v1"
    route: str
    duty: Duty
    through: int
    """It has handled every event up to this sequence."""
