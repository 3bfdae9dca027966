"""Writes a batch of events: new rows by COPY, with the batch's own updates folded into them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from psycopg import sql

from pixrelay_scheduler.projection.rows import Change, Insert, Values, changes
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.postgres import Connection
from pixrelay_shared.records import Record

_EVENT_COLUMNS = (
    "seq", "id", "subject", "type", "time", "correlation_id", "causation_id", "data", "raw",
)  # fmt: skip
# PostgreSQL stores no NUL, in text or in jsonb, and one would stall the projection for ever.
_ESCAPED_NUL = re.compile(r"(?<!\\)((?:\\\\)*)\\u0000")


async def write(connection: Connection, records: Sequence[Record], *, copied: int) -> None:
    """Events up to sequence `copied` are in the raw copy already."""
    await copy_events(connection, [record for record in records if record.seq > copied])
    await _project(connection, records)
    await connection.execute(
        "UPDATE checkpoint SET seq = %s, event_id = %s", [records[-1].seq, records[-1].id]
    )


async def copy_events(connection: Connection, records: Sequence[Record]) -> None:
    rows = (
        (r.seq, r.id, r.subject, r.type, r.time, r.correlation_id, r.causation_id, _data(r), r.raw)
        for r in records
    )
    await _copy(connection, "events", _EVENT_COLUMNS, rows)


async def _project(connection: Connection, records: Sequence[Record]) -> None:
    inserts: defaultdict[tuple[str, tuple[str, ...]], list[Iterable[object]]] = defaultdict(list)
    updates: defaultdict[tuple[str, tuple[str, ...], tuple[str, ...]], list[list[object]]]
    updates = defaultdict(list)
    for change in _merged(records):
        if isinstance(change, Insert):
            row = change.key | change.values
            inserts[change.table, tuple(row)].append(row.values())
        else:
            parameters = [*change.values.values(), *change.key.values()]
            shape = (change.table, tuple(change.values), tuple(change.key))
            updates[shape].append([_storable(value) for value in parameters])
    for (table, columns), rows in inserts.items():
        await _copy(connection, table, columns, rows)
    for (table, columns, key), parameter_lists in updates.items():
        statement = sql.SQL("UPDATE {} SET {} WHERE {}").format(
            sql.Identifier(table), _each_equals(columns, ", "), _each_equals(key, " AND ")
        )
        await connection.cursor().executemany(statement, parameter_lists)


def _merged(records: Sequence[Record]) -> Iterable[Change]:
    """One change for each row, so that the order between rows no longer matters."""
    by_row: dict[tuple[object, ...], Change] = {}
    for record in records:
        for change in changes(record):
            first = by_row.setdefault((change.table, *change.key.values()), change)
            values: Values = first.values
            values.update(change.values)
    return by_row.values()


def _each_equals(columns: Iterable[str], separator: str) -> sql.Composed:
    pairs = (sql.SQL("{} = %s").format(sql.Identifier(column)) for column in columns)
    return sql.SQL(separator).join(pairs)


async def _copy(
    connection: Connection, table: str, columns: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(
        sql.Identifier(table), sql.SQL(", ").join(map(sql.Identifier, columns))
    )
    async with connection.cursor().copy(statement) as copy:
        for row in rows:
            await copy.write_row([_storable(value) for value in row])


def _storable(value: object) -> object:
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    return [_storable(item) for item in value] if isinstance(value, list) else value


def _data(record: Record) -> str | None:
    if isinstance(record.event, Unreadable):
        return None
    text = msgspec.json.encode(record.event).decode()
    return _ESCAPED_NUL.sub("\\1\ufffd", text) if "\\u0000" in text else text
