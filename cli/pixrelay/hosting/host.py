"""Starts the services on a backend. All of the production wiring is here."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Any, TypeVar, cast

import structlog

from pixrelay.hosting.backend import Backend
from pixrelay.hosting.reload import RETRY_S, Reloader, Step
from pixrelay.hosting.settings import Settings
from pixrelay_delivery.service import DeliveryService
from pixrelay_delivery.web.metrics import AttemptCounter
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.schedules.ticker import LONGEST_SLEEP_S
from pixrelay_scheduler.schedules.uptime import BEAT_S
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.service import SchedulerService
from pixrelay_scheduler.web.metrics.schedules import ScheduleGauges
from pixrelay_scheduler.web.metrics.tables import table_metrics
from pixrelay_shared.background import Supervisor, repeat
from pixrelay_shared.config.digest import config_digest
from pixrelay_shared.config.environment import dotenv_files
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.client import PersistentClient
from pixrelay_shared.jetstream.consumers import HEAL_S, JetStreamConsumers
from pixrelay_shared.jetstream.presence import Process, Service
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry import metrics
from pixrelay_shared.telemetry.logs import current_service
from pixrelay_shared.web.app import Monitor, NotConsuming
from pixrelay_shared.web.tokens import admin_guard

logger = structlog.get_logger()

T = TypeVar("T")

_SWEEP_S = 600
_ROUTE_SYNC_S = 30
_REVIVE_S = 3
_PROJECTOR_RETRY_S = 2
_LAST_PROJECTION_S = 3
# About a minute of them. Only a restart reads new credentials.
_MAX_REFUSALS = 60
# Not for good, since a service that gets no requests may never append again.
_UNREADY_FOR = timedelta(minutes=1)


class Host:
    def __init__(
        self,
        backend: Backend,
        runtime: Runtime,
        consumers: JetStreamConsumers,
        resources: AsyncExitStack,
    ) -> None:
        self.backend = backend
        self.runtime = runtime
        self._consumers = consumers
        self._resources = resources
        self._after_reload: list[Step] = []
        self._reloader: Reloader | None = None
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._is_healing = False
        self.tasks = Supervisor()

    async def start_scheduler(self) -> SchedulerService:
        runtime, backend = self.runtime, self.backend
        account = backend.settings.pixiv_account(runtime.clock)
        await self._resources.enter_async_context(account)
        history = ProjectedHistory(backend.projector)
        selection = PixivSelection(runtime, account, history)
        scheduler = SchedulerService(runtime, selection.for_pass, history, name=self._name)
        self.repeat(scheduler.uptime.beat, every=BEAT_S)
        await scheduler.start()
        self._start_healing()
        self._after_reload.append(scheduler.start)
        self.repeat(scheduler.sweeper.sweep, every=_SWEEP_S)
        self.repeat(self.backend.projector.follow, every=_PROJECTOR_RETRY_S)
        self._resources.push_async_callback(self._project_the_rest)
        return scheduler

    async def _project_the_rest(self) -> None:
        """The tables are how a later start notices a log that has lost events."""
        with suppress(PixrelayError, TimeoutError):
            async with asyncio.timeout(_LAST_PROJECTION_S), self.backend.projector.caught_up():
                pass

    def start_clock(self, scheduler: SchedulerService) -> None:
        self.repeat(scheduler.ticker.tick, every=LONGEST_SLEEP_S)

    async def start_delivery(self) -> DeliveryService:
        outer = current_service.set("delivery")
        try:
            delivery = DeliveryService(self.runtime)
            self._resources.push_async_callback(delivery.close)
            await delivery.start()
            self._after_reload.append(delivery.sync_routes)
            self.repeat(delivery.sync_routes, every=_ROUTE_SYNC_S)
        finally:
            current_service.reset(outer)
        self._start_healing()
        return delivery

    async def revive_servers(self) -> None:
        await asyncio.to_thread(self.backend.servers.revive)

    def _start_healing(self) -> None:
        if not self._is_healing:
            self._is_healing = True
            self.repeat(self._consumers.heal, every=HEAL_S)

    def describe(self) -> Process:
        return Process(
            name=self._name,
            config_digest=config_digest(self.runtime.config),
            refused_reload=self._reloader.refusal if self._reloader else "",
            cannot_append=self._append_failed_at is not None,
        )

    @property
    def _append_failed_at(self) -> datetime | None:
        """When the latest append failed, unless the connection has been made anew since."""
        failed_at = self.backend.log.append_failed_at
        return failed_at if failed_at and failed_at > self._connections[0].reconnected_at else None

    def start_monitoring(self, services: Collection[Service]) -> Monitor:
        runtime = self.runtime
        from_log: list[metrics.Collect] = [
            partial(metrics.consumer_metrics, self._consumers),
            partial(metrics.route_metrics, runtime),
        ]
        sources = {"nats": from_log}
        if "delivery" in services:
            from_log.append(AttemptCounter(runtime).collect)
        if "scheduler" in services:
            from_log.append(ScheduleGauges(runtime).collect)
            sources["postgres"] = [partial(table_metrics, runtime, self.backend.database)]
        scraper = metrics.Scraper(
            services, sources, own=lambda: metrics.process_metrics(self.describe())
        )
        return Monitor(
            faults=self._faults,
            check=self._check_ready,
            scrape=scraper.scrape,
            guard=admin_guard(runtime),
        )

    @property
    def _connections(self) -> list[PersistentClient]:
        return [cast(PersistentClient, self.backend.nats), self._consumers.connection]

    def _faults(self) -> list[str]:
        faults = [f"the consumer {name} has stopped" for name in self._consumers.beyond_healing]
        if any(each.is_closed for each in self._connections):
            faults.append("a connection to NATS is closed for good")
        if any(each.refusals >= _MAX_REFUSALS for each in self._connections):
            faults.append("NATS keeps refusing the credentials")
        return faults

    async def _check_ready(self) -> None:
        """PostgreSQL is left out, since slots run and deliver without it."""
        # A request would wait for the reconnection.
        if not all(each.is_connected for each in self._connections):
            raise LogUnavailable("the connection to NATS is lost")
        failed_at = self._append_failed_at
        if failed_at and self.runtime.clock.now() < failed_at + _UNREADY_FOR:
            raise LogUnavailable("NATS takes no appends")
        if stalls := await self._consumers.stalls():
            raise NotConsuming(stalls)

    def start_reloading(self, load: Callable[[], Settings]) -> None:
        settings = self.backend.settings
        files = [settings.loaded.path, *dotenv_files(settings.loaded.path)]
        self._reloader = Reloader(self.runtime, settings.env, load, files, self._after_reload)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reloader.ask)
        self.repeat(self._reloader.poll, every=RETRY_S)

    def repeat(self, step: Callable[[], Awaitable[float | None]], *, every: float) -> None:
        name = f"the loop {step.__qualname__}"
        loop = repeat(step, every=every, fatal=(LogRewound,))
        self.tasks.watch(asyncio.create_task(loop, name=name))

    async def until(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, unless a background task ends, which must stop the process."""
        return await self.tasks.until(work)


@asynccontextmanager
async def hosting(backend: Backend) -> AsyncIterator[Host]:
    settings = backend.settings
    async with (
        AsyncExitStack() as resources,  # closed last, when no handler uses them any more
        JetStreamConsumers.open(
            backend.servers.nats_url,
            backend.nats.jetstream(),
            backend.log,
            settings.namespace,
            backend.clock,
        ) as consumers,
    ):
        runtime = Runtime(
            log=backend.log,
            files=backend.files,
            consumers=consumers,
            clock=backend.clock,
            config=settings.config,
            env=settings.env,
        )
        host = Host(backend, runtime, consumers, resources)
        host.repeat(host.revive_servers, every=_REVIVE_S)
        try:
            yield host
        finally:
            await host.tasks.stop()
