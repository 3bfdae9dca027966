"""Wires the delivery service."""

import asyncio
from collections import defaultdict
from random import Random

from pixrelay_delivery.lanes.attempts import Attempts
from pixrelay_delivery.lanes.breaker import CircuitBreaker
from pixrelay_delivery.lanes.callbacks import Callbacks
from pixrelay_delivery.lanes.event_requester import EventRequester
from pixrelay_delivery.lanes.handler import WORKERS_PER_LANE, LaneHandler
from pixrelay_delivery.lanes.pacing import Pacer
from pixrelay_delivery.reviews.follower import ReviewFollower
from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.deliveries.store import DeliveryStore
from pixrelay_shared.deliveries.subscriptions import begin_all
from pixrelay_shared.eventlog.consumers import review_consumer, route_consumer
from pixrelay_shared.events.values import ROUTE_LANES, Lane
from pixrelay_shared.runtime import Runtime

_BETWEEN_TURNS_S = 0.1


class DeliveryService:
    """Serves each lane with a consumer, a breaker and a handler, and fills the subscribers'."""

    def __init__(
        self,
        runtime: Runtime,
        *,
        transport: Transport | None = None,
        random: Random | None = None,
        workers: int = WORKERS_PER_LANE,
    ) -> None:
        """`workers` is how many requests each lane of each route may have under way."""
        self._runtime = runtime
        self._transport = transport or Transport(runtime)
        self._routes = RouteLookup(runtime, self._transport)
        self._random = random or Random()
        self._workers = workers
        self._handlers: dict[tuple[str, Lane], LaneHandler] = {}
        self._requesters = defaultdict[str, EventRequester](lambda: EventRequester(runtime))
        self._followed: set[str] = set()
        self._probing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._syncing = asyncio.Lock()

    async def start(self) -> None:
        """Serve every route that may have requests, whether or not this config has it."""
        runtime = self._runtime
        async with self._syncing:
            config, directory = await self._routes.refresh()
            await begin_all(runtime.log, config)
            names = [name for each in directory.destinations for name in each.names]
            lanes = {(route, lane) for route in names for lane in ROUTE_LANES}
            lanes |= {(each.id, "event") for each in config.subscriptions}
            lanes |= await runtime.consumers.declared_routes()
            for route, lane in sorted(lanes - self._handlers.keys()):
                handler, consumer = self._handler(route, lane), route_consumer(route, lane)
                await runtime.consumers.serve(consumer, handler, workers=self._workers)
                self._handlers[route, lane] = handler
            followed = {n for n in names if directory.current_name(n) in config.delivery.followed}
            for route in sorted(followed - self._followed):
                follower = ReviewFollower(runtime, self._routes)
                await runtime.consumers.serve(review_consumer(route), follower, workers=2)
                self._followed.add(route)

    async def sync_routes(self) -> None:
        """Serve new routes, probe idle paused lanes and let the senders clean up."""
        await self.start()
        await asyncio.gather(*(handler.probe_if_idle() for handler in self._handlers.values()))
        for sender in self._routes.senders.values():
            await sender.clean_up()

    async def request_events(self) -> float | None:
        """Request the subscriptions' new events. Return a short wait if there are more."""
        if not (subscriptions := self._runtime.config.subscriptions):
            return None
        head = await self._runtime.log.head()
        turns = (self._requesters[each.id].advance(each, head) for each in subscriptions)
        # All turns end before an error is raised, so that no subscription ever has two at once.
        results = await asyncio.gather(*turns, return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        return _BETWEEN_TURNS_S if any(results) else None

    async def close(self) -> None:
        """Close the senders' connections. Stop the consumers first."""
        await self._transport.close()

    def _handler(self, route: str, lane: Lane) -> LaneHandler:
        runtime = self._runtime
        store = DeliveryStore(runtime, self._random)
        # Callbacks that hang must leave workers for the route's own notifications.
        callbacks = Callbacks(runtime, store, self._transport, free=max(self._workers // 4, 1))
        breaker = CircuitBreaker(runtime, route, lane, self._probing[route])
        attempts, pacer = (
            Attempts(runtime, store, self._routes),
            Pacer(runtime, store, self._routes),
        )
        blocks = BlockStore(runtime.log)
        return LaneHandler(
            runtime, store, attempts, breaker, pacer, callbacks, self._routes, blocks
        )
