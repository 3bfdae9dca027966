"""Lends connections to the projection's database, and explains its failures."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

import psycopg
from psycopg import sql
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from pixrelay_scheduler.projection.watchdog import Watchdog, WatchedConnection
from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.errors import PixrelayError, UsageError

Connection = psycopg.AsyncConnection[DictRow]

_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "row_factory": dict_row,
    "connect_timeout": 5,
    "client_encoding": "UTF8",
    "application_name": "pixrelay",
}
# A process frozen inside a transaction must not hold the checkpoint for ever.
_SETUP = """
    SET application_name TO {}; SET search_path TO {}; SET timezone TO 'UTC';
    SET idle_in_transaction_session_timeout TO '30s'
"""
_POOL_WAIT_S = 0.5
_POOL_IDLE_S = 5  # one unused connection is closed this often, to leave room for other processes

# The pool warns of every failed attempt. `connect` reports the cause, with a remedy.
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)


class DatabaseUnavailable(PixrelayError):
    """PostgreSQL is away, or refuses us. Slots and deliveries do not need it."""


@dataclass
class Database:
    """One schema on a PostgreSQL server."""

    url: str = field(repr=False)
    schema: str
    rebuild_advice: str = ""
    _pool: AsyncConnectionPool[WatchedConnection] | None = field(default=None, init=False)

    @asynccontextmanager
    async def pooled(self) -> AsyncIterator[None]:
        """Reuse up to five connections within this block. None is opened until it is needed."""
        self._pool = pool = AsyncConnectionPool(
            self.url,
            connection_class=WatchedConnection,
            kwargs=_OPTIONS,
            min_size=0,
            max_size=5,
            max_idle=_POOL_IDLE_S,
            check=WatchedConnection.reset,
            reset=partial(WatchedConnection.reset, to_idle=True),
            reconnect_timeout=0,  # callers retry, and the pool's backoff would outlast the outage
            open=False,
        )
        await pool.open()
        try:
            yield
        finally:
            self._pool = None
            await pool.close(timeout=_POOL_WAIT_S)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        """Lend an autocommit connection whose unqualified names are in `schema`.

        A query may take any time, but fails within 20 s if the connection goes silent.
        """
        try:
            psycopg.conninfo.conninfo_to_dict(self.url)
        except psycopg.Error:
            raise UsageError(  # libpq's own message would quote the password
                "PIXRELAY_DATABASE_URL is not a PostgreSQL URL",
                remedy="Write it as postgresql://user:password@host:5432/database.",
            ) from None
        name = f"pixrelay {uuid4().hex[:12]}"  # by which the watchdog finds its session
        with self._explained(), cancellable():
            async with AsyncExitStack() as loan:
                connection = await self._borrow(loan)
                async with Watchdog(connection, self.url, name).watching(), connection:
                    await connection.execute(
                        sql.SQL(_SETUP).format(name, sql.Identifier(self.schema))
                    )
                    yield connection

    async def _borrow(self, loan: AsyncExitStack) -> WatchedConnection:
        """Take a pooled connection, or open a separate one if none comes in time.

        The pool never says why it has none, but a separate attempt raises the real cause. It also
        keeps a caller that needs two connections from waiting for itself.
        """
        with suppress(PoolTimeout), cancellable():
            if self._pool:
                return await loan.enter_async_context(self._pool.connection(_POOL_WAIT_S))
        return await WatchedConnection.connect(self.url, **_OPTIONS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn) as error:
            raise DatabaseUnavailable(
                f"the schema {self.schema} is damaged: {error.diag.message_primary}",
                remedy="Run `pixrelay replay --rebuild`. Drop a table whose columns changed.",
            ) from error
        except psycopg.Error as error:
            cause = " ".join(str(error).partition("\n")[0].split())
            raise DatabaseUnavailable(
                f"cannot use PostgreSQL at {without_credentials(self.url)}: {cause}",
                remedy=self.rebuild_advice
                if self.rebuild_advice and not isinstance(error, psycopg.errors.DiskFull)
                else "Start the server, correct PIXRELAY_DATABASE_URL, or unset it to embed one. "
                "Slots run and deliver without it, and it catches up when it is back.",
            ) from error
