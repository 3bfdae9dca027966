"""The changes that an event can make to the tables."""

from msgspec import Struct

Values = dict[str, object]


class Change(Struct, frozen=True):
    """The values of one row, which `key` identifies."""

    table: str
    key: Values
    values: Values


class Insert(Change, frozen=True):
    """Adds the row."""


class Update(Change, frozen=True):
    """Sets absolute values, never increments, so that updates of one row can be merged."""
