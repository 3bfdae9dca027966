"""Folds the log afresh into temporary tables, to check, replace or look back on the projection.

The temporary tables have the projection's names and come first in the search path, so the same
code writes and the same queries read them. They vanish with the connection, even after a kill.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from itertools import takewhile

from msgspec import Struct
from psycopg import sql

from pixrelay_scheduler.projection import writer
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.projection.schema import migrate, migrations
from pixrelay_shared.integrity import ensure_copy_is_in_log
from pixrelay_shared.log import EventLog
from pixrelay_shared.postgres import Connection, Database


class Difference(Struct, frozen=True, kw_only=True):
    table: str
    key: dict[str, object]
    stored: dict[str, object] | None
    """The columns that differ, or None if the row is missing."""
    replayed: dict[str, object] | None


class Verification(Struct, frozen=True, kw_only=True):
    events: int
    difference: Difference | None


class _Table(Struct, frozen=True):
    name: str
    columns: list[str]
    key: list[str]


async def verify(database: Database, log: EventLog) -> Verification:
    async with Projector(database, log).caught_up() as connection:
        tables = await _create_temporary_tables(connection)
        async with connection.transaction():
            # One snapshot, so that a running scheduler's progress is no difference.
            await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            position = await _fold(connection, log, through=await _checkpoint(connection, database))
            for table in tables:
                if difference := await _first_difference(connection, database, table):
                    return Verification(events=position, difference=difference)
    return Verification(events=position, difference=None)


async def rebuild(database: Database, log: EventLog) -> int:
    """Replace the projection's rows in one transaction. Returns the number of events."""
    async with database.connect() as connection:
        await migrate(connection, database.schema)
        await ensure_copy_is_in_log(connection, log)
        tables = await _create_temporary_tables(connection)
        for table in tables:  # one that was dropped by hand
            create = "CREATE TABLE IF NOT EXISTS {stored} (LIKE {fresh} INCLUDING ALL)"
            await connection.execute(_statement(create, database, table))
        anything = "SELECT FROM {schema}.events UNION ALL SELECT FROM {schema}.slots LIMIT 1"
        schema = sql.Identifier(database.schema)
        is_new = not (await connection.execute(sql.SQL(anything).format(schema=schema))).rowcount
        if not is_new or await _checkpoint(connection, database) != 0:
            return await _replace_rows(connection, database, log, tables)
    async with Projector(database, log).caught_up() as connection:
        return await _checkpoint(connection, database)


@asynccontextmanager
async def as_of(database: Database, log: EventLog, moment: datetime) -> AsyncIterator[Connection]:
    """A connection whose tables show the state at that moment. The projection is not touched."""
    async with database.connect() as connection:
        await _create_temporary_tables(connection)
        await _fold(connection, log, through=await log.head(), until=moment)
        yield connection


async def _replace_rows(
    connection: Connection, database: Database, log: EventLog, tables: list[_Table]
) -> int:
    position = await _fold(connection, log, through=await log.head())
    async with connection.transaction():
        # Projectors wait from here on, so only the last few events are folded under the lock.
        lock = sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE")
        await connection.execute(lock.format(sql.Identifier(database.schema, "checkpoint")))
        position = await _fold(connection, log, after=position, through=await log.head())
        for table in tables:
            steps = _MEND if table.name == "events" else _REPLACE
            await connection.execute(_statement(steps, database, table))
    return position


_REPLACE = "DELETE FROM {stored}; INSERT INTO {stored} ({columns}) SELECT {columns} FROM {fresh}"
# The raw copy may be all that is left of a lost stream one day, so it is never emptied.
_MEND = """
    DELETE FROM {stored} s USING {fresh} f WHERE s.seq = f.seq AND ({s}) IS DISTINCT FROM ({f});
    INSERT INTO {stored} ({columns})
    SELECT {f} FROM {fresh} f WHERE NOT EXISTS (SELECT FROM {stored} s WHERE s.seq = f.seq)
"""
_FIRST_DIFFERENCE = """
    SELECT to_jsonb(s) AS stored, to_jsonb(f) AS replayed
      FROM {stored} s FULL JOIN {fresh} f USING ({key})
     WHERE ({s}) IS DISTINCT FROM ({f})
     ORDER BY {key}
     LIMIT 1
"""


async def _create_temporary_tables(connection: Connection) -> list[_Table]:
    await connection.execute("SET search_path TO pg_temp")
    for script in migrations().values():
        await connection.execute(script)
    return [_Table(**row) for row in await query(connection, "temporary_tables")]


async def _fold(
    connection: Connection,
    log: EventLog,
    *,
    after: int = 0,
    through: int,
    until: datetime | None = None,
) -> int:
    async with aclosing(log.batches(after=after)) as batches:
        async for batch in batches:
            due = list(takewhile(lambda r: r.seq <= through and r.time <= (until or r.time), batch))
            if due:
                await writer.write(connection, due, copied=after)
                after = due[-1].seq
            if len(due) < len(batch):
                break
    await connection.execute("ANALYZE events")  # nothing analyses a temporary table by itself
    return after


async def _checkpoint(connection: Connection, database: Database) -> int:
    """-1 if its row is gone."""
    select = sql.SQL("SELECT seq FROM {}").format(sql.Identifier(database.schema, "checkpoint"))
    row = await (await connection.execute(select)).fetchone()
    return int(row["seq"]) if row else -1


async def _first_difference(
    connection: Connection, database: Database, table: _Table
) -> Difference | None:
    cursor = await connection.execute(_statement(_FIRST_DIFFERENCE, database, table))
    if (row := await cursor.fetchone()) is None:
        return None
    stored, replayed = row["stored"], row["replayed"]
    key = {column: (stored or replayed)[column] for column in table.key}
    if stored and replayed:
        changed = [column for column in table.columns if stored[column] != replayed[column]]
        stored, replayed = ({name: each[name] for name in changed} for each in (stored, replayed))
    return Difference(table=table.name, key=key, stored=stored, replayed=replayed)


def _statement(template: str, database: Database, table: _Table) -> sql.Composed:
    def listed(columns: list[str], *alias: str) -> sql.Composed:
        return sql.SQL(", ").join(sql.Identifier(*alias, column) for column in columns)

    return sql.SQL(template).format(
        stored=sql.Identifier(database.schema, table.name),
        fresh=sql.Identifier("pg_temp", table.name),
        key=listed(table.key),
        columns=listed(table.columns),
        s=listed(table.columns, "s"),
        f=listed(table.columns, "f"),
    )
