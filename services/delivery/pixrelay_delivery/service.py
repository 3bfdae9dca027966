"""Wires the delivery service."""

import asyncio
from collections import defaultdict
from datetime import timedelta
from random import Random

from pixrelay_delivery.lanes.attempts import Attempts
from pixrelay_delivery.lanes.breaker import CircuitBreaker
from pixrelay_delivery.lanes.callbacks import Callbacks
from pixrelay_delivery.lanes.event_requester import EventRequester
from pixrelay_delivery.lanes.handler import WORKERS_PER_LANE, LaneHandler
from pixrelay_delivery.lanes.leftovers import LINGER, Key, Leftovers
from pixrelay_delivery.lanes.pacing import Pacer
from pixrelay_delivery.reviews.follower import ReviewFollower
from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_delivery.senders.transport import Transport
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.deliveries.retirements import Retirements
from pixrelay_shared.deliveries.store import DeliveryStore
from pixrelay_shared.deliveries.subscriptions import begin_all
from pixrelay_shared.events.routes import Duty
from pixrelay_shared.events.values import ROUTE_LANES, Lane
from pixrelay_shared.runtime import Runtime

_BETWEEN_TURNS_S = 0.1
_DUTIES: tuple[Duty, ...] = (*ROUTE_LANES, "reviews")


class DeliveryService:
    """Serves each lane with a consumer, a breaker and a handler, and fills the subscribers'."""

    def __init__(
        self,
        runtime: Runtime,
        *,
        transport: Transport | None = None,
        random: Random | None = None,
        workers: int = WORKERS_PER_LANE,
        linger: timedelta = LINGER,
    ) -> None:
        """`workers` is how many requests each lane of each route may have under way."""
        self._runtime = runtime
        self._transport = transport or Transport(runtime)
        self._routes = RouteLookup(runtime, self._transport)
        self._random = random or Random()
        self._workers = workers
        self._served: dict[Key, LaneHandler | ReviewFollower] = {}
        self._retirements = Retirements(runtime.log)
        self._leftovers = Leftovers(runtime, self._retirements, linger)
        self._requesters = defaultdict[str, EventRequester](lambda: EventRequester(runtime))
        self._probing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._syncing = asyncio.Lock()

    async def start(self) -> None:
        """Serve the config's lanes, and any other for as long as it has requests."""
        runtime = self._runtime
        async with self._syncing:
            config, directory = await self._routes.refresh()
            await begin_all(runtime.log, config)
            await self._retirements.refresh()
            names = [name for each in directory.destinations for name in each.names]
            followed = {n for n in names if directory.current_name(n) in config.delivery.followed}
            wanted: set[Key] = {*config.lanes, *((name, "reviews") for name in followed)}
            known: set[Key] = {(name, duty) for name in names for duty in _DUTIES}
            known |= await runtime.consumers.declared_routes() | self._retirements.positions.keys()
            needed, spent = await self._leftovers.sift(known - wanted)
            for key in sorted((wanted | needed) - self._served.keys()):
                await self._serve(key)
            for key, position in spent.items():
                self._served.pop(key, None)
                await self._leftovers.retire(key, position)

    async def _serve(self, key: Key) -> None:
        route, duty = key
        handler: LaneHandler | ReviewFollower
        if duty == "reviews":
            handler, workers = ReviewFollower(self._runtime, self._routes), 2
        else:
            handler, workers = self._handler(route, duty), self._workers
        consumer = self._retirements.consumer(route, duty)
        await self._runtime.consumers.serve(consumer, handler, workers=workers)
        self._served[key] = handler

    async def sync_routes(self) -> None:
        """Serve new routes, probe idle paused lanes and let the senders clean up."""
        await self.start()
        lanes = [each for each in self._served.values() if isinstance(each, LaneHandler)]
        await asyncio.gather(*(lane.probe_if_idle() for lane in lanes))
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
