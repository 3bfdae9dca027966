"""Both servers, and what they know of the services, the routes and the deliveries."""

import asyncio
from contextlib import AsyncExitStack, suppress

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from pixrelay.doctor import durability
from pixrelay.doctor.findings import Section
from pixrelay.doctor.history import check_history
from pixrelay.doctor.local import judge_space
from pixrelay.doctor.services import check_services
from pixrelay.hosting.settings import Settings
from pixrelay.servers import open_database, open_servers
from pixrelay_delivery.lanes.pauses import paused
from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.projection.integrity import ensure_not_rewound
from pixrelay_scheduler.web.metrics.tables import Totals, read_totals
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import LANES
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.jetstream.connection import connect, nats_errors
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.text import count

_NATS_URL = "PIXRELAY_NATS_URL"
_SETTINGS = """
    SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,
           current_setting('synchronous_commit') AS synchronous_commit,
           to_regclass('checkpoint') IS NOT NULL AS has_tables
"""
_CATCH_UP_S = 1


async def check_servers(settings: Settings) -> list[Section]:
    async with AsyncExitStack() as resources:
        return await _ServerCheck(settings, resources).run()


class _ServerCheck:
    """Creates neither stream nor schema, so that it finds them as they are."""

    def __init__(self, settings: Settings, resources: AsyncExitStack) -> None:
        self._settings, self._resources = settings, resources
        self._nats, self._postgres = Section("nats"), Section("postgres")
        self._history, self._services = Section("log"), Section("services")
        self._deliveries = Section("deliveries")
        self._log: JetStreamLog | None = None
        self._has_no_log = False
        self._is_damaged = False

    async def run(self) -> list[Section]:
        settings = self._settings
        with self._nats.trying():
            servers = open_servers(settings.data_dir, settings.env, database=False)
            url = self._resources.enter_context(servers).nats_url
            client = await self._resources.enter_async_context(connect(url))
            await check_services(self._services, client, settings)
            with nats_errors("looking at the streams"):
                await self._check_nats(client)
            with self._history.trying():
                await self._read_the_log(client)
        with self._deliveries.trying():
            await self._check_pauses()
            if self._log:
                await check_history(self._deliveries, self._log, settings)
        with self._postgres.trying():
            # Apart, so that a failure to start NATS does not hide PostgreSQL.
            alone = self._resources.enter_context(open_database(settings.data_dir, settings.env))
            database = Database(alone.database_url or "", settings.namespace, alone.rebuild_advice)
            async with database.connect() as connection:
                await self._check_postgres(connection)
        for section in (self._history, self._services, self._deliveries):
            if not section.findings:
                section.add("unknown", "it cannot be checked", "Mend the servers first.")
        return [self._nats, self._postgres, self._history, self._services, self._deliveries]

    async def _check_nats(self, client: Client) -> None:
        section, js, namespace = self._nats, client.jetstream(), self._settings.namespace
        told = client.connected_server_version
        version = (told.major, told.minor, told.patch)
        is_embedded = not self._settings.env.get(_NATS_URL, "").strip()
        account = await js.account_info()
        kind = "the embedded nats-server" if is_embedded else "nats-server"
        section.ok(f"{kind} {'.'.join(map(str, version))} answers, with JetStream")
        durability.judge_sync(section, version, is_embedded=is_embedded)
        if is_embedded:
            durability.judge_store(section, version, self._settings.data_dir / "servers" / "nats")
        if (quota := account.limits.max_storage) > 0:
            remedy = "Raise the account's max_file."
            judge_space(section, "the JetStream account", quota - account.storage, remedy)
        elif not is_embedded:
            section.add("unknown", "NATS does not tell a client its free space", "Watch its disk.")
        try:
            durability.judge_stream(section, (await js.stream_info(namespace)).config, version)
        except NotFoundError:
            self._has_no_log = True
            self._deliveries.ok("there is no event log, so no route is paused")
            return
        self._log = JetStreamLog(js, namespace, SystemClock())
        with suppress(NotFoundError):
            files = await js.stream_info(f"OBJ_{namespace}")
            durability.judge_stream(section, files.config, version)

    async def _read_the_log(self, client: Client) -> None:
        if not (log := self._log):
            return
        try:
            await LogGuard(client, self._settings.namespace, log).ensure_whole()
        except LogRewound:
            self._is_damaged = True
            raise
        self._history.ok("every event can be read back, and there is no gap")

    async def _check_pauses(self) -> None:
        if not (log := self._log):
            return
        section, routes = self._deliveries, self._settings.config.delivery.targets
        pauses = [await paused(log, route, lane) for route in routes for lane in LANES]
        for pause in filter(None, pauses):
            status = section.warn if pause.cause == "rate_limited" else section.fail
            since = f"{pause.at.astimezone():%Y-%m-%d %H:%M}"
            status(f"{pause.problem}; {pause.lane} lane, since {since}", pause.remedy)
        if not any(pauses):
            section.ok("no route is paused")

    async def _check_postgres(self, connection: Connection) -> None:
        [told] = await (await connection.execute(_SETTINGS)).fetchall()
        self._postgres.ok(f"PostgreSQL {told['version'].split()[0]} answers")
        durability.judge_postgres(self._postgres, told)
        if not told["has_tables"]:
            if self._has_no_log:
                self._history.ok("nothing has run here yet")
            else:
                self._history.warn("PostgreSQL has no tables yet", "Start the scheduler.")
            return
        totals = await read_totals(connection)
        self._check_dead_letters(totals)
        with self._history.trying():
            await self._check_history(connection, totals)

    def _check_dead_letters(self, totals: Totals) -> None:
        dead = [row for row in totals.unsettled if row.is_dead]
        for row in dead:
            self._deliveries.fail(
                f'route "{row.route}" has {count(row.count, "dead letter")} in its {row.lane} lane',
                "`pixrelay deliveries` gives each one's cause. Mend it and retry, or discard.",
            )
        if not dead:
            self._deliveries.ok("there is no dead letter")

    async def _check_history(self, connection: Connection, totals: Totals) -> None:
        section = self._history
        if self._has_no_log and totals.position:
            section.fail(
                f"NATS has no event log, but PostgreSQL has seen {count(totals.position, 'event')}",
                f"Point {_NATS_URL} at the right server, or refill the log with "
                "`pixrelay restore BACKUP` or `--from-postgres`.",
            )
        elif self._has_no_log:
            section.ok("nothing has run here yet")
        if self._is_damaged or not (log := self._log):
            return
        await ensure_not_rewound(connection, log)
        if (head := await log.head()) > totals.position:
            await asyncio.sleep(_CATCH_UP_S)
            totals = await read_totals(connection)
        if head > totals.position:
            section.warn(
                f"the tables are {count(head - totals.position, 'event')} behind the log",
                "Start the scheduler. If it runs, its log says what holds the projection up.",
            )
        else:
            section.ok(f"the log has {count(head, 'event')}, and the tables reflect them all")
        if totals.unreadable:
            section.fail(
                f"{count(totals.unreadable, 'event')} could not be read",
                "Upgrade to the pixrelay that wrote them, which projects them by itself.",
            )
