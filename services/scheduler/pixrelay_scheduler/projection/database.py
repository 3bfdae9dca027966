"""Connects to the projection's database."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from uuid import uuid4

import psycopg
from psycopg import sql
from psycopg.rows import DictRow, dict_row

from pixrelay_scheduler.projection.watchdog import Watchdog, WatchedConnection
from pixrelay_shared.background import cancellable
from pixrelay_shared.config.secrets import without_credentials
from pixrelay_shared.errors import PixrelayError, UsageError

Connection = psycopg.AsyncConnection[DictRow]

_CONNECT_TIMEOUT_S = 5


class DatabaseUnavailable(PixrelayError):
    """PostgreSQL is away, or refuses us. Slots and deliveries do not need it."""


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)
    schema: str
    rebuild_advice: str = ""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        """Open an autocommit connection whose unqualified names are in `schema`.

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
            connection = await WatchedConnection.connect(
                self.url,
                autocommit=True,
                row_factory=dict_row,
                connect_timeout=_CONNECT_TIMEOUT_S,
                client_encoding="UTF8",
                application_name=name,
            )
            async with Watchdog(connection, self.url, name).watching(), connection:
                # A process frozen inside a transaction must not hold the checkpoint for ever.
                setup = sql.SQL(
                    "SET search_path TO {}; SET timezone TO 'UTC';"
                    "SET idle_in_transaction_session_timeout TO '30s'"
                )
                await connection.execute(setup.format(sql.Identifier(self.schema)))
                yield connection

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
