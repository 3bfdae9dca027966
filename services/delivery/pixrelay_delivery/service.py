"""Wires the delivery service: a consumer, a gate and a handler for each lane of each route."""

import asyncio
from collections import defaultdict
from random import Random

from pixrelay_delivery.lanes.callbacks import Callbacks
from pixrelay_delivery.lanes.handler import LaneHandler
from pixrelay_delivery.lanes.pauses import Gate
from pixrelay_delivery.reviews.follower import Follower
from pixrelay_delivery.senders.base import Senders
from pixrelay_delivery.senders.lookup import Destinations
from pixrelay_delivery.senders.multipart.sender import MultipartSender
from pixrelay_delivery.senders.transport import Transport
from pixrelay_delivery.senders.webhook.copies import Outbox
from pixrelay_delivery.senders.webhook.sender import WebhookSender
from pixrelay_shared.config import MultipartRoute, WebhookRoute
from pixrelay_shared.deliveries.store import Ledger
from pixrelay_shared.eventlog.consumers import LANES, review_consumer, route_consumer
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
        self._transport = Transport(runtime.env)
        self._outbox = Outbox(runtime)
        self._destinations = Destinations(runtime)
        self._multipart = MultipartSender(runtime.files, runtime.env, self._transport)
        self._senders = self._real_senders() if senders is None else senders
        self._random = random or Random()
        self._workers = workers
        self._handlers: dict[tuple[str, Lane], LaneHandler] = {}
        self._followed: set[str] = set()
        self._probing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._syncing = asyncio.Lock()

    async def start(self) -> None:
        await self._serve_routes()

    async def sync_routes(self) -> None:
        """The periodic round: serve new routes, probe idle paused lanes, clear the outbox."""
        await self._serve_routes()
        await asyncio.gather(*(handler.probe_if_idle() for handler in self._handlers.values()))
        await self._outbox.sweep()

    async def close(self) -> None:
        """Close the senders' connections. Stop the consumers first."""
        for sender in self._senders.values():
            await sender.close()
        await self._transport.close()

    async def _serve_routes(self) -> None:
        """Serve every route that may have requests, whether or not this config has it."""
        runtime = self._runtime
        async with self._syncing:
            config, directory = await self._destinations.refresh()
            names = [name for each in directory.destinations for name in each.names]
            lanes = {(route, lane) for route in names for lane in LANES}
            lanes |= await runtime.consumers.declared_routes()
            for route, lane in sorted(lanes - self._handlers.keys()):
                handler, consumer = self._handler(route, lane), route_consumer(route, lane)
                await runtime.consumers.serve(consumer, handler, workers=self._workers)
                self._handlers[route, lane] = handler
            followed = {n for n in names if directory.current_name(n) in config.delivery.followed}
            for route in sorted(followed - self._followed):
                follower = Follower(runtime, self._destinations, self._multipart.review_status)
                await runtime.consumers.serve(review_consumer(route), follower, workers=2)
                self._followed.add(route)

    def _handler(self, route: str, lane: Lane) -> LaneHandler:
        runtime = self._runtime
        ledger = Ledger(runtime, self._random)
        # Callbacks that hang must leave workers for the route's own notifications.
        callbacks = Callbacks(runtime, ledger, self._transport, at_once=max(self._workers // 2, 1))
        gate = Gate(runtime, route, lane, self._probing[route])
        return LaneHandler(runtime, ledger, gate, self._senders, callbacks, self._destinations)

    def _real_senders(self) -> Senders:
        runtime, transport = self._runtime, self._transport
        return {
            MultipartRoute: self._multipart,
            WebhookRoute: WebhookSender(runtime, transport, self._outbox),
        }
