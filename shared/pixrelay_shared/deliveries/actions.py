"""What an operator can do to a delivery. None of it needs the delivery service to be running."""

from datetime import datetime

from pixrelay_shared.deliveries.decider import DECIDER, Conclude, Discard
from pixrelay_shared.deliveries.results import Confirmed
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.aggregates import Aggregates
from pixrelay_shared.eventlog.log import EventLog, append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.delivery import Answer
from pixrelay_shared.events.request import RetryRequested
from pixrelay_shared.events.values import DeliveryId


async def retry(log: EventLog, delivery: DeliveryId) -> bool:
    """Ask the route's handler to send a dead letter again. Returns False if it is none."""
    state = await Aggregates(log, DECIDER).load(delivery.subject)
    if state.status != "dead" or state.final:
        return False
    event = RetryRequested(delivery=delivery, dead_letter=state.dead_letters)
    subject = delivery.retry_subject(state.dead_letters)
    await append_once(log, subject, event, Cause(delivery.slot_id))
    return True


async def confirm(log: EventLog, delivery: DeliveryId) -> bool:
    """Record that a dead letter did arrive. Returns False unless it is one that may have."""
    deliveries = Aggregates(log, DECIDER)
    state = await deliveries.load(delivery.subject)
    if state.status != "dead" or not state.in_doubt:
        return False
    answer = Answer(code="operator", message="an operator saw it", remote_id=state.remote_id)
    command = Conclude(delivery=delivery, version=state.version, result=Confirmed(answer))
    decision = await deliveries.execute(delivery.subject, command, Cause(delivery.slot_id))
    return bool(decision.appended)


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
