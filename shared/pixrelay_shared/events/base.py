"""The base class of all events."""

from typing import ClassVar

from msgspec import Struct


class Event(Struct, frozen=True):
    """A fact that can be appended to the log, under the type name in `stored_as`."""

    stored_as: ClassVar[str]


class Unreadable(Event, frozen=True):
    """A message that this version cannot decode. It is shown, and never acted on."""

    why: str


def short_name(stored_as: str) -> str:
    """Return `SlotOpened` for `pixrelay.SlotOpened.v1`."""
    return stored_as.removeprefix("pixrelay.").removesuffix(".v1")
