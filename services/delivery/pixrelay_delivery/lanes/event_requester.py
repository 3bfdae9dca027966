"""Turns the log's public events into requests on a subscription's lane."""

from contextlib import aclosing

from msgspec.structs import replace

from pixrelay_shared.config import Subscription
from pixrelay_shared.deliveries.decider import DECIDER
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.subscriptions import Place, begin, delivery_of, is_for
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.request import EventRequested
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.runtime import Runtime

MOST_OPEN = 100
# So that one subscription's way through a long log does not keep the others waiting.
_EVENTS_PER_TURN = 5000


class EventRequester:
    """Requests one subscription's events in the log's order. Any number of replicas may do so.

    It stops while `MOST_OPEN` of its requests are open. A waiting request keeps coming back to a
    worker and runs out of time after 72 hours, whereas an event waits in the log at no cost.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._log, self._clock = runtime.log, runtime.clock
        self._deliveries = Aggregates(runtime.log, DECIDER)
        self._place: Place | None = None
        self._open: list[DeliveryId] = []
        self._rests_at: int | None = None

    async def advance(self, subscription: Subscription, head: int) -> bool:
        """Take one turn, given the log's newest sequence. Return whether another is due at once."""
        if head == self._rests_at:
            return False
        place = await self._current_place(subscription)
        has_more = await self._has_room(subscription) and await self._read_on(subscription, place)
        self._rests_at = None if has_more else head
        return has_more

    async def _current_place(self, subscription: Subscription) -> Place:
        moved = await self._log.last(subjects.subscription(subscription.id))
        if not (self._place and moved and moved.seq == self._place.move):
            self._place, self._open = await begin(self._log, subscription), []
        return self._place

    async def _has_room(self, subscription: Subscription) -> bool:
        if len(self._open) >= MOST_OPEN and not await paused(self._log, subscription.id, "event"):
            load = self._deliveries.load
            self._open = [each for each in self._open if (await load(each.subject)).is_open]
        return len(self._open) < MOST_OPEN

    async def _read_on(self, subscription: Subscription, place: Place) -> bool:
        """Request the events past the place. Return whether the turn ended before the log did."""
        last_of_turn = place.after + _EVENTS_PER_TURN
        async with aclosing(self._log.batches(after=place.after)) as batches:
            async for batch in batches:
                for record in batch:
                    if is_for(subscription, record):
                        await self._request(subscription, record, place)
                    self._place = replace(place, after=record.seq)
                    if len(self._open) >= MOST_OPEN or record.seq >= last_of_turn:
                        return True
        return False

    async def _request(self, subscription: Subscription, record: Record, place: Place) -> None:
        request = EventRequested(
            delivery=delivery_of(subscription.id, record, place),
            idempotency_key=record.id,
            at=self._clock.now(),
            event_seq=record.seq,
            move=place.move,
        )
        await append_once(self._log, request.delivery.request_subject, request, record.as_cause)
        self._open.append(request.delivery)
