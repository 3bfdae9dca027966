"""What an operator can do to a delivery. None of it needs the delivery service to be running."""

from datetime import datetime

from pixrelay_shared.deliveries.decider import DECIDER, Conclude, Discard, UnderWay
from pixrelay_shared.deliveries.progress import Progress
from pixrelay_shared.deliveries.results import Confirmed
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog, append_once, last_event
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.delivery import Answer, Arrival
from pixrelay_shared.events.request import RetryRequested
from pixrelay_shared.events.values import DeliveryId


class WhichMessage(PixrelayError):
    """An operator's word may be meant for another message than the one that is in doubt now."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(
            f"the work now waits at message {progress.number} ({progress.next.label})",
            remedy="Look for it in the chat, and then name it by its number: "
            f'`--message {progress.number}`, or "message": {progress.number} in the API.',
        )


async def retry(log: EventLog, delivery: DeliveryId, message: int | None = None) -> bool:
    """Ask the route's handler to send a dead letter again. Returns False if it is none.

    A work in messages goes on from the first that is not known to have arrived. `message`
    names that one, so that a repeated command cannot double a later one that is now in doubt.
    """
    state = await Aggregates(log, DECIDER).load(delivery.subject)
    if state.status != "dead" or state.final:
        return False
    if state.progress and message not in (None, state.progress.number):
        raise WhichMessage(state.progress)
    return await _give_word(log, delivery, state.dead_letters, None)


async def reopen(
    log: EventLog, delivery: DeliveryId, dead_letter: int, arrived: Arrival | None = None
) -> bool:
    """Request a retry. The first word on a dead letter stands: False if it was the opposite."""
    event = RetryRequested(delivery=delivery, dead_letter=dead_letter, arrived=arrived)
    subject = delivery.retry_subject(dead_letter)
    if await append_once(log, subject, event, Cause(delivery.slot_id)):
        return True
    first = await last_event(log, subject, RetryRequested)
    return first is not None and (first.arrived is None) == (arrived is None)


async def _give_word(
    log: EventLog, delivery: DeliveryId, dead_letter: int, arrived: Arrival | None
) -> bool:
    if not await reopen(log, delivery, dead_letter, arrived):
        raise UnderWay(
            f"the message in doubt is already recorded as {'not ' * bool(arrived)}arrived",
            remedy="The work goes on as soon as a delivery service runs. To stop it, discard it.",
        )
    return True


async def confirm(log: EventLog, delivery: DeliveryId, message: int | None = None) -> bool:
    """Record that a dead letter did arrive. Returns False unless it is one that may have.

    Of a work in messages that means the one in doubt, and those after it are then sent. Once an
    operator has vouched for one, `message` must name the next, or a repeated command would skip it.
    """
    deliveries = Aggregates(log, DECIDER)
    state = await deliveries.load(delivery.subject)
    if state.status != "dead" or not state.in_doubt:
        return False
    if progress := state.progress:
        if state.message_in_doubt is None:
            return False
        if message != progress.number and (message is not None or progress.has_vouched):
            raise WhichMessage(progress)
        if not progress.is_at_last:
            return await _give_word(log, delivery, state.dead_letters, Arrival(progress.number))
    answer = Answer(code="operator", message="an operator saw it", remote_id=state.remote_id)
    command = Conclude(delivery=delivery, version=state.version, result=Confirmed(answer))
    decision = await deliveries.execute(delivery.subject, command, Cause(delivery.slot_id))
    return bool(decision.appended)


async def has_more_to_post(log: EventLog, delivery: DeliveryId) -> bool:
    """Whether a delivery that `confirm` took is still not whole, as later messages must follow."""
    return not (await Aggregates(log, DECIDER).load(delivery.subject)).is_settled


async def discard(log: EventLog, delivery: DeliveryId, why: str, now: datetime) -> bool:
    """Give up a dead letter or a waiting delivery. Returns False if it is already settled.

    Raises `PixrelayError` while an attempt may be under way.
    """
    request = await log.last(delivery.request_subject)
    if request is None:
        raise PixrelayError(
            f"route {delivery.route!r} has no delivery of {delivery.item} in {delivery.slot_id}",
            remedy="List the deliveries with `pixrelay deliveries`.",
        )
    command = Discard(delivery=delivery, why=why, now=now)
    decision = await Aggregates(log, DECIDER).execute(delivery.subject, command, request.as_cause)
    return bool(decision.appended)
