"""Tells a PostgreSQL connection that has gone silent from one that runs a long query.

No timeout can do that, and a proxy that passes nothing still answers TCP keepalives. So when a
query has brought no byte for a while, a second connection asks the server what the first is doing.
"""

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg import pq
from psycopg.abc import PQGen
from psycopg.rows import DictRow

from pixrelay_shared.background import cancel, repeat

T = TypeVar("T")

_QUIET_S = 5.0
_CHECK_TIMEOUT_S = 5
_SECOND_CHECK_S = 1.0
_ABANDONED_S = 20.0

# A session whose client is lost keeps its locks, and no timeout ends it in the middle of a COPY.
_END_ABANDONED_BLOCKERS = """
    SELECT pg_terminate_backend(blocker.pid)
    FROM pg_stat_activity AS ours
    JOIN pg_stat_activity AS blocker ON blocker.pid = ANY (pg_blocking_pids(ours.pid))
    WHERE ours.application_name = %s
      AND blocker.application_name ~ '^pixrelay( [0-9a-f]+)?$' AND blocker.usename = ours.usename
      AND blocker.wait_event_type = 'Client'
      AND blocker.state_change < now() - make_interval(secs => %s)
"""
_IS_WORKING = """
    SELECT FROM pg_stat_activity
    WHERE application_name = %s AND wait_event_type IS DISTINCT FROM 'Client'
"""
# Between two transactions, a session has no name of its own.
_END = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = %s OR (application_name = 'pixrelay' AND pid = %s)
"""


class WatchedConnection(psycopg.AsyncConnection[DictRow]):
    """A connection that notes how long it has waited for the server, and that can be cut."""

    quiet_since: float | None = None
    """When the last bytes moved, or None while nothing is awaited from the server."""
    is_cut = False

    def cut(self) -> None:
        """Shut the socket down, so that libpq fails the query as for any lost connection."""
        self.is_cut = True
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(self.fileno())) as copy:
            copy.shutdown(socket.SHUT_RDWR)

    # psycopg does not document `wait`, through which all of its I/O goes, and has no hook for it.
    # test_a_query_on_a_silent_connection_fails guards it.
    async def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        self.quiet_since = time.monotonic()
        try:
            return await super().wait(self._noting_traffic(gen), *args, **options)
        finally:
            self.quiet_since = None

    def _noting_traffic(self, steps: PQGen[T]) -> PQGen[T]:
        try:
            awaited = next(steps)
            while True:
                if ready := (yield awaited):
                    self.quiet_since = time.monotonic()
                awaited = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


class Watchdog:
    """Cuts a connection on which two checks in a row find the server not working for it."""

    def __init__(self, connection: WatchedConnection, conninfo: str, name: str) -> None:
        """`name` is the `application_name` of its transactions, which no other may have."""
        self._connection = connection
        self._conninfo = conninfo
        self._pid = connection.info.backend_pid
        self._name = name
        self._suspected_since: float | None = None

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        task = asyncio.create_task(repeat(self._watch, every=_QUIET_S))
        try:
            yield
        except psycopg.Error as error:
            if self._connection.is_cut:
                raise psycopg.OperationalError("the connection went silent") from error
            raise
        finally:
            await cancel(task)

    async def _watch(self) -> float | None:
        since = self._connection.quiet_since
        if since is None:
            return None
        if (early := since + _QUIET_S - time.monotonic()) > 0:
            return early
        is_last_check = self._suspected_since == since
        if await self._is_working(else_terminate=is_last_check):
            self._suspected_since = None
            return None
        if is_last_check and self._connection.quiet_since == since:
            self._connection.cut()
        self._suspected_since = since
        return _SECOND_CHECK_S  # the answer may be on its way

    async def _is_working(self, *, else_terminate: bool) -> bool:
        # A task, because psycopg takes seconds to give up a query that is cancelled.
        check = asyncio.create_task(self._check(else_terminate=else_terminate))
        try:
            await asyncio.wait([check], timeout=_CHECK_TIMEOUT_S)
            return check.done() and check.result()
        finally:
            await cancel(check)

    async def _check(self, *, else_terminate: bool) -> bool:
        try:
            second = await psycopg.AsyncConnection.connect(self._conninfo, autocommit=True)
            async with second:
                await second.execute(_END_ABANDONED_BLOCKERS, [self._name, _ABANDONED_S])
                if (await second.execute(_IS_WORKING, [self._name])).rowcount:
                    return True
                if else_terminate:
                    await second.execute(_END, [self._name, self._pid])
                return False
        except psycopg.Error:
            # A server that is there but refuses us, as for too many connections, proves nothing.
            where = psycopg.conninfo.make_conninfo(self._conninfo, connect_timeout=2)
            status = await asyncio.to_thread(pq.PGconn.ping, where.encode())
            return status != pq.Ping.NO_RESPONSE
