"""Keeps the tables up with the log. Any number of processes may do so at once."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager

import structlog

from pixrelay_scheduler.projection import writer
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_shared.events.base import Unreadable
from pixrelay_shared.integrity import ensure_not_rewound
from pixrelay_shared.log import EventLog
from pixrelay_shared.postgres import Connection, Database
from pixrelay_shared.records import Record

logger = structlog.get_logger()

_POSITION = "SELECT seq, (SELECT coalesce(max(seq), 0) FROM events) AS copied FROM checkpoint"
# A transaction for each event would take a fifth of a busy scheduler's time.
_SMALL_BATCH, _GATHER_S = 100, 0.1


class Projector:
    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log

    @asynccontextmanager
    async def caught_up(self) -> AsyncIterator[Connection]:
        """A connection whose tables reflect every event appended before this call."""
        async with self._connect() as connection:
            await self._advance(connection, follow=False)
            yield connection

    async def follow(self) -> None:
        async with self._connect() as connection:
            await self._advance(connection, follow=True)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Connection]:
        async with self._database.connect() as connection:
            await migrate(connection, self._database.schema)
            await ensure_not_rewound(connection, self._log)
            yield connection

    async def _advance(self, connection: Connection, *, follow: bool) -> None:
        head = await self._log.head()
        while True:
            position, _ = await _position(connection)
            async with aclosing(self._log.batches(after=position, follow=follow)) as batches:
                async for batch in batches:
                    if follow and len(batch) < _SMALL_BATCH:
                        await asyncio.sleep(_GATHER_S)
                    if not await _apply(connection, batch, after=position):
                        break
                    position = batch[-1].seq
                    if not follow and position >= head:
                        return
                else:
                    return


async def _position(connection: Connection) -> tuple[int, int]:
    [row] = await (await connection.execute(_POSITION)).fetchall()
    return row["seq"], row["copied"]


async def _apply(connection: Connection, batch: Sequence[Record], *, after: int) -> bool:
    """The rows and the checkpoint commit together. False if the tables are behind `after`."""
    async with connection.transaction():
        await connection.execute("SELECT FROM checkpoint FOR UPDATE")
        position, copied = await _position(connection)
        if position < after:
            return False
        fresh = [record for record in batch if record.seq > position]
        if not fresh:
            return True
        await writer.write(connection, fresh, copied=copied)
    for record in fresh:
        if isinstance(record.event, Unreadable):
            logger.error(
                f"event {record.seq} is copied but not projected: {record.event.why}",
                subject=record.subject,
            )
    return True
