"""The base of all events, and the registry of their stored type names."""

from typing import Any, ClassVar

from msgspec import Struct

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event(Struct, frozen=True):
    """A fact. A subclass that sets `stored_as` can be appended to the log."""

    stored_as: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        name = vars(cls).get("stored_as")
        if name and EVENT_TYPES.setdefault(name, cls) is not cls:
            raise TypeError(f"two events are stored as {name}")


class Unreadable(Event, frozen=True):
    """Stands for a message that this version cannot decode. It is shown, never acted on."""

    why: str
