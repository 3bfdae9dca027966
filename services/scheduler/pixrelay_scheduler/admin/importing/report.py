"""What an import took and left."""

from msgspec import Struct

_EXAMPLES = 3
_LONGEST_EXAMPLE = 80


class Rows(Struct):
    taken: int = 0
    left: int = 0


class Events(Struct):
    new: int = 0
    known: int = 0
    """An earlier import has said as much."""


class Note(Struct, kw_only=True):
    """Rows of one table that were left, or taken with a doubt, for one reason."""

    table: str
    taken: bool
    reason: str
    rows: int = 0
    examples: list[str] = []


class Report(Struct, kw_only=True):
    database: str
    dry_run: bool
    tables: dict[str, Rows] = {}
    events: dict[str, Events] = {}
    notes: list[Note] = []
    warnings: list[str] = []

    def take(self, table: str, example: str, *doubts: str) -> None:
        self.tables.setdefault(table, Rows()).taken += 1
        for doubt in doubts:
            self._note(table, True, doubt, example)

    def leave(self, table: str, example: str, reason: str) -> None:
        self.tables.setdefault(table, Rows()).left += 1
        self._note(table, False, reason, example)

    def _note(self, table: str, taken: bool, reason: str, example: str) -> None:
        note = next((n for n in self.notes if (n.table, n.reason) == (table, reason)), None)
        if note is None:
            note = Note(table=table, taken=taken, reason=reason)
            self.notes.append(note)
        note.rows += 1
        example = example[:_LONGEST_EXAMPLE]
        if len(note.examples) < _EXAMPLES and example not in note.examples:
            note.examples.append(example)
