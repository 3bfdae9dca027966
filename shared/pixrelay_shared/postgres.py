"""Connects to the projection's database, and checks that the log still holds what it has seen."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import psycopg
from psycopg import sql
from psycopg.rows import DictRow, dict_row

from pixrelay_shared.background import cancellable
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.log import EventLog
from pixrelay_shared.secrets import without_credentials

Connection = psycopg.AsyncConnection[DictRow]

_CONNECT_TIMEOUT_S = 5


class DatabaseUnavailable(PixrelayError):
    """PostgreSQL is away, or refuses us. Slots and deliveries do not need it."""


class LogRewound(PixrelayError):
    """The log has lost events. Running on it would send works a second time."""


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)
    schema: str

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        """An autocommit connection whose unqualified names are in `schema`."""
        try:
            psycopg.conninfo.conninfo_to_dict(self.url)
        except psycopg.Error:
            raise UsageError(  # libpq's own message would quote the password
                "PIXRELAY_DATABASE_URL is not a PostgreSQL URL",
                remedy="Write it as postgresql://user:password@host:5432/database.",
            ) from None
        with self._explained(), cancellable():
            async with await psycopg.AsyncConnection.connect(
                self.url,
                autocommit=True,
                row_factory=dict_row,
                connect_timeout=_CONNECT_TIMEOUT_S,
                client_encoding="UTF8",
                application_name="pixrelay",
            ) as connection:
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
                remedy="Start the server, correct PIXRELAY_DATABASE_URL, or unset it to embed one. "
                "Slots run and deliver without it, and it catches up when it is back.",
            ) from error


async def ensure_not_rewound(connection: Connection, log: EventLog) -> None:
    await _ensure_in_log(connection, log, "SELECT seq, event_id AS id FROM checkpoint")
    await ensure_copy_is_in_log(connection, log)


async def ensure_copy_is_in_log(connection: Connection, log: EventLog) -> None:
    """The copy is ahead of the checkpoint only while a restore is unfinished."""
    await _ensure_in_log(connection, log, "SELECT seq, id FROM events ORDER BY seq DESC LIMIT 1")


async def _ensure_in_log(connection: Connection, log: EventLog, select: str) -> None:
    try:
        seen = await (await connection.execute(select)).fetchone()
    except psycopg.errors.UndefinedTable:
        return
    if not seen or seen["seq"] == 0:
        return
    record = await log.get(seen["seq"])
    if record is None or record.id != seen["id"]:
        raise LogRewound(
            f"the event log lacks event {seen['seq']}, which PostgreSQL has seen: "
            "the NATS data was lost or replaced",
            remedy="Running on would send works again. Point PIXRELAY_NATS_URL at the right "
            "server, or refill the log with `pixrelay restore BACKUP` or `--from-postgres`.",
        )
