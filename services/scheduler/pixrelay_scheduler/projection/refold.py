"""Folds the log afresh into temporary tables, and replaces the projection's rows from them.

The temporary tables have the projection's names and come first in the search path, so the same
code writes and the same queries read them. They live in one transaction, and end with it.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import datetime
from itertools import takewhile

from msgspec import Struct
from psycopg import sql

from pixrelay_scheduler.projection import writer
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.projection.schema import migrations
from pixrelay_shared.eventlog.integrity import unbroken_batches
from pixrelay_shared.eventlog.log import EventLog

_REPLACE = "DELETE FROM {stored}; INSERT INTO {stored} ({columns}) SELECT {columns} FROM {fresh}"
# The raw copy may be all that is left of a lost stream one day, so it is never emptied.
_MERGE = """
    DELETE FROM {stored} s USING {fresh} f WHERE s.seq = f.seq AND ({s}) IS DISTINCT FROM ({f});
    INSERT INTO {stored} ({columns})
    SELECT {f} FROM {fresh} f WHERE NOT EXISTS (SELECT FROM {stored} s WHERE s.seq = f.seq)
"""


class Table(Struct, frozen=True):
    """A table of the projection, with its primary key."""

    name: str
    columns: list[str]
    key: list[str]

    @property
    def follows_from_the_log(self) -> bool:
        return self.name not in ("thumbnails", "known_lists", "known_works")


@asynccontextmanager
async def temporary_tables(connection: Connection) -> AsyncIterator[list[Table]]:
    """Open a transaction in which empty, temporary tables stand in for the projection's."""
    async with connection.transaction():
        await connection.execute("SET LOCAL search_path TO pg_temp")
        for script in migrations().values():
            await connection.execute(script)
        yield [Table(**row) for row in await query(connection, "temporary_tables")]
        await connection.execute("DISCARD TEMP")


async def fold(
    connection: Connection,
    log: EventLog,
    *,
    after: int = 0,
    through: int,
    until: datetime | None = None,
) -> int:
    """Project the events up to a sequence or a time, and return the last one's sequence."""
    async with aclosing(unbroken_batches(log, after=after)) as batches:
        async for batch in batches:
            due = list(takewhile(lambda r: r.seq <= through and r.time <= (until or r.time), batch))
            if due:
                await writer.write(connection, due, copied=after)
                after = due[-1].seq
            if len(due) < len(batch):
                break
    # Not after each batch: a row that one transaction updates again and again gets ever slower.
    await writer.recount_tags(connection)
    await connection.execute("ANALYZE events")  # nothing analyses a temporary table by itself
    return after


async def replace_rows(
    connection: Connection, database: Database, log: EventLog, tables: list[Table]
) -> int:
    """Replace the rows inside the transaction of `temporary_tables`, which commits them."""
    position = await fold(connection, log, through=await log.head())
    # Projectors wait from here on, so only the last few events are folded under the lock.
    lock = sql.SQL("LOCK TABLE {} IN EXCLUSIVE MODE")
    await connection.execute(lock.format(sql.Identifier(database.schema, "checkpoint")))
    position = await fold(connection, log, after=position, through=await log.head())
    for table in (each for each in tables if each.follows_from_the_log):
        steps = _MERGE if table.name == "events" else _REPLACE
        await connection.execute(statement(steps, database, table))
    return position


def statement(template: str, database: Database, table: Table) -> sql.Composed:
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
