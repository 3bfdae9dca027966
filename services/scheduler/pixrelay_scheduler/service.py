"""Wires the scheduler's handlers to a runtime."""

from collections.abc import Callable
from functools import partial

from pixrelay_scheduler.handlers.driver import SlotDriver
from pixrelay_scheduler.handlers.settlements import Settlements
from pixrelay_scheduler.handlers.supply_warnings import SupplyWatch
from pixrelay_scheduler.handlers.sweeper import Sweeper
from pixrelay_scheduler.handlers.worker import RunWorker
from pixrelay_scheduler.jobs.store import JobStore
from pixrelay_scheduler.schedules.ticker import Ticker
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.forecast_inputs import SupplyHistory
from pixrelay_scheduler.selection.ports import Selector
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, WorkOwners
from pixrelay_scheduler.system_errors.recording import recording_bugs
from pixrelay_shared.destinations.store import record_routes
from pixrelay_shared.eventlog.consumers import (
    JOBS,
    LANES,
    SETTLEMENTS,
    SLOTS,
    SUPPLY,
    route_consumer,
    run_queue,
)
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.runtime import Runtime


class SchedulerService:
    def __init__(
        self,
        runtime: Runtime,
        selector_for: Callable[[Slot, Cause], Selector],
        history: SupplyHistory,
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
        self._supply = SupplyWatch(runtime, self.slots, history)
        owners = WorkOwners(runtime.log)
        self._driver = SlotDriver(runtime.log, runtime.clock, self.slots, owners, self.uptime)
        self._worker = RunWorker(runtime, self.slots, owners, selector_for, name, self.uptime)
        self._settlements = Settlements(
            runtime.log, runtime.clock, self.slots, owners, self.sweeper
        )

    async def start(self) -> None:
        """Call it again after a reload."""
        consumers, concurrency = self.runtime.consumers, self.runtime.config.pixiv_concurrency
        watched = partial(recording_bugs, self.runtime.log)
        if not self._has_started:
            await ensure_imports_finished(self.runtime.log)
            self._has_started = True
        await record_routes(self.runtime.log, self.runtime.config, self.runtime.env)
        await self.declare_routes()
        # One worker each, so that a process requests passes and works in the log's order.
        await consumers.serve(SLOTS, watched(self._driver.handle))
        await consumers.serve(JOBS, watched(self.jobs.handle))
        await consumers.serve(SUPPLY, watched(self._supply.handle))
        await consumers.serve(SETTLEMENTS, watched(self._settlements.handle))
        await consumers.serve(
            run_queue(concurrency), watched(self._worker.handle), workers=concurrency
        )

    async def declare_routes(self) -> None:
        """Declare the routes' consumers, so that a backlog shows while no delivery service runs."""
        used = {route for target in self.runtime.config.targets for route in target.routes}
        for route in sorted(used):
            for lane in LANES:
                await self.runtime.consumers.declare(route_consumer(route, lane))
