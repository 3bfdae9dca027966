"""Lends connections to the projection's database, and explains its failures."""

import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import psycopg
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from pixrelay_scheduler.projection.conninfo import URL_VARIABLE, conninfo
from pixrelay_scheduler.projection.session import OPTIONS, Connection
from pixrelay_scheduler.projection.watchdog import Watchdog
from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.errors import PixrelayError

__all__ = ["Connection", "Database", "DatabaseUnavailable"]

_POOL_WAIT_S = 0.5
_POOL_IDLE_S = 5  # one unused connection is closed this often, to leave room for other processes
# libpq gives no code for a failure to connect, so its words tell the cause.
_REMEDIES = {
    "certificate": "Name the server as its certificate does, and name the authority that signed "
    "it in SSL_CERT_FILE or PGSSLROOTCERT. A client certificate goes in PGSSLCERT and PGSSLKEY.",
    "SSL": f"Make PGSSLMODE, or sslmode in {URL_VARIABLE}, agree with the server.",
    "authentication failed": f"Correct the user and password in {URL_VARIABLE}, or PGPASSWORD.",
    "statement pooling": "Set PgBouncer's pool_mode to transaction or session.",
    "permission denied": "Grant pixrelay's role CREATE and TEMPORARY on the database, or make it "
    "the owner of the schema and grant it TEMPORARY.",
}
_ANY_REMEDY = f"Start the server, correct {URL_VARIABLE}, or unset it to embed one."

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
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Read for each new connection: libpq's variables, and a URL that replaces `url`."""
    _pool: AsyncConnectionPool[Connection] | None = field(default=None, init=False)

    @asynccontextmanager
    async def pooled(self) -> AsyncIterator[None]:
        """Reuse up to five connections within this block. None is opened until it is needed."""
        self._pool = pool = AsyncConnectionPool(
            self._conninfo,
            connection_class=Connection,
            kwargs=OPTIONS,
            min_size=0,
            max_size=5,
            max_idle=_POOL_IDLE_S,
            check=Connection.check,
            reset=partial(Connection.check, to_idle=True),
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
        where = self._conninfo()
        name = f"pixrelay {uuid4().hex[:12]}"  # by which the watchdog finds its session
        with self._explained(), cancellable():
            async with AsyncExitStack() as loan:
                connection = await self._borrow(loan, where)
                connection.lend(name=name, schema=self.schema)
                async with Watchdog(connection, where, name).watching(), connection:
                    yield connection

    @property
    def _current_url(self) -> str:
        return self.env.get(URL_VARIABLE, "").strip() or self.url

    def _conninfo(self) -> str:
        return conninfo(self._current_url, self.env)

    async def _borrow(self, loan: AsyncExitStack, where: str) -> Connection:
        """Take a pooled connection, or open a separate one if none comes in time.

        The pool never says why it has none, but a separate attempt raises the real cause. It also
        keeps a caller that needs two connections from waiting for itself.
        """
        with suppress(PoolTimeout), cancellable():
            if self._pool:
                return await loan.enter_async_context(self._pool.connection(_POOL_WAIT_S))
        return await Connection.connect(where, **OPTIONS)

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
                f"cannot use PostgreSQL at {without_credentials(self._current_url)}: {cause}",
                remedy=self._remedy(error, cause),
            ) from error

    def _remedy(self, error: psycopg.Error, cause: str) -> str:
        if self.rebuild_advice and not isinstance(error, psycopg.errors.DiskFull):
            return self.rebuild_advice
        remedy = next((each for words, each in _REMEDIES.items() if words in cause), _ANY_REMEDY)
        return f"{remedy} Slots run and deliver without it, and it catches up when it is back."
