"""Fills the log's stream from PostgreSQL's complete copy, and gives it back its consumers.

A damaged stream must be deleted first. Its settings and consumers wait in the table
`unfinished_restore` meanwhile, where a second run finds them if this one is killed.
"""

import msgspec
from msgspec import Struct
from nats.js import JetStreamContext

from pixrelay_scheduler.admin.backup import copy
from pixrelay_scheduler.projection.database import Connection
from pixrelay_shared.jetstream import positions, refilling
from pixrelay_shared.jetstream.connection import nats_errors
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.positions import Position

_LOST = "SELECT min(seq) AS seq, subject FROM events WHERE seq >= %s AND seq < %s GROUP BY subject"


class _Setup(Struct):
    settings: refilling.StreamSettings
    consumers: list[Position]


class Refill:
    def __init__(
        self, connection: Connection, js: JetStreamContext, stream: str, log: JetStreamLog
    ) -> None:
        self._connection = connection
        self._js = js
        self._stream = stream
        self._log = log

    async def run(self, gaps: list[range], from_backup: list[Position], *, anew: bool) -> None:
        """A position in `from_backup` is used only for a consumer that the stream has lost."""
        js, stream = self._js, self._stream
        setup = await self._saved()
        if anew:
            setup = await self._save(setup or await self._present(), gaps)
        # A run that was killed just after deleting the stream left none, so this is a default one.
        if setup and (anew or not await self._is_marked()):
            await refilling.start_anew(js, stream, setup.settings)
        else:
            await refilling.mark(js, stream, incomplete=True)
        async for batch in copy.batches(self._connection, after=await self._log.head()):
            await self._log.refill(batch)
        await positions.resume(js, stream, setup.consumers if setup else [])
        await positions.resume(js, stream, from_backup)
        async with copy.changing(self._connection):
            await self._connection.execute("DROP TABLE IF EXISTS unfinished_restore")
        await refilling.mark(js, stream, incomplete=False)

    async def _is_marked(self) -> bool:
        with nats_errors("restoring the event log"):
            return refilling.is_being_refilled((await self._js.stream_info(self._stream)).config)

    async def _present(self) -> _Setup:
        return _Setup(
            await refilling.read_settings(self._js, self._stream),
            await positions.read(self._js, self._stream, subscribers=True),
        )

    async def _saved(self) -> _Setup | None:
        execute = self._connection.execute
        if not (await execute("SELECT WHERE to_regclass('unfinished_restore') IS NULL")).rowcount:
            [row] = await (await execute("SELECT setup FROM unfinished_restore")).fetchall()
            return msgspec.json.decode(row["setup"], type=_Setup)
        return None

    async def _save(self, setup: _Setup, gaps: list[range]) -> _Setup:
        execute = self._connection.execute
        # The server steps over a damaged message, so a consumer may have passed one unhandled.
        for gap in gaps:
            for lost in await (await execute(_LOST, [gap.start, gap.stop])).fetchall():
                setup.consumers = [each.before(**lost) for each in setup.consumers]
        async with copy.changing(self._connection):
            await execute("DROP TABLE IF EXISTS unfinished_restore")
            await execute("CREATE TABLE unfinished_restore (setup bytea NOT NULL)")
            await execute(
                "INSERT INTO unfinished_restore VALUES (%s)", [msgspec.json.encode(setup)]
            )
        return setup
