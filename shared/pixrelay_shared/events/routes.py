"""Events on `routes.directory`: which names of routes share one history."""

from typing import ClassVar

from msgspec import Struct, field

from pixrelay_shared.events.base import Event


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
