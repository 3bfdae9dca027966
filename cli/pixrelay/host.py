"""Starts the services on a backend. All of the production wiring is here."""

import asyncio
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import structlog

from pixrelay.backend import Backend
from pixrelay.reload import POLL_S, Reloader
from pixrelay.settings import Settings
from pixrelay_delivery.metrics import AttemptCounter
from pixrelay_delivery.service import DeliveryService
from pixrelay_scheduler.metrics.schedules import ScheduleGauges
from pixrelay_scheduler.metrics.tables import table_metrics
from pixrelay_scheduler.projection.hindsight import ProjectedHindsight
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.service import SchedulerService
from pixrelay_scheduler.ticker import LONGEST_SLEEP_S
from pixrelay_scheduler.uptime import BEAT_S
from pixrelay_shared import metrics
from pixrelay_shared.asgi import Monitor, NotConsuming
from pixrelay_shared.auth import admin_guard
from pixrelay_shared.background import cancel, repeat
from pixrelay_shared.config.environment import dotenv_files
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.integrity import LogRewound
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.presence import Service
from pixrelay_shared.log import LogUnavailable
from pixrelay_shared.logs import current_service
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

T = TypeVar("T")

_SWEEP_S = 600
_ROUTE_SYNC_S = 30
_REVIVE_S = 3
_HEAL_S = 5
_PROJECTOR_RETRY_S = 2
_LAST_PROJECTION_S = 3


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
        self._after_reload: list[Callable[[], Awaitable[None]]] = []
        self._loops: set[asyncio.Task[object]] = set()

    async def start_scheduler(self) -> SchedulerService:
        runtime, backend = self.runtime, self.backend
        account = backend.settings.pixiv_account(runtime.clock)
        await self._resources.enter_async_context(account)
        hindsight = ProjectedHindsight(backend.projector)
        selection = PixivSelection(runtime, account, hindsight)
        name = f"{socket.gethostname()}:{os.getpid()}"
        scheduler = SchedulerService(runtime, selection.for_pass, hindsight, name=name)
        self.repeat(scheduler.uptime.beat, every=BEAT_S)
        await scheduler.start()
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
        return delivery

    def start_monitoring(self, services: Collection[Service]) -> Monitor:
        runtime = self.runtime
        self.repeat(self._consumers.heal, every=_HEAL_S)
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
        scraper = metrics.Scraper(services, sources)
        return Monitor(check=self._check_ready, scrape=scraper.scrape, guard=admin_guard(runtime))

    async def _check_ready(self) -> None:
        """PostgreSQL is left out, since slots run and deliver without it."""
        if not self.backend.nats.is_connected:  # a request would wait for the reconnection
            raise LogUnavailable("the connection to NATS is lost")
        if stalls := await self._consumers.stalls():
            raise NotConsuming(stalls)

    def start_reloading(self, load: Callable[[], Settings]) -> None:
        async def after_reload() -> None:
            for step in self._after_reload:
                await step()

        settings = self.backend.settings
        files = [settings.loaded.path, *dotenv_files(settings.loaded.path)]
        reloader = Reloader(self.runtime, settings.env, load, files, after_reload)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.ask)
        self.repeat(reloader.poll, every=POLL_S)

    def repeat(self, step: Callable[[], Awaitable[float | None]], *, every: float) -> None:
        self._loops.add(asyncio.create_task(repeat(step, every=every, fatal=(LogRewound,))))

    async def until(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, unless a background loop meets an error that must stop the process."""
        task = asyncio.create_task(work)
        try:
            ended, _ = await asyncio.wait({task, *self._loops}, return_when=asyncio.FIRST_COMPLETED)
            for each in ended:
                each.result()
            return task.result()
        finally:
            await cancel(task)

    async def stop_loops(self) -> None:
        await cancel(*self._loops)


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
        host.repeat(partial(asyncio.to_thread, backend.servers.revive), every=_REVIVE_S)
        try:
            yield host
        finally:
            await host.stop_loops()
