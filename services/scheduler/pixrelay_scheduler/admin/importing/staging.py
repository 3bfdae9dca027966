"""Holds the events of an import on disk, so that a large one costs no more memory than a small."""

import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import msgspec

from pixrelay_scheduler.admin.importing.translate import WorkMention
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import ReserveImported, SlotImported, WorkImported
from pixrelay_shared.events.slot import DISK

Imported = WorkImported | SlotImported | ReserveImported

_SCHEMA = """
CREATE TABLE mentions (work_type TEXT, work_id INTEGER, route TEXT, arrived INTEGER);
CREATE TABLE events (subject TEXT PRIMARY KEY, is_slot INTEGER, json BLOB);
"""


def subject_of(event: Imported) -> str:
    match event:
        case WorkImported():
            return subjects.imported_work(event.work_type, event.work_id)
        case SlotImported():
            return subjects.imported_slot(event.slot_id)
        case ReserveImported(target_id=target_id, topic=topic, work=work):
            return subjects.join("history", "reserve", target_id, topic, work.type, work.id)


class EventSpool:
    """A temporary database that merges all mentions of a work into one event."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # a temporary file, which SQLite deletes
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def add_mention(self, work: WorkMention) -> None:
        rows = [(kind, work.work_id, work.route, work.arrived) for kind in work.work_types]
        self._db.executemany("INSERT INTO mentions VALUES (?, ?, ?, ?)", rows)

    def add(self, event: SlotImported | ReserveImported) -> None:
        row = (subject_of(event), isinstance(event, SlotImported), msgspec.json.encode(event))
        self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", row)

    def events(self) -> Iterator[Imported]:
        """Yield one event for each subject. Works come first, since they prevent repeats."""
        yield from self._works()
        for is_slot, json in self._db.execute("SELECT is_slot, json FROM events"):
            yield msgspec.json.decode(json, type=SlotImported if is_slot else ReserveImported)

    def _works(self) -> Iterator[WorkImported]:
        mentions = self._db.execute("SELECT * FROM mentions ORDER BY work_type, work_id")
        for (work_type, work_id), group in groupby(mentions, itemgetter(0, 1)):
            seen = {(route, bool(arrived)) for _, _, route, arrived in group}
            if routes := {route for route, arrived in seen if arrived}:
                yield WorkImported(
                    work_type=work_type,
                    work_id=work_id,
                    routes=tuple(sorted(routes - {None})),
                    everywhere=None in routes or seen == {(DISK, True)},
                )
