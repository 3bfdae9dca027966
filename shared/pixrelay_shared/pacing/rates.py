"""Works out when a service's rates allow the next request. No I/O."""

from msgspec import Struct


class Rate(Struct, frozen=True):
    """At most `cost` is spent in any span of `seconds`. A dearer request has a span to itself."""

    cost: int
    seconds: float


class Pace(Struct, frozen=True):
    """The rates that hold for one thing, such as a chat."""

    key: str
    """Names the thing. It may hold a secret, since only a few bits of its hash are stored."""
    rates: tuple[Rate, ...]
