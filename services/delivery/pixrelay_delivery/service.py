"""Wires the delivery service: a consumer, a gate and a handler for each lane of each route."""

import asyncio
from collections import defaultdict
from random import Random

from pixrelay_delivery.handler import LaneHandler
from pixrelay_delivery.multipart.sender import MultipartSender
from pixrelay_delivery.routes import Gate
from pixrelay_delivery.senders import Senders
from pixrelay_delivery.transport import Transport
from pixrelay_shared.config import MultipartRoute
from pixrelay_shared.consumers import LANES, route_consumer
from pixrelay_shared.events.values import Lane
from pixrelay_shared.runtime import Runtime


class DeliveryService:
    def __init__(
        self,
        runtime: Runtime,
        *,
        senders: Senders | None = None,
        random: Random | None = None,
        workers: int = 4,
    ) -> None:
        """`workers` is how many requests each lane of each route may have under way."""
        self._runtime = runtime
        self._senders = _real_senders(runtime) if senders is None else senders
        self._random = random or Random()
        self._workers = workers
        self._served: set[tuple[str, Lane]] = set()
        self._probing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._syncing = asyncio.Lock()

    async def start(self) -> None:
        await self.sync_routes()

    async def sync_routes(self) -> None:
        """Serve the config's routes, and those that have left it but may still have requests."""
        runtime = self._runtime
        async with self._syncing:
            lanes = {(route, lane) for route in runtime.config.delivery.targets for lane in LANES}
            lanes |= await runtime.consumers.declared_routes()
            for route, lane in sorted(lanes - self._served):
                gate = Gate(runtime, route, lane, self._probing[route])
                handler = LaneHandler(runtime, gate, self._senders, self._random)
                consumer = route_consumer(route, lane)
                await runtime.consumers.serve(consumer, handler, workers=self._workers)
                self._served.add((route, lane))

    async def close(self) -> None:
        """Close the senders' connections. Stop the consumers first."""
        for sender in self._senders.values():
            await sender.close()


def _real_senders(runtime: Runtime) -> Senders:
    return {MultipartRoute: MultipartSender(runtime.files, runtime.env, Transport(runtime.env))}
