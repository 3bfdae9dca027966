"""Takes a route's message one step further, and says when to look at it again."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any
from weakref import WeakValueDictionary

import structlog

from pixrelay_delivery.delivery import (
    DECIDER,
    LONGEST_WAIT,
    Backoff,
    Begin,
    Command,
    Conclude,
    Delivery,
    Discard,
    Report,
    Retry,
)
from pixrelay_delivery.results import (
    Blocked,
    Confirmed,
    Failed,
    Preparing,
    Rejected,
    Unwanted,
    describe,
)
from pixrelay_delivery.routes import Gate, Pass, Wait, paused
from pixrelay_delivery.senders import Errand, Sender, Senders
from pixrelay_shared.aggregates import Aggregates, Decision
from pixrelay_shared.consumers import DONE, Handled, Later, Superseded
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events import delivery as events
from pixrelay_shared.events.request import Request, RetryRequested
from pixrelay_shared.events.values import DeliveryId, Failure
from pixrelay_shared.records import Record
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()


@dataclass(frozen=True)
class _Job:
    record: Record
    request: Request
    retries: int
    """The request's message drives the delivery up to its first retry, and each retry's own after
    that. Two that drove it together would each take the other's attempt for a crashed one."""

    @property
    def id(self) -> DeliveryId:
        return self.request.delivery


@dataclass(frozen=True)
class _Way:
    sender: Sender[Any]
    errand: Errand[Any]


