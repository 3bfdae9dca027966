"""Stores what slots have read of Pixiv's lists in PostgreSQL, where every replica finds it."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from datetime import datetime
from hashlib import sha256

import msgspec

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.projection.database import Connection, Database, DatabaseUnavailable
from pixrelay_scheduler.projection.schema import migrate
from pixrelay_scheduler.selection.memory import KEPT_FOR, KnownList

_WAIT_S = 5  # a slot can do without it

_LOAD = """
    SELECT work_ids AS ids, is_whole, read_at, head_read_at,
           ARRAY(SELECT body FROM known_works w
                  WHERE w.scope = l.scope AND work_id = ANY (work_ids)) AS bodies
      FROM known_lists l WHERE scope = %s AND request_hash = %s
"""
# Two slots that save the same rows in different orders would deadlock.
_TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext(current_schema() || '.known_lists'))"
_SAVE_LIST = """
    INSERT INTO known_lists VALUES (%s, %s, %s::bigint[], %s, %s, %s)
        ON CONFLICT (scope, request_hash) DO UPDATE
        SET (work_ids, is_whole, read_at, head_read_at)
          = (excluded.work_ids, excluded.is_whole, excluded.read_at, excluded.head_read_at)
"""
_SAVE_WORKS = """
    INSERT INTO known_works
    SELECT %s, * FROM unnest(%b::bigint[], %b::timestamptz[], %b::bytea[])
        ON CONFLICT (scope, work_id) DO UPDATE SET seen_at = excluded.seen_at, body = excluded.body
"""
_FORGET = "DELETE FROM known_works WHERE scope = %s AND work_id = ANY (%s::bigint[])"
_FORGET_OLD = """
    WITH lists AS (DELETE FROM known_lists WHERE read_at NOT BETWEEN %(from)s AND %(to)s)
    DELETE FROM known_works WHERE seen_at NOT BETWEEN %(from)s AND %(to)s
"""


class StoredLists:
    """The `ListStore` in the projection's schema. It never waits for the projection."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_migrated = False

    async def load(self, scope: str, request: str) -> tuple[KnownList, list[Work]] | None:
        async with self._connected() as connection:
            cursor = await connection.execute(_LOAD, [scope, _hashed(request)], binary=True)
            row = await cursor.fetchone()
        try:
            works = [msgspec.json.decode(body, type=Work) for body in row["bodies"]] if row else []
        except msgspec.DecodeError:  # another version wrote them
            return None
        return (msgspec.convert(row, KnownList), works) if row else None

    async def save(
        self,
        scope: str,
        lists: Mapping[str, KnownList],
        works: Iterable[Work],
        forgotten: Iterable[int],
    ) -> None:
        rows = [(work.id, work.seen_at, msgspec.json.encode(work)) for work in works]
        async with self._connected() as connection, connection.transaction():
            await connection.execute(_TAKE_TURN)
            for request, each in lists.items():
                values = list(each.ids), each.is_whole, each.read_at, each.head_read_at
                await connection.execute(_SAVE_LIST, [scope, _hashed(request), *values])
            if rows:
                await connection.execute(_SAVE_WORKS, [scope, *map(list, zip(*rows, strict=True))])
            await connection.execute(_FORGET, [scope, list(forgotten)])

    async def forget_old(self, now: datetime) -> None:
        """Delete what no slot would use, also if a wrong clock has dated it far ahead."""
        async with self._connected() as connection, connection.transaction():
            await connection.execute(_TAKE_TURN)
            await connection.execute(_FORGET_OLD, {"from": now - KEPT_FOR, "to": now + KEPT_FOR})

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Connection]:
        try:
            async with asyncio.timeout(_WAIT_S), self._database.connect() as connection:
                if not self._is_migrated:
                    await migrate(connection, self._database.schema)
                    self._is_migrated = True
                yield connection
        except TimeoutError:
            raise DatabaseUnavailable(
                "PostgreSQL did not answer in time", remedy="Check the server's health."
            ) from None


def _hashed(request: str) -> bytes:
    """Shorten a name, which holds a config's search words and may be too long for an index."""
    return sha256(request.encode()).digest()
