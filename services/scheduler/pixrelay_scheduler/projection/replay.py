"""Verifies or rebuilds the projection, or shows a past state, by folding the log afresh."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from msgspec import Struct
from psycopg import sql

from pixrelay_scheduler.projection import refold
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.integrity import ensure_copy_is_in_log
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared.eventlog.log import EventLog

_FIRST_DIFFERENCE = """
    SELECT to_jsonb(s) AS stored, to_jsonb(f) AS replayed
      FROM {stored} s FULL JOIN {fresh} f USING ({key})
     WHERE ({s}) IS DISTINCT FROM ({f})
     ORDER BY {key}
     LIMIT 1
"""


class Difference(Struct, frozen=True, kw_only=True):
    """A row that is not as a replay would make it."""

    table: str
    key: dict[str, object]
    stored: dict[str, object] | None
    """The columns that differ, or None if the row is missing."""
    replayed: dict[str, object] | None


class Verification(Struct, frozen=True, kw_only=True):
    """How many events were replayed, and the first difference, if any."""

    events: int
    difference: Difference | None


async def verify(database: Database, log: EventLog) -> Verification:
    async with Projector(database, log).caught_up() as connection, connection.transaction():
        # One snapshot, so that a running scheduler's progress is no difference.
        await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        async with refold.temporary_tables(connection) as tables:
            checkpoint = await _checkpoint(connection, database)
            position = await refold.fold(connection, log, through=checkpoint)
            for table in (each for each in tables if each.follows_from_the_log):
                if difference := await _first_difference(connection, database, table):
                    return Verification(events=position, difference=difference)
    return Verification(events=position, difference=None)


async def rebuild(database: Database, log: EventLog) -> int:
    """Replace the projection's rows in one transaction. Returns the number of events."""
    async with database.connect() as connection:
        await migrate(connection, database.schema)
        await ensure_copy_is_in_log(connection, log)
        async with refold.temporary_tables(connection) as tables:
            for table in tables:  # one that was dropped by hand
                create = "CREATE TABLE IF NOT EXISTS {stored} (LIKE {fresh} INCLUDING ALL)"
                await connection.execute(refold.statement(create, database, table))
            any_row = sql.SQL("SELECT FROM {0}.events UNION ALL SELECT FROM {0}.slots LIMIT 1")
            found = await connection.execute(any_row.format(sql.Identifier(database.schema)))
            if found.rowcount or await _checkpoint(connection, database) != 0:
                return await refold.replace_rows(connection, database, log, tables)
    async with Projector(database, log).caught_up() as connection:
        return await _checkpoint(connection, database)


@asynccontextmanager
async def as_of(database: Database, log: EventLog, moment: datetime) -> AsyncIterator[Connection]:
    """Lend a connection whose temporary tables show the state at that moment."""
    async with database.connect() as connection, refold.temporary_tables(connection):
        await refold.fold(connection, log, through=await log.head(), until=moment)
        yield connection


async def _checkpoint(connection: Connection, database: Database) -> int:
    """Return the stored checkpoint, or -1 if its row is gone."""
    select = sql.SQL("SELECT seq FROM {}").format(sql.Identifier(database.schema, "checkpoint"))
    row = await (await connection.execute(select)).fetchone()
    return int(row["seq"]) if row else -1


async def _first_difference(
    connection: Connection, database: Database, table: refold.Table
) -> Difference | None:
    cursor = await connection.execute(refold.statement(_FIRST_DIFFERENCE, database, table))
    if (row := await cursor.fetchone()) is None:
        return None
    stored, replayed = row["stored"], row["replayed"]
    key = {column: (stored or replayed)[column] for column in table.key}
    if stored and replayed:
        changed = [column for column in table.columns if stored[column] != replayed[column]]
        stored, replayed = ({name: each[name] for name in changed} for each in (stored, replayed))
    return Difference(table=table.name, key=key, stored=stored, replayed=replayed)
