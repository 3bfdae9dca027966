"""Wires the scheduler together, and runs its consumers and background loops."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from math import inf

from pixrelay_scheduler.admin.audit.daily import SEAL_CHECK_S, DailySeal
from pixrelay_scheduler.handlers.driver import SlotDriver
from pixrelay_scheduler.handlers.settlements import Settlements
from pixrelay_scheduler.handlers.supply_warnings import SupplyWatch
from pixrelay_scheduler.handlers.sweeper import Sweeper
from pixrelay_scheduler.handlers.worker import RunWorker
from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.projection.known_lists import StoredLists
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.projection.thumbnails import ThumbnailWriter
from pixrelay_scheduler.schedules.ticker import LONGEST_SLEEP_S, Ticker
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.schedules.uptime import BEAT_S, Uptime
from pixrelay_scheduler.selection.selector import PixivSelection, Selector
from pixrelay_scheduler.selection.sources.feed import begin_feeds
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.system_errors.recording import recording_bugs
from pixrelay_shared.background import Supervisor
from pixrelay_shared.deliveries.retirements import Retirements
from pixrelay_shared.deliveries.subscriptions import begin_all
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import (
    JOBS,
    SETTLEMENTS,
    SLOTS,
    SUPPLY,
    run_queue,
)
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.values import ROUTE_LANES
from pixrelay_shared.runtime import Runtime

_FORGET_S = 6 * 3600
_LEARN_S = 300
_USAGE_S = 30
_SWEEP_S = 600
_LONG_STEP_S = 3600  # for a step that may read all the files, or the whole log
_PROJECTOR_RETRY_S = 2
_THUMBNAILS_S = 1
_LAST_PROJECTION_S = 3


class SchedulerService:
    """The scheduler's stores and handlers, on one runtime."""

    def __init__(
        self,
        runtime: Runtime,
        selector_for: Callable[[Slot, Cause], Selector],
        history: ProjectedHistory,
        *,
        name: str,
    ) -> None:
        self.runtime = runtime
        self.slots = Slots(runtime.log)
        self.triggers = Triggers(runtime, self.slots)
        self.uptime = Uptime(runtime.clock)
        self.ticker = Ticker(runtime, self.slots, self.triggers, self.uptime)
        self.jobs = JobStore(runtime, self.slots)
        self.sweeper = Sweeper(runtime, self.slots)
        self.history = history
        self._has_started = False
        self._retirements = Retirements(runtime.log)
        self._supply = SupplyWatch(runtime, self.slots, history)
        self._driver = SlotDriver(runtime, self.slots, self.uptime)
        self._worker = RunWorker(runtime, self.slots, selector_for, name, self.uptime)
        self._settlements = Settlements(runtime, self.slots, self.sweeper)

    async def start(self) -> None:
        """Record the routes and serve the consumers. Call it again after a reload."""
        consumers, config = self.runtime.consumers, self.runtime.config
        concurrency = config.pixiv_concurrency
        watched = partial(recording_bugs, self.runtime.log)
        if not self._has_started:
            await ensure_imports_finished(self.runtime.log)
            self._has_started = True
        await record_routes(self.runtime.log, config, self.runtime.env)
        # So that a new subscription misses nothing while no delivery service runs.
        await begin_all(self.runtime.log, config)
        await begin_feeds(self.runtime)
        # Declared here, so that a backlog shows while no delivery service runs.
        await self._retirements.refresh()
        for route in sorted({route for target in config.targets for route in target.routes}):
            for lane in ROUTE_LANES:
                await consumers.declare(self._retirements.consumer(route, lane))
        # One worker each, so that a process requests passes and works in the log's order.
        await consumers.serve(SLOTS, watched(self._driver.handle))
        await consumers.serve(JOBS, watched(self.jobs.handle))
        await consumers.serve(SUPPLY, watched(self._supply.handle))
        await consumers.serve(SETTLEMENTS, watched(self._settlements.handle))
        await consumers.serve(
            run_queue(concurrency), watched(self._worker.handle), workers=concurrency
        )

    async def learn_ahead(self) -> None:
        """Read the verdicts before a slot needs them. If that fails, the slot records why."""
        config = self.runtime.config
        if any(map(config.learns, config.targets)):
            with suppress(PixrelayError):
                await self.history.learner()

    def start_clock(self, tasks: Supervisor) -> None:
        """Fire the schedules on time. A command that runs a single slot leaves this out."""
        tasks.repeat(self.ticker.tick, every=LONGEST_SLEEP_S)


@asynccontextmanager
async def running_scheduler(
    runtime: Runtime, account: PixivAccount, projector: Projector, tasks: Supervisor, *, name: str
) -> AsyncIterator[SchedulerService]:
    """Start a scheduler, with its loops in `tasks`. Stop those and the consumers before leaving."""
    async with account:
        history = ProjectedHistory(projector)
        writer = ThumbnailWriter(Thumbnails(), projector, runtime)
        lists = StoredLists(projector.database)
        selection = PixivSelection(runtime, account, history, thumbnails=writer.made, lists=lists)
        scheduler = SchedulerService(runtime, selection.for_pass, history, name=name)

        async def forget_old_lists() -> None:
            with suppress(PixrelayError):  # the projector says that PostgreSQL is away
                await lists.forget_old(runtime.clock.now())

        tasks.repeat(scheduler.uptime.beat, every=BEAT_S)
        await scheduler.start()
        tasks.repeat(scheduler.sweeper.sweep, every=_SWEEP_S, within=_LONG_STEP_S)
        tasks.repeat(DailySeal(runtime).seal_if_due, every=SEAL_CHECK_S, within=_LONG_STEP_S)
        tasks.repeat(projector.follow, every=_PROJECTOR_RETRY_S, within=inf)  # it never returns
        tasks.repeat(scheduler.learn_ahead, every=_LEARN_S, within=_LONG_STEP_S)
        tasks.repeat(forget_old_lists, every=_FORGET_S)
        tasks.repeat(writer.write, every=_THUMBNAILS_S, within=_LONG_STEP_S)
        tasks.repeat(account.save_usage, every=_USAGE_S)
        try:
            yield scheduler
        finally:
            # The next start compares the log with the tables, to notice lost events.
            with suppress(PixrelayError, TimeoutError):
                async with asyncio.timeout(_LAST_PROJECTION_S), projector.caught_up():
                    await writer.write()
