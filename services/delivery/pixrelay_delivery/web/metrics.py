"""The metrics of the delivery service."""

import asyncio
from collections import Counter
from contextlib import aclosing

from pixrelay_shared.events import delivery, subjects
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry.metrics import Metric, bounded

_RESULTS: dict[type, str] = {
    delivery.DeliveryConfirmed: "confirmed",
    delivery.DeliveryDuplicate: "duplicate",
    delivery.AttemptFailed: "failed",
    delivery.DeliveryDeadLettered: "dead_lettered",
}


class AttemptCounter:
    """Counts how attempts end, from the first scrape on: the whole log would take too long."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._counts: Counter[tuple[str, str]] = Counter()
        self._position: int | None = None
        self._reading = asyncio.Lock()

    async def collect(self) -> list[Metric]:
        async with self._reading:
            await self._catch_up()
        routes = dict.fromkeys(route for route, _ in self._runtime.config.lanes)
        attempts = Metric(
            "delivery_attempts_total", "Attempts of all replicas, by result.", ("route", "result")
        )
        attempts.samples = {(route, result): 0 for route in routes for result in _RESULTS.values()}
        for (route, result), count in self._counts.items():
            attempts.add(count, bounded(route, routes), result)
        return [attempts]

    async def _catch_up(self) -> None:
        log = self._runtime.log
        if self._position is None:
            self._position = await log.head()
        batches = log.batches(subjects.under("delivery"), after=self._position)
        async with aclosing(batches):
            async for batch in batches:
                for event in (record.event for record in batch):
                    if isinstance(event, delivery.DeliveryEvent) and type(event) in _RESULTS:
                        self._counts[event.delivery.route, _RESULTS[type(event)]] += 1
                self._position = batch[-1].seq
