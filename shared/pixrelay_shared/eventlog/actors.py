"""Says who is acting, so that every event of an operator's action names them and their reason.

The actor is kept in the context and written into the envelope. So no action has to pass it on,
and none can forget to.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

from msgspec import Struct

from pixrelay_shared.errors import UsageError
from pixrelay_shared.text import printable

LONGEST_NAME = 200
LONGEST_REASON = 500


class Actor(Struct, frozen=True):
    """Who acts, and why. pixrelay knows `via` itself, and takes the actor's word for the rest."""

    name: str
    via: str
    """`command line`, or the token that a request carried, as in `admin token`."""
    reason: str | None = None

    @classmethod
    def checked(cls, name: str, via: str, reason: str | None) -> Self:
        """Build one from what a person typed. A CloudEvents attribute is one printable line."""
        name = _one_line(name, "the actor's name", LONGEST_NAME)
        return cls(name, via, _one_line(reason or "", "the reason", LONGEST_REASON) or None)

    def __str__(self) -> str:
        return printable(f"{self.name} ({self.via})" + (f": {self.reason}" if self.reason else ""))


# A task that starts in an `acting` block inherits this list, which the block's end empties.
_acting: ContextVar[list[Actor]] = ContextVar("acting")


@contextmanager
def acting(actor: Actor) -> Iterator[None]:
    """Put `actor` on each event that the block appends, itself or through tasks that it starts."""
    token = _acting.set(held := [actor])
    try:
        yield
    finally:
        held.clear()
        _acting.reset(token)


def current_actor() -> Actor | None:
    return next(iter(_acting.get(())), None)


def _one_line(text: str, what: str, longest: int) -> str:
    line = printable(" ".join(text.split()))
    if len(line) > longest:
        raise UsageError(
            f"{what} has {len(line)} characters, and may have {longest}",
            remedy="Shorten it. Nothing was done.",
        )
    return line
