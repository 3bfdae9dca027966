"""Runs the services in this process, reloads their config, and reports on their health."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime, timedelta
from functools import partial

from pixrelay.alerts.process_faults import ProcessFaults
from pixrelay.alerts.watcher import Watcher
from pixrelay.hosting.backend import Backend
from pixrelay.hosting.reload import RETRY_S, Reloader
from pixrelay_delivery.service import DeliveryService
from pixrelay_delivery.web.metrics import AttemptCounter
from pixrelay_scheduler.admin.backup.journal import Journal
from pixrelay_scheduler.service import SchedulerService, running_scheduler
from pixrelay_scheduler.web.metrics.backups import backup_metrics
from pixrelay_scheduler.web.metrics.pixiv import account_metrics
from pixrelay_scheduler.web.metrics.schedules import ScheduleGauges
from pixrelay_scheduler.web.metrics.tables import TableMetrics
from pixrelay_shared.background import Step, Supervisor
from pixrelay_shared.config.digest import config_digest
from pixrelay_shared.config.tracing import is_tracing_on
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.consumers import HEAL_S, JetStreamConsumers
from pixrelay_shared.jetstream.presence import Process, Service
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry import metrics
from pixrelay_shared.telemetry.logs import as_service, current_service
from pixrelay_shared.web.monitor import Monitor, NotConsuming

_ROUTE_SYNC_S = 30
_NEW_EVENTS_S = 1
_REVIVE_S = 3
# About a minute of refused logins fails liveness, since only a restart reads new variables.
_MAX_REFUSALS = 60
# A failed append fails readiness only this long, since an unready service may never append again.
_UNREADY_FOR = timedelta(minutes=1)


class Host:
    """The services and background loops of one process."""

    def __init__(
        self, backend: Backend, consumers: JetStreamConsumers, resources: AsyncExitStack
    ) -> None:
        self.backend = backend
        self.runtime = Runtime(
            log=backend.log,
            files=backend.files,
            consumers=consumers,
            clock=backend.clock,
            config=backend.settings.config,
            env=backend.settings.env,
            usage=backend.usage,
        )
        self.journal = Journal(backend.nats, backend.settings.namespace)
        self._consumers = consumers
        self._resources = resources
        self._after_reload: list[Step] = []
        self._reloader: Reloader | None = None
        self._watcher: Watcher | None = None
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._is_healing = False
        self._connections = (backend.nats, consumers.connection)
        self.tasks = Supervisor(fatal=(LogRewound,))

    async def start_scheduler(self) -> SchedulerService:
        await self.journal.append_restores(self.runtime.log)
        account = self.backend.settings.pixiv_account(self.runtime.clock, self.runtime.usage)
        account.follow(self.runtime)
        running = running_scheduler(
            self.runtime, account, self.backend.projector, self.tasks, name=self._name
        )
        scheduler = await self._resources.enter_async_context(running)
        self._after_reload.append(scheduler.start)
        self._start_healing()
        return scheduler

    async def start_delivery(self) -> DeliveryService:
        outer = current_service.set("delivery")
        try:
            delivery = DeliveryService(self.runtime)
            self._resources.push_async_callback(delivery.close)
            await delivery.start()
            self._after_reload.append(partial(as_service, "delivery", delivery.sync_routes))
            self.tasks.repeat(delivery.sync_routes, every=_ROUTE_SYNC_S)
            self.tasks.repeat(delivery.request_events, every=_NEW_EVENTS_S)
        finally:
            current_service.reset(outer)
        self._start_healing()
        return delivery

    async def revive_servers(self) -> None:
        await asyncio.to_thread(self.backend.servers.revive)

    def _start_healing(self) -> None:
        if not self._is_healing:
            self._is_healing = True
            self.tasks.repeat(self._consumers.heal, every=HEAL_S)

    def describe(self) -> Process:
        return Process(
            name=self._name,
            config_digest=config_digest(self.runtime.config),
            refused_reload=self._reloader.refusal if self._reloader else "",
            cannot_append=self._append_failed_at is not None,
            faults=self._watcher.keys if self._watcher else (),
            denial=max(each.requests.recent_denial for each in self._connections),
        )

    @property
    def _append_failed_at(self) -> datetime | None:
        """When the latest append failed, unless the client has reconnected since."""
        failed_at = self.backend.log.append_failed_at
        return failed_at if failed_at and failed_at > self.backend.nats.reconnected_at else None

    def start_monitoring(self, services: Collection[Service]) -> Monitor:
        from pixrelay_shared.web.tokens import admin_guard  # only a service needs Litestar

        runtime = self.runtime
        from_log: list[metrics.Collect] = [
            partial(metrics.consumer_metrics, self._consumers),
            partial(metrics.route_metrics, runtime),
            partial(metrics.size_metrics, self.backend.nats, self.backend.settings.namespace),
        ]
        sources = {"nats": from_log}
        if "delivery" in services:
            from_log.append(AttemptCounter(runtime).collect)
        if "scheduler" in services:
            from_log.append(ScheduleGauges(runtime).collect)
            from_log.append(partial(account_metrics, runtime))
            from_log.append(partial(backup_metrics, self.journal))
            sources["postgres"] = [TableMetrics(runtime, self.backend.database).collect]
        scraper = metrics.Scraper(
            services, sources, own=lambda: metrics.process_metrics(self.describe())
        )
        return Monitor(
            faults=self._faults,
            check=self._check_ready,
            scrape=scraper.scrape,
            guard=admin_guard(runtime),
        )

    def start_alerting(self, services: Collection[Service], monitor: Monitor) -> None:
        backend, settings = self.backend, self.backend.settings
        process = ProcessFaults(
            runtime=self.runtime,
            services=services,
            describe=self.describe,
            monitor=monitor,
            nats=backend.nats,
            namespace=settings.namespace,
            database=backend.database if "scheduler" in services else None,
            data_dir=settings.data_dir,
        )
        self._watcher = Watcher(self.runtime, process, settings.namespace)
        self._resources.push_async_callback(self._watcher.close)
        self._watcher.start(self.tasks)

    def _faults(self) -> list[str]:
        faults = [f"the consumer {name} has stopped" for name in self._consumers.beyond_healing]
        faults += [f"{name} hangs" for name in self.tasks.hung]
        if any(each.is_closed for each in self._connections):
            faults.append("a connection to NATS is closed for good")
        if any(each.refusals >= _MAX_REFUSALS for each in self._connections):
            faults.append("NATS keeps refusing the credentials")
        return faults

    async def _check_ready(self) -> None:
        """Raise unless NATS and the consumers work. Slots run and deliver without PostgreSQL."""
        # A request would wait for the reconnection.
        if not all(each.is_connected for each in self._connections):
            raise LogUnavailable("the connection to NATS is lost")
        failed_at = self._append_failed_at
        if failed_at and self.runtime.clock.now() < failed_at + _UNREADY_FOR:
            raise LogUnavailable("NATS takes no appends")
        if stalls := await self._consumers.stalls():
            raise NotConsuming(stalls)

    def start_reloading(self) -> None:
        self._reloader = Reloader(self.runtime, self.backend.settings, self._after_reload)
        self.runtime.reread_secrets = self._reloader.reread_secrets
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reloader.request)
        self.tasks.repeat(self._reloader.poll, every=RETRY_S)


@asynccontextmanager
async def hosting(backend: Backend) -> AsyncIterator[Host]:
    """Give a host with no service started yet, and stop all of it at the end of the block."""
    url, namespace = backend.servers.nats_url, backend.settings.namespace
    opening = JetStreamConsumers.open(url, backend.nats, backend.log, namespace, backend.clock)
    # The resources close last, when no handler uses them any more.
    async with AsyncExitStack() as resources, opening as consumers:
        if is_tracing_on(env := backend.settings.env):
            from pixrelay_shared.telemetry.slot_traces import tracing_slots

            resources.enter_context(tracing_slots(backend.log, consumers, namespace, env))
        host = Host(backend, consumers, resources)
        host.tasks.repeat(host.revive_servers, every=_REVIVE_S)
        try:
            yield host
        finally:
            await host.tasks.stop()
