"""Connects a command to its servers, and runs it until it ends or is told to stop."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import structlog

from pixrelay.hosting.settings import Settings
from pixrelay.servers import Servers, has_database, open_database, open_servers
from pixrelay_scheduler.projection.conninfo import URL_VARIABLE
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.integrity import check_if_reachable, ensure_not_rewound
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.queries import Query
from pixrelay_shared.background import cancel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock, SystemClock
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.jetstream.connection import PersistentClient, connect
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.register import JetStreamRegister
from pixrelay_shared.jetstream.replication import open_stores
from pixrelay_shared.telemetry.logs import configure_logging

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Backend:
    """What a command runs on: its settings, its servers, and the stores opened on them."""

    settings: Settings
    servers: Servers
    nats: PersistentClient
    log: JetStreamLog
    files: JetStreamFiles
    clock: Clock

    @cached_property
    def database(self) -> Database:
        return database_on(self.servers, self.settings)

    @property
    def usage(self) -> JetStreamRegister:
        return JetStreamRegister(self.nats, self.settings.namespace)

    @property
    def projector(self) -> Projector:
        return Projector(self.database, self.log)

    @property
    def query(self) -> Query:
        return self.projector.query


def database_on(servers: Servers, settings: Settings) -> Database:
    assert servers.database_url, "this command was started without a database"
    is_named = settings.env.get(URL_VARIABLE, "").strip()
    env = settings.env if is_named else {"PGSSLMODE": "disable"}  # an embedded server has no TLS
    return Database(servers.database_url, settings.namespace, servers.rebuild_advice, env)


class Stopped(KeyboardInterrupt):
    """SIGINT or SIGTERM ended the command, after an orderly shutdown."""


def with_backend(
    settings: Settings,
    command: Callable[[Backend], Awaitable[T]],
    *,
    database: bool = True,
    checks_log: bool = True,
    clock: Clock | None = None,
) -> T:
    """Run `command`, and start PostgreSQL for it unless `database` is false.

    With `checks_log`, a log that has lost events is refused, at the start or whenever that shows.
    Only a command that diagnoses or mends the log goes without.
    """
    namespace, replicas = settings.namespace, settings.nats_replicas
    clock = clock or SystemClock()
    if not structlog.is_configured():  # it would warn on stdout, in the middle of the results
        configure_logging("warn", settings.env, stream=sys.stderr, directory=None)

    async def run(servers: Servers) -> T:
        _cancel_on_signals()
        async with connect(servers.nats_url, env=settings.env) as nats:
            log, files = await open_stores(
                nats, namespace, clock, replicas=replicas, disk=servers.nats_directory
            )
            backend = Backend(
                settings=settings, servers=servers, nats=nats, log=log, files=files, clock=clock
            )
            async with (
                backend.database.pooled() if database else nullcontext(),
                _guarded(backend) if checks_log else nullcontext(),
            ):
                return await command(backend)

    # Until the loop takes over, SIGTERM must unwind too, or it would leave the servers running.
    previous = signal.signal(signal.SIGTERM, _raise_stopped)
    try:
        with open_servers(settings.data_dir, settings.env, database=database) as servers:
            return asyncio.run(run(servers))
    except asyncio.CancelledError:
        raise Stopped from None
    finally:
        signal.signal(signal.SIGTERM, previous)


@asynccontextmanager
async def _guarded(backend: Backend) -> AsyncIterator[None]:
    """Check the log, and stop the block in good order if it loses events meanwhile."""
    database = backend.database if backend.servers.database_url else None
    if database is None and await backend.log.head() == 0:
        await _ensure_log_was_not_lost(backend)
    check = partial(check_if_reachable, database, backend.log) if database else None
    guard = LogGuard(backend.nats, backend.settings.namespace, backend.log, check)
    await guard.ensure_recent()
    backend.log.before_append = guard.before_append
    backend.files.before_delete = guard.ensure_whole
    task = asyncio.current_task()
    assert task
    failures: list[Exception] = []

    async def watch() -> None:
        try:
            await guard.watch()
        except Exception as error:
            failures.append(error)
            if not task.cancelling():
                task.cancel()

    watching = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if failures:
            raise failures[0] from None
        raise
    finally:
        await cancel(watching)
        await guard.note_progress()


async def _ensure_log_was_not_lost(backend: Backend) -> None:
    """Start an existing embedded PostgreSQL, since only that tells a new log from a lost one."""
    settings = backend.settings
    if not has_database(settings.data_dir):
        return
    try:
        with open_database(settings.data_dir, settings.env) as servers:
            async with database_on(servers, settings).connect() as connection:
                await ensure_not_rewound(connection, backend.log)
    except LogRewound:
        raise
    except PixrelayError as error:
        raise PixrelayError(
            f"the event log is empty, so it may have been lost, and {error.problem}",
            remedy="The database may hold the only copy of the log. Get it running, which "
            "`pixrelay doctor` helps with, and run `pixrelay restore --from-postgres`. Move it "
            "away only to restore a backup, or if nothing has been sent from here yet.",
        ) from error


def _raise_stopped(*_: object) -> None:
    raise Stopped


def _cancel_on_signals() -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def stop() -> None:
        if not task.cancelling():  # a second signal must not cut the shutdown short
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
