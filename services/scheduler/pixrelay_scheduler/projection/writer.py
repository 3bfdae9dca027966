"""Writes a batch of events: new rows by COPY, with the batch's own updates folded into them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from psycopg import sql

from pixrelay_scheduler.projection.changes import changes
from pixrelay_scheduler.projection.database import Connection
from pixrelay_scheduler.projection.queries import execute
from pixrelay_scheduler.projection.rows import Change, Insert
from pixrelay_scheduler.projection.work_changes import reviewed_subject
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.outcome import ReviewOutcome

_Columns = tuple[str, ...]

_COPY_EVENTS = """
    COPY events (seq, id, subject, type, time, correlation_id, causation_id, readable, raw)
    FROM STDIN (FORMAT BINARY)
"""
_MOVE_CHECKPOINT = """
    UPDATE checkpoint
       SET seq = %(seq)s, works_seq = %(seq)s, counts_seq = %(seq)s, event_id = %(id)s
"""
_EVENT_TYPES = ("int8", "text", "text", "text", "timestamptz", "text", "text", "bool", "bytea")


async def write(connection: Connection, records: Sequence[Record], *, copied: int) -> None:
    """Project the records, copy those past `copied`, and move the checkpoint.

    The caller must count their tags in the same transaction.
    """
    await copy_events(connection, [record for record in records if record.seq > copied])
    await _project(connection, records)
    await connection.execute(_MOVE_CHECKPOINT, {"seq": records[-1].seq, "id": records[-1].id})


async def count_tags(connection: Connection, records: Sequence[Record]) -> None:
    """Add the verdicts among these records, which have just been written, to `tag_counts`."""
    verdicts = (each.event for each in records if isinstance(each.event, ReviewOutcome))
    if subjects := list(map(reviewed_subject, verdicts)):
        await execute(connection, "count_tags", subjects=subjects)


async def recount_tags(connection: Connection) -> None:
    """Fill `tag_counts` afresh from all verdicts."""
    await connection.execute("DELETE FROM tag_counts")
    await execute(connection, "count_tags", subjects=None)


async def copy_events(connection: Connection, records: Sequence[Record]) -> None:
    async with connection.cursor().copy(_COPY_EVENTS) as copy:
        copy.set_types(_EVENT_TYPES)
        for r in records:
            is_readable = not isinstance(r.event, Unreadable)
            row = [r.seq, r.id, r.subject, r.type, r.time, r.correlation_id, r.causation_id]
            await copy.write_row([*(_storable(row) if _has_nul(r) else row), is_readable, r.raw])


async def _project(connection: Connection, records: Sequence[Record]) -> None:
    inserts: defaultdict[tuple[str, _Columns], list[Iterable[object]]] = defaultdict(list)
    updates: defaultdict[tuple[str, _Columns, _Columns], list[list[object]]] = defaultdict(list)
    for change in _merged(records):
        if isinstance(change, Insert):
            row = change.key | change.values
            inserts[change.table, tuple(row)].append(row.values())
        else:
            parameters = [*change.values.values(), *change.key.values()]
            shape = (change.table, tuple(change.values), tuple(change.key))
            updates[shape].append(parameters)
    for (table, columns), rows in inserts.items():
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(
            sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns))
        )
        async with connection.cursor().copy(statement) as copy:
            for values in rows:
                await copy.write_row(tuple(values))
    for (table, columns, key), parameter_lists in updates.items():
        statement = sql.SQL("UPDATE {} SET {} WHERE {}").format(
            sql.Identifier(table), _each_equals(columns, ", "), _each_equals(key, " AND ")
        )
        await connection.cursor().executemany(statement, parameter_lists)


def _merged(records: Sequence[Record]) -> Iterable[Change]:
    """Merge the changes of each row into one, so that their order no longer matters."""
    by_row: dict[tuple[object, ...], Change] = {}
    for record in records:
        has_nul = _has_nul(record)
        for change in changes(record):
            if has_nul:
                change = type(change)(change.table, _storable(change.key), _storable(change.values))
            first = by_row.setdefault((change.table, *change.key.values()), change)
            first.values.update(change.values)
    return by_row.values()


def _each_equals(columns: Iterable[str], separator: str) -> sql.Composed:
    pairs = (sql.SQL("{} = %s").format(sql.Identifier(column)) for column in columns)
    return sql.SQL(separator).join(pairs)


def _has_nul(record: Record) -> bool:
    """Whether the record holds a NUL, which PostgreSQL refuses in text."""
    return b"\\u0000" in record.raw or "\0" in record.subject


def _storable(value: Any) -> Any:
    match value:
        case str():
            return value.replace("\0", "\ufffd")
        case list():
            return [_storable(item) for item in value]
        case dict():
            return {name: _storable(item) for name, item in value.items()}
    return value
