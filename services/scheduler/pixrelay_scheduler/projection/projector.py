"""Keeps the tables up to date with the log. Any number of processes may do so at once.

An event that this version cannot read is copied and marked. A version that can read it folds the
whole log again, because later events may have changed the rows that it would have made.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress

import structlog
from psycopg.errors import UndefinedColumn, UndefinedTable
from psycopg.rows import DictRow

from pixrelay_scheduler.projection import refold, writer
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.integrity import ensure_not_rewound
from pixrelay_scheduler.projection.queries import query
from pixrelay_scheduler.projection.schema import migrate, migrations
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.integrity import unbroken_batches
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.events.catalogue import EVENT_TYPES

logger = structlog.get_logger()

_POSITION = "SELECT seq, (SELECT coalesce(max(seq), 0) FROM events) AS copied FROM checkpoint"
_UNREADABLE = """
    SELECT seq, subject, raw FROM events
     WHERE NOT readable AND type = ANY (%s) AND seq > %s AND seq <= (SELECT seq FROM checkpoint)
"""
_IS_CURRENT = """
    SELECT event_id FROM checkpoint
     WHERE seq = %(head)s AND event_id = (SELECT id FROM events ORDER BY seq DESC LIMIT 1)
       AND ARRAY(SELECT number FROM migrations ORDER BY number) = %(migrations)s::int[]
       AND NOT EXISTS (SELECT FROM events WHERE NOT readable AND type = ANY (%(types)s))
"""
# A transaction for each event would take a fifth of a busy scheduler's time.
_SMALL_BATCH, _GATHER_S = 100, 0.1


class Projector:
    """Applies the log's new events to the tables."""

    def __init__(self, database: Database, log: EventLog) -> None:
        self.database = database
        self._log = log
        self._keeps_up = False

    @asynccontextmanager
    async def caught_up(self) -> AsyncIterator[Connection]:
        """Lend a connection whose tables reflect every event appended before this call."""
        async with self.database.connect() as connection:
            if not await self._is_current(connection):
                await self._advance(connection, follow=False)
            yield connection

    async def query(self, name: str, /, **parameters: object) -> list[DictRow]:
        async with self.caught_up() as connection:
            return await query(connection, name, **parameters)

    async def quick_query(self, name: str, /, **parameters: object) -> list[DictRow]:
        """Like `query`, but while `follow` keeps up, do without the last moment's events."""
        async with self.nearly_caught_up() as connection:
            return await query(connection, name, **parameters)

    def nearly_caught_up(self) -> AbstractAsyncContextManager[Connection]:
        return self.database.connect() if self._keeps_up else self.caught_up()

    async def follow(self) -> None:
        try:
            async with self.database.connect() as connection:
                await self._advance(connection, follow=True)
        finally:
            self._keeps_up = False

    async def _is_current(self, connection: Connection) -> bool:
        """Tell with one statement that `_advance` would find nothing to do, and nothing wrong."""
        head, row = await self._log.head(), None
        wanted = {"head": head, "migrations": list(migrations()), "types": list(EVENT_TYPES)}
        with suppress(UndefinedTable, UndefinedColumn):
            row = await (await connection.execute(_IS_CURRENT, wanted)).fetchone()
        return bool(row and (last := await self._log.get(head)) and last.id == row["event_id"])

    async def _advance(self, connection: Connection, *, follow: bool) -> None:
        await migrate(connection, self.database.schema)
        await ensure_not_rewound(connection, self._log)
        head = await self._log.head()
        while True:
            position, _ = await _position(connection)
            await self._refold_if_now_readable(connection, after=0)
            self._keeps_up |= follow and position >= head
            reading = unbroken_batches(self._log, after=position, follow=follow)
            async with aclosing(reading) as batches:
                async for batch in batches:
                    if follow and len(batch) < _SMALL_BATCH:
                        await asyncio.sleep(_GATHER_S)
                    found_at = await _apply(connection, batch, after=position)
                    if found_at < position:
                        break
                    if found_at > position:  # another process was first, maybe an older version
                        await self._refold_if_now_readable(connection, after=position)
                    position = batch[-1].seq
                    if position >= head:
                        if not follow:
                            return
                        self._keeps_up = True
                else:
                    return

    async def _refold_if_now_readable(self, connection: Connection, *, after: int) -> None:
        cursor = await connection.execute(_UNREADABLE, [list(EVENT_TYPES), after])
        events = (records.decode(**row).event for row in await cursor.fetchall())
        if any(not isinstance(event, Unreadable) for event in events):
            async with refold.temporary_tables(connection) as tables:
                await refold.replace_rows(connection, self.database, self._log, tables)


async def _position(connection: Connection) -> tuple[int, int]:
    [row] = await (await connection.execute(_POSITION)).fetchall()
    return row["seq"], row["copied"]


async def _apply(connection: Connection, batch: Sequence[Record], *, after: int) -> int:
    """Commit the rows and the checkpoint together, unless the tables are behind `after`.

    Returns where the checkpoint stood.
    """
    async with connection.transaction():
        await connection.execute("SELECT FROM checkpoint FOR UPDATE")
        position, copied = await _position(connection)
        fresh = [record for record in batch if record.seq > position]
        if position < after or not fresh:
            return position
        await writer.write(connection, fresh, copied=copied)
        await writer.count_tags(connection, fresh)
    for record in fresh:
        if isinstance(record.event, Unreadable):
            logger.error(
                f"event {record.seq} is copied but not projected: {record.event.why}",
                remedy="Upgrade to the pixrelay that wrote it, which projects it by itself.",
                subject=record.subject,
            )
    return position
