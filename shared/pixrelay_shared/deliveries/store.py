"""Runs the steps of a delivery against the log."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from random import Random

import structlog
from structlog.typing import FilteringBoundLogger

from pixrelay_shared.deliveries import actions, decider
from pixrelay_shared.deliveries.decider import DECIDER, LONGEST_WAIT, MAX_ATTEMPTS, Delivery
from pixrelay_shared.deliveries.results import (
    Confirmed,
    Posted,
    Rejected,
    Result,
    Unwanted,
    describe,
)
from pixrelay_shared.eventlog.aggregates import Aggregates, Decision
from pixrelay_shared.eventlog.consumers import DONE, Handled, Later, Superseded
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery as events
from pixrelay_shared.events.request import Request
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_REPORT_AGAIN_S = 0.5


@dataclass(frozen=True)
class QueuedRequest:
    """A consumer's message, and the request that it is about."""

    record: Record
    request: Request
    retries: int = 0
    """Which retry the message asks for. 0 for the request's own message."""

    @property
    def id(self) -> DeliveryId:
        return self.request.delivery

    def drives(self, state: Delivery) -> bool:
        """Only the newest retry's message may act: two would take each other for crashed."""
        return state.is_open and state.retries == self.retries

    def deadline(self, state: Delivery) -> datetime:
        return (state.retried_at or self.request.at) + LONGEST_WAIT


@dataclass(frozen=True)
class Attempt:
    """What came of an attempt, and the state after it."""

    state: Delivery
    result: Result | None = None
    """None if the attempt never began."""
    is_recorded: bool = False
    """False if another worker had moved the delivery on."""


class DeliveryStore:
    """Loads deliveries, runs commands on them, and logs the events that result."""

    def __init__(self, runtime: Runtime, random: Random) -> None:
        self._runtime = runtime
        self._random = random
        self._deliveries = Aggregates(runtime.log, DECIDER)

    async def load(self, delivery: DeliveryId) -> Delivery:
        return await self._deliveries.load(delivery.subject)

    async def execute(
        self, queued: QueuedRequest, command: decider.Command
    ) -> Decision[Delivery, events.DeliveryEvent]:
        cause = queued.record.as_cause
        decision = await self._deliveries.execute(queued.id.subject, command, cause)
        for event in decision.appended:
            _log_event(event)
        return decision

    async def attempt(
        self,
        queued: QueuedRequest,
        state: Delivery,
        send: Callable[[], Awaitable[Result]],
        *,
        sent: events.Sent | None,
        max_attempts: int = MAX_ATTEMPTS,
        deduplicates: bool = True,
        message: int | None = None,
    ) -> Attempt:
        """Store the start, send, and store the result. `message` is its number in the plan."""
        clock, settings = self._runtime.clock, self._runtime.config.delivery
        begin = decider.StartAttempt(
            delivery=queued.id,
            version=state.version,
            now=clock.now(),
            max_attempts=max_attempts,
            deduplicates=deduplicates,
            sent=sent,
            message=message,
        )
        begun = await self.execute(queued, begin)
        if not begun.appended or begun.state.status != "sending":
            return Attempt(begun.state)

        result = await send()

        report = decider.EndAttempt(
            delivery=queued.id,
            attempt=begun.state.attempt,
            result=result,
            now=clock.now(),
            backoff=decider.Backoff(
                base_ms=settings.outbox_retry_base_ms,
                max_ms=settings.outbox_retry_max_ms,
                chance=self._random.random(),
            ),
            max_attempts=max_attempts,
            deduplicates=deduplicates,
            sent=sent,
            message=message,
        )
        # Only this worker knows the result. Without it, the attempt would count as a crash.
        while True:
            try:
                reported = await self.execute(queued, report)
                await self._report_if_late(report, reported.state)
                return Attempt(reported.state, result, bool(reported.appended))
            except LogUnavailable:
                await clock.sleep(_REPORT_AGAIN_S)

    async def _report_if_late(self, report: decider.EndAttempt, state: Delivery) -> None:
        """Reopen a dead letter whose message in doubt has been answered after all."""
        number, result = state.message_in_doubt, report.result
        is_late = state.status == "dead" and number == report.message
        if number and is_late and isinstance(result, Posted):
            arrived = events.Arrival(number, result.ids)
            await actions.reopen(self._runtime.log, report.delivery, state.dead_letters, arrived)

    async def conclude(
        self, queued: QueuedRequest, state: Delivery, result: Confirmed | Rejected | Unwanted
    ) -> Handled:
        command = decider.Conclude(delivery=queued.id, version=state.version, result=result)
        return await self.ack_or_defer(queued, (await self.execute(queued, command)).state)

    async def ack_or_defer(self, queued: QueuedRequest, state: Delivery) -> Handled:
        """Say what becomes of the message. A dead letter that is final is discarded first."""
        now = self._runtime.clock.now()
        if state.status == "dead" and state.final:
            why = describe(state.answer)
            await self.execute(queued, decider.Discard(delivery=queued.id, why=why, now=now))
        if not queued.drives(state):
            return DONE
        if state.status == "sending":
            # A nak would bring the message back while that other worker's attempt is under way.
            return Superseded()
        return Later(min(state.retry_at or now, queued.deadline(state)))


def delivery_logger(delivery: DeliveryId) -> FilteringBoundLogger:
    """Return a logger whose lines name the delivery."""
    schedule_id = delivery.slot_id.partition("@")[0]
    log: FilteringBoundLogger = logger.bind(
        bot_id=schedule_id.partition("-")[0],
        schedule_id=schedule_id,
        slot_id=delivery.slot_id,
        stage="delivery",
        route=delivery.route,
        item=delivery.item,
    )
    return log


def _log_event(event: events.DeliveryEvent) -> None:
    if isinstance(event, events.AttemptStarted | events.MessagesPlanned | events.MessageStarted):
        return
    log = delivery_logger(event.delivery)
    match event:
        case events.DeliveryConfirmed():
            log.info("delivered", remote_id=event.remote_id)
        case events.MessagePosted():
            log.info("posted a message, and more follow", number=event.message)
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