class LaneHandler:
    """Handles the messages of one lane of one route."""

    def __init__(self, runtime: Runtime, gate: Gate, senders: Senders, random: Random) -> None:
        self._runtime = runtime
        self._gate = gate
        self._senders = senders
        self._random = random
        self._deliveries = Aggregates(runtime.log, DECIDER)
        self._slots: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def __call__(self, record: Record) -> Handled:
        event = record.readable()
        if isinstance(event, RetryRequested):
            job = _Job(record, await self._request_of(event.delivery), event.dead_letter)
            now = self._runtime.clock.now()
            await self._execute(job, Retry(delivery=job.id, dead_letter=job.retries, now=now))
        elif isinstance(event, Request):
            job = _Job(record, event, retries=0)
        else:
            raise _unexpected(record.subject)
        if job.id.lane == "notice":
            return await self._advance(job)
        # Reviewers see a slot's works in the order in which they were picked.
        async with self._slots.setdefault(job.id.slot_id, asyncio.Lock()):
            return await self._advance(job)

    async def _advance(self, job: _Job) -> Handled:
        state, now = await self._deliveries.load(job.id.subject), self._runtime.clock.now()
        if not state.is_open or state.retries != job.retries:
            return await self._next(job, state)
        if now >= _deadline(job, state):
            return await self._conclude(job, state, await self._abandonment(job, state))
        if state.retry_at and now < state.retry_at:
            return await self._next(job, state)

        way = self._way(job.request)
        objection = way if isinstance(way, Blocked) else way.sender.check(way.errand)
        # An earlier attempt's review comes first: the work may have arrived after all.
        if isinstance(objection, Rejected | Unwanted) and state.remote_id is None:
            return await self._conclude(job, state, objection)

        async def probe(is_paused: bool) -> Blocked | None:
            if isinstance(way, Blocked):
                return way
            if isinstance(objection, Blocked):
                return objection
            return await way.sender.probe(way.errand, paused=is_paused)

        if isinstance(objection, Blocked):
            self._gate.doubt()
        async with self._gate.enter(job.record, probe) as admission:
            if isinstance(way, Blocked) or isinstance(objection, Blocked):
                return Later(self._gate.wait(job.record).until)
            if state.remote_id and (handled := await self._review(job, state, way, admission)):
                return handled
            if objection:
                return await self._conclude(job, state, objection)
            if isinstance(admission, Wait):
                return Later(admission.until)
            return await self._attempt(job, state, way, admission)

    def _way(self, request: Request) -> _Way | Blocked:
        config = self._runtime.config
        route = config.delivery.targets.get(request.delivery.route)
        if route is None:
            return Blocked(
                cause="misconfigured",
                problem="the config has no such route",
                remedy="Put it back under delivery.targets, or discard its deliveries.",
            )
        if type(route) not in self._senders:
            return Blocked(
                cause="misconfigured",
                problem=f"this version cannot send to a {route.__struct_config__.tag} route",
                remedy="Make it an httpMultipart route, or discard its deliveries.",
            )
        return _Way(self._senders[type(route)], Errand(request, route, config.network.proxy))

    async def _review(
        self, job: _Job, state: Delivery, way: _Way, admission: Pass | Wait
    ) -> Handled | None:
        """Ask after the known review, since a resend could open a second one. None: resend."""
        if isinstance(admission, Wait):
            # A submission limit holds back no question.
            pause = await paused(self._runtime.log, job.id.route, job.id.lane)
            if pause is None or pause.cause != "rate_limited":
                return Later(admission.until)
        match found := await way.sender.look_up(way.errand, state.remote_id or ""):
            case None:
                return None
            case Confirmed():
                if isinstance(admission, Pass):
                    await self._gate.answered(job.record, admission)
                return await self._conclude(job, state, found)
            case Preparing():
                now = self._runtime.clock.now()
                waited = (now - (state.retried_at or state.started_at or now)).total_seconds()
                return Later(now + timedelta(seconds=min(max(waited / 4, 1), 30)))
            case Blocked():
                if isinstance(admission, Pass):
                    await self._gate.blocked(job.record, found, admission)
                return Later(self._gate.wait(job.record).until)

    async def _attempt(self, job: _Job, state: Delivery, way: _Way, admission: Pass) -> Handled:
        clock, settings = self._runtime.clock, self._runtime.config.delivery
        begun = await self._execute(
            job, Begin(delivery=job.id, version=state.version, now=clock.now())
        )
        if not begun.appended or begun.state.status != "sending":
            return await self._next(job, begun.state)

        result = await way.sender.send(way.errand)

        backoff = Backoff(
            base_ms=settings.outbox_retry_base_ms,
            max_ms=settings.outbox_retry_max_ms,
            chance=self._random.random(),
        )
        attempt = begun.state.attempt
        reported = await self._execute(
            job,
            Report(
                delivery=job.id, attempt=attempt, result=result, now=clock.now(), backoff=backoff
            ),
        )
        if not isinstance(result, Blocked):
            await self._gate.answered(job.record, admission)
        elif reported.appended:
            await self._gate.blocked(job.record, result, admission)
            return Later(self._gate.wait(job.record).until)
        if isinstance(result, Failed):
            self._gate.doubt()
        return await self._next(job, reported.state)

    async def _conclude(
        self, job: _Job, state: Delivery, result: Confirmed | Rejected | Unwanted
    ) -> Handled:
        command = Conclude(delivery=job.id, version=state.version, result=result)
        return await self._next(job, (await self._execute(job, command)).state)

    async def _next(self, job: _Job, state: Delivery) -> Handled:
        now = self._runtime.clock.now()
        if state.status == "dead" and state.final:
            await self._execute(job, Discard(delivery=job.id, why=describe(state.answer), now=now))
        if not state.is_open or state.retries != job.retries:
            return DONE
        if state.status == "sending":
            # A nak would bring the message back while that other worker's attempt is under way.
            return Superseded()
        return Later(min(state.retry_at or now, _deadline(job, state)))

    async def _abandonment(self, job: _Job, state: Delivery) -> Rejected:
        pause = await paused(self._runtime.log, job.id.route, job.id.lane)
        why = pause.problem if pause else describe(state.answer) or "it was never attempted"
        detail = f"not delivered in {LONGEST_WAIT // timedelta(hours=1)} hours: {why}"
        remedy = f"{pause.remedy} Then retry the delivery." if pause else "Retry the delivery."
        return Rejected(Failure("delivery_abandoned", detail, remedy), state.answer)

    async def _request_of(self, delivery: DeliveryId) -> Request:
        record = await self._runtime.log.last(delivery.request_subject)
        if record and isinstance(request := record.readable(), Request):
            return request
        raise _unexpected(delivery.request_subject)

    async def _execute(
        self, job: _Job, command: Command
    ) -> Decision[Delivery, events.DeliveryEvent]:
        decision = await self._deliveries.execute(job.id.subject, command, job.record.as_cause)
        for event in decision.appended:
            _announce(event)
        return decision


def _deadline(job: _Job, state: Delivery) -> datetime:
    return (state.retried_at or job.request.at) + LONGEST_WAIT


def _unexpected(subject: str) -> PixrelayError:
    return PixrelayError(
        f"{subject} holds no request that this version can deliver",
        remedy="It waits and nothing is lost. Upgrade to the pixrelay that wrote it.",
    )


def _announce(event: events.DeliveryEvent) -> None:
    if isinstance(event, events.AttemptStarted):
        return
    delivery = event.delivery
    log = logger.bind(route=delivery.route, slot_id=delivery.slot_id, item=delivery.item)
    match event:
        case events.DeliveryConfirmed():
            log.info("delivered", remote_id=event.answer.remote_id)
        case events.DeliveryDuplicate():
            log.info("the receiver has already published this work")
        case events.AttemptFailed(spent=True):
            answer, retry_at = describe(event.answer), event.retry_at.isoformat()
            log.warning(
                "not delivered yet", attempt=event.attempt, answer=answer, retry_at=retry_at
            )
        case events.DeliveryDeadLettered():
            log.error(f"dead letter: {event.failure.detail}", remedy=event.failure.remedy)
        case events.DeliveryDiscarded():
            log.info("discarded", why=event.why)
