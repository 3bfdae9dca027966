"""Records that an import is under way, since half a history would let works go out again."""

import shlex
from collections.abc import Callable
from hashlib import file_digest
from pathlib import Path

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import EventLog, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import ImportEnded, ImportEvent, ImportSource, ImportStarted
from pixrelay_shared.text import printable

CAUSE = Cause("import-pixivflow")

Sources = tuple[ImportSource, ...]


def identify(path: Path) -> ImportSource:
    with path.open("rb") as file:
        digest = file_digest(file, "sha256").hexdigest()
    return ImportSource(path=printable(str(path)), sha256=digest)


async def start_import(log: EventLog, source: ImportSource) -> bool:
    """Record the start, and return whether an earlier import of this database was unfinished."""
    before = await _append(
        log, lambda open: ImportStarted(source=source, unfinished=(*_without(open, source), source))
    )
    return before != _without(before, source)


async def end_import(log: EventLog, source: ImportSource) -> None:
    await _append(log, lambda open: ImportEnded(source=source, unfinished=_without(open, source)))


async def ensure_imports_finished(log: EventLog) -> None:
    for source in _unfinished(await log.last(subjects.IMPORTS)):
        raise PixrelayError(
            f"the import of {source.path} has not finished, so works that PixivFlow sent could "
            "go out again",
            remedy="Finish it, which repeats nothing. If that file is gone, first put a copy of "
            f"the database there.\n\n  pixrelay import-pixivflow {shlex.quote(source.path)}",
        )


async def _append(log: EventLog, event_for: Callable[[Sources], ImportEvent]) -> Sources:
    async def decide(last: Record | None) -> ImportEvent:
        return event_for(_unfinished(last))

    before, _ = await update_last(log, subjects.IMPORTS, decide, CAUSE)
    return _unfinished(before)


def _unfinished(record: Record | None) -> Sources:
    event = record.readable() if record else None
    return event.unfinished if isinstance(event, ImportEvent) else ()


def _without(sources: Sources, one: ImportSource) -> Sources:
    return tuple(each for each in sources if each.path != one.path and each.sha256 != one.sha256)
