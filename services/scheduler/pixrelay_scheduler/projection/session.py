"""A connection that leaves nothing in its session, so that it also works through a pooler.

PgBouncer in transaction mode gives each transaction another session, and passes whatever one leaves
there on to other programs. So every statement runs in a transaction that makes its own settings,
no statement is prepared, and no lock or temporary table outlives its transaction.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.rows import DictRow, dict_row

from pixrelay_scheduler.projection.watchdog import WatchedConnection

OPTIONS: dict[str, Any] = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}

# A process frozen inside a transaction must not hold the checkpoint for ever.
_SETTINGS = sql.SQL("""
    SET LOCAL application_name TO {}; SET LOCAL search_path TO {}; SET LOCAL timezone TO 'UTC';
    SET LOCAL idle_in_transaction_session_timeout TO '30s'
""")
# A pooler tells its client a made-up process id, so this changes only a session of our own.
# PostgreSQL 13 lacks the setting.
_END_WHEN_IDLE = """
    SELECT set_config('idle_session_timeout', %s, false)
     WHERE pg_backend_pid() = %s AND current_setting('idle_session_timeout', true) IS NOT NULL
"""
_STRANDED_AFTER_S = 60  # the pool itself closes all of its idle connections sooner
_CHECK_TIMEOUT_S = 1.0


class Connection(WatchedConnection):
    """A connection whose unqualified names are in one schema. Only one task may use it at a time.

    `cursor()` is for use inside `transaction()`, since it gets no transaction of its own.
    """

    _settings = b""

    def lend(self, *, name: str, schema: str) -> None:
        """Give every later transaction this `application_name` and this schema."""
        self._settings = _SETTINGS.format(name, sql.Identifier(schema)).as_bytes(self)

    async def execute(self, *args: Any, **options: Any) -> psycopg.AsyncCursor[DictRow]:
        """Run a statement, in a transaction of its own unless one is open."""
        if self._is_in_transaction:
            return await super().execute(*args, **options)
        try:
            await super().execute(b"BEGIN;" + self._settings)
            cursor = await super().execute(*args, **options)
        except BaseException:
            with suppress(psycopg.Error):
                await self.rollback()
            raise
        await self.commit()
        return cursor

    @asynccontextmanager
    async def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> AsyncIterator[psycopg.AsyncTransaction]:
        is_nested = self._is_in_transaction
        async with super().transaction(savepoint_name, force_rollback) as transaction:
            if not is_nested:
                await super().execute(self._settings)
            yield transaction

    async def check(self, *, to_idle: bool = False) -> None:
        """Fail within a second unless the server answers.

        With `to_idle`, the server is told to end the session if it is never used again, since a
        cut of a silent connection does not reach the server.
        """
        limit = f"{_STRANDED_AFTER_S}s" if to_idle else None
        deadline = asyncio.get_running_loop().call_later(_CHECK_TIMEOUT_S, self.cut)
        try:
            await super().execute(_END_WHEN_IDLE, [limit, self.info.backend_pid])
        finally:
            deadline.cancel()
        if self.is_cut:  # just as the answer came
            raise psycopg.OperationalError

    @property
    def _is_in_transaction(self) -> bool:
        return self.pgconn.transaction_status != pq.TransactionStatus.IDLE
