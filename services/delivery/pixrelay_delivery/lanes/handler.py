"""Takes a route's message one step further, and says when to look at it again."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from pixrelay_delivery.lanes.callbacks import Callbacks
from pixrelay_delivery.lanes.pacing import Pacer
from pixrelay_delivery.lanes.pauses import Gate, Pass, Wait, paused
from pixrelay_delivery.senders.base import Errand, Overtaken, Sender, Senders
from pixrelay_delivery.senders.lookup import Destinations
from pixrelay_shared.config import MultipartRoute, Route, WebhookRoute
from pixrelay_shared.deliveries.decider import (
    LONGEST_WAIT,
    WITHDRAWN,
    Delivery,
    Retry,
    Withdraw,
    uncertain,
)
from pixrelay_shared.deliveries.results import (
    Blocked,
    Confirmed,
    Failed,
    Preparing,
    Rejected,
    Result,
    Unwanted,
    describe,
    without_files,
)
from pixrelay_shared.deliveries.store import Ledger, Ticket
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later
from pixrelay_shared.eventlog.files import FileLost
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.request import (
    DeliveryRequested,
    NotificationRequested,
    Request,
    RequestWithdrawn,
    RetryRequested,
)
from pixrelay_shared.events.values import DeliveryId, Failure
from pixrelay_shared.runtime import Runtime

_WITHDRAWAL_RECHECK = timedelta(seconds=1)

_TOO_SOON_TO_BE_OVERTAKEN = timedelta(seconds=2)


@dataclass(frozen=True)
class _Way:
    sender: Sender[Any]
    errand: Errand[Any]


class LaneHandler:
    """Handles the messages of one lane of one route."""

    def __init__(
        self,
        runtime: Runtime,
        ledger: Ledger,
        gate: Gate,
        senders: Senders,
        callbacks: Callbacks,
        destinations: Destinations,
    ) -> None:
        self._runtime = runtime
        self._ledger = ledger
        self._gate = gate
        self._senders = senders
        self._callbacks = callbacks
        self._destinations = destinations
        self._pacer = Pacer(runtime.clock)
        self._slots: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, record: Record) -> Handled:
        event = record.readable()
        if isinstance(event, RequestWithdrawn):
            return await self._withdraw(record, event.delivery)
        if isinstance(event, RetryRequested):
            if (request := await self._request_of(event.delivery)) is None:
                raise _unexpected(event.delivery.request_subject)
            ticket, now = Ticket(record, request, event.dead_letter), self._runtime.clock.now()
            retry = Retry(delivery=ticket.id, dead_letter=ticket.retries, now=now)
            await self._ledger.execute(ticket, retry)
        elif isinstance(event, Request):
            ticket = Ticket(record, event)
        else:
            raise _unexpected(record.subject)
        if ticket.id.lane == "notice":
            return await self._advance(ticket)
        # Reviewers see a slot's works in the order in which they were picked.
        async with self._slots.setdefault(ticket.id.slot_id, asyncio.Lock()):
            return await self._advance(ticket)

    async def probe_if_idle(self) -> None:
        async def probe() -> Blocked | None:
            config, route = self._runtime.config, await self._destinations.route(self._gate.route)
            # A route that cannot send is no fault while nothing is meant for it.
            if isinstance(route, Blocked) or (sender := self._senders.get(type(route))) is None:
                return None
            return await sender.probe_idle(route, self._gate.lane, config.network.proxy)

        await self._gate.probe_if_idle(probe)

    async def _withdraw(self, record: Record, delivery: DeliveryId) -> Handled:
        request = await self._request_of(delivery)
        # A request that is yet to come finds the withdrawal by itself.
        if request is None or not _is_withdrawable(request):
            return DONE
        now = self._runtime.clock.now()
        withdraw = Withdraw(delivery=delivery, now=now)
        decision = await self._ledger.execute(Ticket(record, request), withdraw)
        return DONE if decision.state.is_settled else Later(now + _WITHDRAWAL_RECHECK)

    async def _advance(self, ticket: Ticket) -> Handled:
        ledger, request = self._ledger, ticket.request
        state, now = await ledger.load(ticket.id), self._runtime.clock.now()
        if not ticket.drives(state):
            return await ledger.next(ticket, state)
        if await self._is_withdrawn(request):
            return await ledger.conclude(ticket, state, WITHDRAWN)
        if now >= ticket.deadline(state):
            return await ledger.conclude(ticket, state, await self._abandonment(ticket, state))
        if state.retry_at and now < state.retry_at:
            return await ledger.next(ticket, state)
        route = await self._destinations.route(ticket.id.route)
        if isinstance(request, NotificationRequested) and request.kind == "job_event":
            own = None if isinstance(route, Blocked) else route
            return await self._callbacks.advance(ticket, request, state, own)
        return await self._pass_gate(ticket, state, self._way(request, route))

    async def _pass_gate(self, ticket: Ticket, state: Delivery, way: _Way | Blocked) -> Handled:
        objection = way if isinstance(way, Blocked) else way.sender.check(way.errand)
        # An earlier attempt's review comes first: the work may have arrived after all.
        may_have_a_review = state.in_doubt and ticket.id.lane == "work"
        if isinstance(objection, Rejected | Unwanted) and not may_have_a_review:
            return await self._ledger.conclude(ticket, state, objection)

        async def probe(is_paused: bool) -> Blocked | None:
            if isinstance(way, Blocked):
                return way
            if isinstance(objection, Blocked):
                return objection
            return await way.sender.probe(way.errand, paused=is_paused)

        if isinstance(objection, Blocked):
            self._gate.doubt()
        async with self._gate.enter(ticket.record, probe) as admission:
            if isinstance(way, Blocked) or isinstance(objection, Blocked):
                return Later(self._gate.wait(ticket.record).until)
            if may_have_a_review and (handled := await self._review(ticket, state, way, admission)):
                return handled
            if objection:
                return await self._ledger.conclude(ticket, state, objection)
            if isinstance(admission, Wait):
                return Later(admission.until)
            return await self._attempt(ticket, state, way, admission)

    def _way(self, request: Request, route: Route | Blocked) -> _Way | Blocked:
        if isinstance(route, Blocked):
            return route
        if type(route) not in self._senders:
            return Blocked(
                cause="misconfigured",
                problem=f"this version cannot send to a {route.__struct_config__.tag} route",
                remedy="Make it an httpMultipart route, or discard its deliveries.",
            )
        return _Way(
            self._senders[type(route)], Errand(request, route, self._runtime.config.network.proxy)
        )

    async def _review(
        self, ticket: Ticket, state: Delivery, way: _Way, admission: Pass | Wait
    ) -> Handled | None:
        """Ask after an earlier review, since a resend could open a second one. None: resend."""
        if isinstance(admission, Wait):
            # A submission limit holds back no question.
            pause = await paused(self._runtime.log, ticket.id.route, ticket.id.lane)
            if pause is None or pause.cause != "rate_limited":
                return Later(admission.until)
        since = state.first_started_at or ticket.request.at
        match found := await way.sender.look_up(way.errand, state.remote_id, since):
            case None:
                return None
            case Confirmed():
                if isinstance(admission, Pass):
                    await self._gate.answered(ticket.record, admission)
                return await self._ledger.conclude(ticket, state, found)
            case Preparing():
                now = self._runtime.clock.now()
                waited = (now - (state.retried_at or state.started_at or now)).total_seconds()
                return Later(now + timedelta(seconds=min(max(waited / 4, 1), 30)))
            case Blocked():
                if isinstance(admission, Pass):
                    await self._gate.blocked(ticket.record, found, admission)
                return Later(self._gate.wait(ticket.record).until)

    async def _attempt(
        self, ticket: Ticket, state: Delivery, way: _Way, admission: Pass
    ) -> Handled:
        # Again, since the wait at the gate can take seconds.
        if await self._is_withdrawn(ticket.request):
            return await self._ledger.conclude(ticket, state, WITHDRAWN)
        is_work, limits = ticket.id.lane == "work", way.errand.route.capabilities
        interval_ms = (limits.min_send_interval_ms or 0) if is_work else 0
        if turn := self._pacer.wait(ticket.record.seq, interval_ms):
            return Later(turn)

        now = self._runtime.clock.now()
        is_overtaken = partial(self._is_overtaken, ticket, state.attempt + 1, now)
        send = partial(_send, way.sender, replace(way.errand, is_overtaken=is_overtaken))
        deduplicates = way.errand.route.deduplicates
        attempt = await self._ledger.attempt(ticket, state, send, deduplicates=deduplicates)

        self._pacer.restart()
        if isinstance(attempt.result, Blocked):
            if attempt.is_recorded:
                await self._gate.blocked(ticket.record, attempt.result, admission)
                return Later(self._gate.wait(ticket.record).until)
        elif attempt.result:
            await self._gate.answered(ticket.record, admission)
        if isinstance(attempt.result, Failed):
            self._gate.doubt()
        return await self._ledger.next(ticket, attempt.state)

    async def _is_overtaken(self, ticket: Ticket, attempt: int, began: datetime) -> bool:
        if self._runtime.clock.now() - began <= _TOO_SOON_TO_BE_OVERTAKEN:
            return False
        state = await self._ledger.load(ticket.id)
        return (state.status, state.attempt) != ("sending", attempt)

    async def _abandonment(self, ticket: Ticket, state: Delivery) -> Rejected:
        route = await self._destinations.route(ticket.id.route)
        if (
            state.unsure
            and isinstance(route, MultipartRoute | WebhookRoute)
            and not route.deduplicates
        ):
            return uncertain(state.last_answer)
        pause = await paused(self._runtime.log, ticket.id.route, ticket.id.lane)
        why = pause.problem if pause else describe(state.answer) or "it was never attempted"
        detail = f"not delivered in {LONGEST_WAIT // timedelta(hours=1)} hours: {why}"
        remedy = f"{pause.remedy} Then retry the delivery." if pause else "Retry the delivery."
        return Rejected(Failure("delivery_abandoned", detail, remedy), state.answer)

    async def _is_withdrawn(self, request: Request) -> bool:
        subject = request.delivery.withdrawal_subject
        return _is_withdrawable(request) and await self._runtime.log.last(subject) is not None

    async def _request_of(self, delivery: DeliveryId) -> Request | None:
        if (record := await self._runtime.log.last(delivery.request_subject)) is None:
            return None
        if isinstance(request := record.readable(), Request):
            return request
        raise _unexpected(record.subject)


async def _send(sender: Sender[Any], errand: Errand[Any]) -> Result:
    try:
        return await sender.send(errand)
    except Overtaken:
        return Failed(Answer(code="overtaken"), may_have_arrived=False, spent=False)
    except (FileLost, LogUnavailable) as error:
        return without_files(error)


def _is_withdrawable(request: Request) -> bool:
    return isinstance(request, DeliveryRequested) and request.withdrawable


def _unexpected(subject: str) -> PixrelayError:
    return PixrelayError(
        f"{subject} holds no request that this version can deliver",
        remedy="It waits and nothing is lost. Upgrade to the pixrelay that wrote it.",
    )
