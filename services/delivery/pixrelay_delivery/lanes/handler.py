"""Takes a queued request one step further, and says when to look at it again."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field
from datetime import timedelta
from weakref import WeakValueDictionary

from pixrelay_delivery.lanes import messages
from pixrelay_delivery.lanes.attempts import Attempts
from pixrelay_delivery.lanes.breaker import CircuitBreaker, Permit
from pixrelay_delivery.lanes.callbacks import Callbacks
from pixrelay_delivery.lanes.pacing import Pacer
from pixrelay_delivery.senders.base import ChatSender, Recipient
from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_delivery.senders.replies import busy
from pixrelay_shared.blocks.lists import withdrawal
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.deliveries.decider import (
    LONGEST_WAIT,
    WITHDRAWN,
    Delivery,
    Retry,
    Withdraw,
    uncertain,
)
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Failed,
    Preparing,
    Rejected,
    Unwanted,
    describe,
    misconfigured,
)
from pixrelay_shared.deliveries.store import DeliveryStore, QueuedRequest
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.request import (
    DeliveryRequested,
    NotificationRequested,
    Request,
    RequestWithdrawn,
    RetryRequested,
)
from pixrelay_shared.events.values import DeliveryId, Failure
from pixrelay_shared.runtime import Runtime

WORKERS_PER_LANE = 8
_WITHDRAWAL_RECHECK = timedelta(seconds=1)
# A request can come back while its worker lives, as when NATS restarts.
_LATE_ANSWER = timedelta(seconds=20)


@dataclass(eq=False)
class LaneHandler:
    """Handles the messages of one lane of one route or subscription."""

    runtime: Runtime
    store: DeliveryStore
    attempts: Attempts
    breaker: CircuitBreaker
    pacer: Pacer
    callbacks: Callbacks
    routes: RouteLookup
    blocks: BlockStore
    _slots: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def __call__(self, record: Record) -> Handled:
        event = record.readable()
        if isinstance(event, RequestWithdrawn):
            return await self._withdraw(record, event.delivery)
        if isinstance(event, RetryRequested):
            if (request := await self._request_of(event.delivery)) is None:
                raise _unexpected(event.delivery.request_subject)
            queued = QueuedRequest(record, request, event.dead_letter)
            now = self.runtime.clock.now()
            retry = Retry(
                delivery=queued.id, dead_letter=queued.retries, now=now, arrived=event.arrived
            )
            await self.store.execute(queued, retry)
        elif isinstance(event, Request):
            queued = QueuedRequest(record, event)
        else:
            raise _unexpected(record.subject)
        if queued.id.lane == "notice":
            return await self._advance(queued)
        # Reviewers see a slot's works in the order of their picks, and subscribers its events.
        async with self._slots.setdefault(queued.id.slot_id, asyncio.Lock()):
            return await self._advance(queued)

    async def probe_if_idle(self) -> None:
        async def probe() -> Blocked | None:
            route = await self._recipient()
            # A missing or held route is no fault while nothing is meant for it.
            if isinstance(route, Blocked):
                return None
            return await _probed(self.routes.sender(route).probe_lane(route, self.breaker.lane))

        await self.breaker.probe_if_idle(probe)

    async def _withdraw(self, record: Record, delivery: DeliveryId) -> Handled:
        request = await self._request_of(delivery)
        # A request that is yet to come finds the withdrawal by itself.
        if request is None or not _is_withdrawable(request):
            return DONE
        now = self.runtime.clock.now()
        withdraw = Withdraw(delivery=delivery, now=now)
        decision = await self.store.execute(QueuedRequest(record, request), withdraw)
        return DONE if decision.state.is_settled else Later(now + _WITHDRAWAL_RECHECK)

    async def _advance(self, queued: QueuedRequest) -> Handled:
        store, request = self.store, queued.request
        state, now = await store.load(queued.id), self.runtime.clock.now()
        if not queued.drives(state):
            return await store.ack_or_defer(queued, state)
        if state.message_in_doubt:
            if state.message_left_at and now < (due := state.message_left_at + _LATE_ANSWER):
                return Later(due)
            return await store.conclude(queued, state, uncertain(state.last_answer))
        if end := await self._withdrawal(request):
            return await store.conclude(queued, state, end)
        if now >= queued.deadline(state):
            return await store.conclude(queued, state, await self._abandonment(queued, state))
        if state.retry_at and now < state.retry_at:
            return await store.ack_or_defer(queued, state)
        if isinstance(request, NotificationRequested) and request.kind == "job_event":
            found = await self.routes.find(queued.id.route)
            own = None if isinstance(found, Blocked) else found
            return await self.callbacks.advance(queued, request, state, own)
        route = await self._recipient()
        if isinstance(route, Blocked):
            return await self.breaker.hold_back(queued.record, route)
        return await self._deliver(queued, state, route)

    async def _deliver(self, queued: QueuedRequest, state: Delivery, route: Recipient) -> Handled:
        sender = self.routes.sender(route)
        try:
            objection = messages.changed_type(state, route) or sender.check(queued.request, route)
        except PixrelayError as error:
            objection = misconfigured(error)
        if isinstance(objection, Blocked):
            return await self.breaker.hold_back(queued.record, objection)
        # An earlier attempt's review comes first: the work may have arrived after all.
        may_have_a_review = state.in_doubt and queued.id.lane == "work" and not state.progress
        if objection and not may_have_a_review:
            return await self.store.conclude(queued, state, objection)
        if sender.bypasses_lane(queued.request, route):
            return await self._bypass(queued, state, route)

        async def probe(is_paused: bool) -> Blocked | None:
            return await _probed(sender.probe(queued.request, route, paused=is_paused))

        async with self.breaker.enter(queued.record, probe) as admission:
            if may_have_a_review and (end := await self._look_up(queued, state, route, admission)):
                return end
            if objection:
                return await self.store.conclude(queued, state, objection)
            if isinstance(admission, Later):
                return admission
            return await self._attempt(queued, state, route, admission)

    async def _look_up(
        self, queued: QueuedRequest, state: Delivery, route: Recipient, admission: Permit | Later
    ) -> Handled | None:
        """Look for an earlier attempt's review, since a resend could open a second one.

        Return None if the work must be sent again.
        """
        if isinstance(admission, Later):
            # A limit on submissions does not apply to a look-up, but a `Retry-After` does.
            pause = await paused(self.runtime.log, queued.id.route, queued.id.lane)
            if pause is None or pause.cause != "rate_limited" or pause.until:
                return admission
        sender, since = self.routes.sender(route), state.first_started_at or queued.request.at
        match found := await sender.look_up(queued.request, route, state.remote_id, since):
            case None:
                return None
            case Confirmed():
                if isinstance(admission, Permit):
                    await self.breaker.answered(queued.record, admission)
                return await self.store.conclude(queued, state, found)
            case Preparing():
                now = self.runtime.clock.now()
                waited = (now - (state.retried_at or state.started_at or now)).total_seconds()
                return Later(now + timedelta(seconds=min(max(waited / 4, 1), 30)))
            case Blocked():
                if isinstance(admission, Permit):
                    await self.breaker.blocked(queued.record, found, admission)
                return self.breaker.wait(queued.record)

    async def _attempt(
        self, queued: QueuedRequest, state: Delivery, route: Recipient, permit: Permit
    ) -> Handled:
        # Checked again, since waiting for the permit can take seconds.
        if end := await self._withdrawal(queued.request):
            return await self.store.conclude(queued, state, end)
        message = None
        if isinstance(sender := self.routes.sender(route), ChatSender):
            planned = await messages.plan(self.store, queued, state, sender, route)
            if isinstance(planned, Blocked):
                await self.breaker.blocked(queued.record, planned, permit)
                return self.breaker.wait(queued.record)
            if not isinstance(planned, Delivery):
                return await self.store.conclude(queued, state, planned)
            if (
                planned.progress is None
                or planned.attempt != state.attempt
                or not queued.drives(planned)
            ):
                return await self.store.ack_or_defer(queued, planned)
            state, message = planned, planned.progress.next
        pace = self.routes.pace(queued.id.route, route) if queued.id.lane == "work" else None
        turn = await self.pacer.take(queued, pace, message) if pace else None
        if isinstance(turn, Later):
            return turn

        attempt = await self.attempts.make(queued, state, route, turn=turn)

        if isinstance(attempt.result, Blocked):
            if attempt.is_recorded:
                await self.breaker.blocked(queued.record, attempt.result, permit)
                return self.breaker.wait(queued.record)
        elif isinstance(attempt.result, Failed) and attempt.result.answer.retry_after_s:
            await self.breaker.blocked(queued.record, busy(attempt.result.answer), permit)
        elif attempt.result:
            await self.breaker.answered(queued.record, permit)
        if isinstance(attempt.result, Failed):
            self.breaker.require_probe()
        return await self.store.ack_or_defer(queued, attempt.state)

    async def _bypass(self, queued: QueuedRequest, state: Delivery, route: Recipient) -> Handled:
        """Attempt a notice past the breaker. Nothing pauses, so every fault costs an attempt."""
        attempt = await self.attempts.make(queued, state, route, can_pause=False)
        return await self.store.ack_or_defer(queued, attempt.state)

    async def _abandonment(self, queued: QueuedRequest, state: Delivery) -> Rejected:
        """Explain why a delivery has run out of time."""
        route = await self._recipient()
        if state.newest_in_doubt and not (isinstance(route, Blocked) or route.deduplicates):
            return uncertain(state.last_answer)
        pause = await paused(self.runtime.log, queued.id.route, queued.id.lane)
        why = pause.problem if pause else describe(state.answer) or "it was never attempted"
        detail = f"not delivered in {LONGEST_WAIT // timedelta(hours=1)} hours: {why}"
        remedy = f"{pause.remedy} Then retry the delivery." if pause else "Retry the delivery."
        return Rejected(Failure("delivery_abandoned", detail, remedy), state.answer)

    async def _recipient(self) -> Recipient | Blocked:
        return await self.routes.recipient(self.breaker.route, self.breaker.lane)

    async def _withdrawal(self, request: Request) -> Unwanted | None:
        """Return the end of a work whose job was cancelled, or that has been blocked."""
        if not isinstance(request, DeliveryRequested):
            return None
        if request.withdrawable and await self.runtime.log.last(
            request.delivery.withdrawal_subject
        ):
            return WITHDRAWN
        return withdrawal(request, self.runtime.config, await self.blocks.load())

    async def _request_of(self, delivery: DeliveryId) -> Request | None:
        if (record := await self.runtime.log.last(delivery.request_subject)) is None:
            return None
        if isinstance(request := record.readable(), Request):
            return request
        raise _unexpected(record.subject)


async def _probed(probe: Awaitable[Blocked | None]) -> Blocked | None:
    try:
        return await probe
    except PixrelayError as error:
        return misconfigured(error)


def _is_withdrawable(request: Request) -> bool:
    return isinstance(request, DeliveryRequested) and request.withdrawable


def _unexpected(subject: str) -> PixrelayError:
    return PixrelayError(
        f"{subject} holds no request that this version can deliver",
        remedy="It waits and nothing is lost. Upgrade to the pixrelay that wrote it.",
    )
