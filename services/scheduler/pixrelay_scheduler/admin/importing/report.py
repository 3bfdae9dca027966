"""What an import took and left out. `import-pixivflow --json` prints these fields."""

from msgspec import Struct

_EXAMPLES = 3
_LONGEST_EXAMPLE = 80


class RowCounts(Struct):
    """How many rows of a table were imported, and how many left out."""

    taken: int = 0
    left: int = 0


class EventCounts(Struct):
    """How many events of a kind are new, and how many an earlier import appended."""

    new: int = 0
    known: int = 0


class Note(Struct, kw_only=True):
    """Rows of one table that were left out, or taken with a remark, for the same reason."""

    table: str
    taken: bool
    reason: str
    rows: int = 0
    examples: list[str] = []


class ImportReport(Struct, kw_only=True):
    """The result of an import, filled in as it goes."""

    database: str
    dry_run: bool
    tables: dict[str, RowCounts] = {}
    events: dict[str, EventCounts] = {}
    notes: list[Note] = []
    warnings: list[str] = []

    def take(self, table: str, example: str, *remarks: str) -> None:
        self.tables.setdefault(table, RowCounts()).taken += 1
        for remark in remarks:
            self._note(table, True, remark, example)

    def leave(self, table: str, example: str, reason: str) -> None:
        self.tables.setdefault(table, RowCounts()).left += 1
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
