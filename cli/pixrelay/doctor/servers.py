"""Checks both servers, and what they know of the log, the services and the deliveries."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from pixrelay.doctor import durability, limits
from pixrelay.doctor.alerts import check_alerts_arrive
from pixrelay.doctor.blocks import check_blocks
from pixrelay.doctor.findings import Section
from pixrelay.doctor.services import check_services
from pixrelay.hosting.backend import database_on
from pixrelay.hosting.settings import Settings
from pixrelay.servers import open_database, open_servers
from pixrelay_scheduler.projection.database import Connection
from pixrelay_scheduler.projection.integrity import ensure_not_rewound
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_scheduler.web.metrics.tables import Totals, read_totals
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.destinations.store import read_routes
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.events.delivery import recipient_name
from pixrelay_shared.jetstream.account import Account, quotas
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.versions import dotted, server_version
from pixrelay_shared.text import count

_SETTINGS = """
    SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,
           current_setting('synchronous_commit') AS synchronous_commit,
           to_regclass('checkpoint') IS NOT NULL AS has_tables
"""
_CATCH_UP_S = 1


class ServerCheck:
    """One look at both servers. It creates no stream or schema, so it finds them as they are."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sections = [*map(Section, ("nats", "postgres", "log", "services", "deliveries"))]
        self._nats, self._postgres, self._events, self._services, self._deliveries = self._sections
        self._log: JetStreamLog | None = None
        self._has_no_log = False
        self._is_damaged = False

    @property
    def has_found_log(self) -> bool:
        return self._log is not None

    async def run(self) -> list[Section]:
        directory, env = self._settings.data_dir, self._settings.env
        async with AsyncExitStack() as resources:
            with self._nats.trying():
                servers = resources.enter_context(open_servers(directory, env, database=False))
                client = await resources.enter_async_context(connect(servers.nats_url, env=env))
                with self._services.trying():
                    await check_services(self._services, client, self._settings)
                with nats_errors("looking at the streams"):
                    await self._check_nats(client, servers.nats_directory)
                if self._log:
                    with self._events.trying():
                        await self._check_log(client, self._log)
            if self._log:
                with self._deliveries.trying():
                    await self._check_routes(self._log)
                    await check_blocks(self._deliveries, self._log, self._settings.config)
                    await check_alerts_arrive(self._deliveries, self._log, self._settings)
            # Opened apart, so that a failure to start NATS does not hide PostgreSQL.
            with self._postgres.trying():
                servers = resources.enter_context(open_database(directory, env))
                async with database_on(servers, self._settings).connect() as connection:
                    await self._check_postgres(connection)
        for section in self._sections:
            if not section.findings:
                section.add("unknown", "it cannot be checked", "Mend the servers first.")
        return self._sections

    async def _check_nats(self, client: Client, directory: Path | None) -> None:
        section, js, namespace = self._nats, client.jetstream(), self._settings.namespace
        version, storage = server_version(client), await quotas(client, namespace)
        kind = "the embedded nats-server" if directory else "nats-server"
        section.ok(f"{kind} {dotted(version)} answers, with JetStream")
        durability.check_version(section, version, directory)
        for quota in storage:
            limits.check_quota(section, quota)
        if not (storage or directory):
            section.add("unknown", "NATS does not tell a client its free space", "Watch its disk.")
        streams = {}
        for name in (namespace, f"OBJ_{namespace}"):
            with suppress(NotFoundError):
                streams[name] = (await js.stream_info(name)).config
                durability.check_stream(section, streams[name], version)
        log = streams.get(namespace)
        replicas = (log and log.num_replicas) or self._settings.nats_replicas
        account = await Account.read(client, replicas=replicas)
        limits.check_streams(section, account, list(streams.values()))
        limits.check_consumers(section, account, log, self._settings.config)
        if log:
            self._log = JetStreamLog(client, namespace, SystemClock())
        else:
            self._has_no_log = True
            self._deliveries.ok("there is no event log, so no route is paused")

    async def _check_log(self, client: Client, log: JetStreamLog) -> None:
        try:
            await LogGuard(client, self._settings.namespace, log).ensure_whole()
        except LogRewound:
            self._is_damaged = True
            raise
        self._events.ok("every event can be read back, and there is no gap")

    async def _check_routes(self, log: JetStreamLog) -> None:
        """Check that no route is paused, and that each has the history that prevents repeats."""
        section, config = self._deliveries, self._settings.config
        routes = config.delivery.targets
        pauses = [await paused(log, route, lane) for route, lane in config.lanes]
        for pause in filter(None, pauses):
            report = section.warn if pause.cause == "rate_limited" else section.fail
            since = f"{pause.at.astimezone():%Y-%m-%d %H:%M}"
            report(f"{pause.problem}; {pause.lane} lane, since {since}", pause.remedy)
        if not any(pauses):
            section.ok("no route is paused")
        directory = await read_routes(log, config, self._settings.env)
        for name in routes:
            if hold := directory.hold(name):
                section.fail(f'route "{name}" is held: {hold.problem}', hold.remedy)
            elif former := [each for each in directory.scope(name).names if each != name]:
                section.ok(f'route "{name}" has the history of {", ".join(former)}')
        await ensure_imports_finished(log)

    async def _check_postgres(self, connection: Connection) -> None:
        [server] = await (await connection.execute(_SETTINGS)).fetchall()
        self._postgres.ok(f"PostgreSQL {server['version'].split()[0]} answers")
        durability.check_postgres(self._postgres, server)
        if not server["has_tables"]:
            if self._has_no_log:
                self._events.ok("nothing has run here yet")
            else:
                self._events.warn("PostgreSQL has no tables yet", "Start the scheduler.")
            return
        totals = await read_totals(connection)
        dead = [row for row in totals.unsettled if row.is_dead]
        for row in dead:
            whose = recipient_name(row.route, row.lane)
            self._deliveries.fail(
                f"{whose} has {count(row.count, 'dead letter')} in its {row.lane} lane",
                "`pixrelay deliveries` gives each one's cause. Mend it and retry, or discard.",
            )
        if not dead:
            self._deliveries.ok("there is no dead letter")
        with self._events.trying():
            await self._compare_tables_with_log(connection, totals)

    async def _compare_tables_with_log(self, connection: Connection, totals: Totals) -> None:
        section = self._events
        if self._has_no_log and totals.position:
            section.fail(
                f"NATS has no event log, but PostgreSQL has seen {count(totals.position, 'event')}",
                "Point PIXRELAY_NATS_URL at the right server, or refill the log with "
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
