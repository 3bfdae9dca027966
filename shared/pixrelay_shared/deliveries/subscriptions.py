"""Keeps each subscription's place in the log, and lets an operator move it.

The place is never stored by itself. Requests are appended in the order of their events, so it is
the event of the newest request, or else where the subscription was last moved to. A backup of the
log therefore holds it, and a subscription that leaves the config leaves no consumer to fill up.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import datetime

import structlog
from msgspec import Struct

from pixrelay_shared.config import Config, Subscription
from pixrelay_shared.eventlog.log import EventLog, append_last, append_once
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.catalogue import EVENT_TYPES, PUBLIC_KINDS, PUBLIC_TYPES
from pixrelay_shared.events.request import EventRequested
from pixrelay_shared.events.subscription import MoveCause, SubscriptionMoved
from pixrelay_shared.events.values import DeliveryId

logger = structlog.get_logger()


class Place(Struct, frozen=True):
    """How far a subscription's events have been requested."""

    after: int
    move: int
    """The sequence of its last `SubscriptionMoved`."""
    is_replay: bool


def is_for(subscription: Subscription, record: Record) -> bool:
    """Whether the record is a public event that the subscription takes."""
    if record.type in EVENT_TYPES:
        is_public = record.type in PUBLIC_TYPES
    else:  # a newer version's, which is posted as it is stored; without an id it is no event
        is_public = bool(record.id) and record.subject.partition(".")[0] in PUBLIC_KINDS
    return is_public and subscription.wants(record.type)


def is_of_a_subscription(event: object) -> bool:
    """Whether the event is a request, a step of a delivery or a pause on a subscription's lane."""
    return getattr(getattr(event, "delivery", event), "lane", None) == "event"


def delivery_of(subscription_id: str, record: Record, place: Place | None = None) -> DeliveryId:
    """Name the delivery of an event. Each replay has its own, for the events that are older."""
    item = f"{record.name}-{record.seq}"
    if place and place.is_replay and record.seq < place.move:
        item += f"-replay-{place.move}"
    slot_id = getattr(record.event, "slot_id", "")
    return DeliveryId(route=subscription_id, lane="event", slot_id=slot_id, target_id="", item=item)


async def read_place(log: EventLog, subscription_id: str) -> Place | None:
    """Return the subscription's place, or None if it has never begun."""
    if (record := await log.last(subjects.subscription(subscription_id))) is None:
        return None
    moved = record.readable()
    assert isinstance(moved, SubscriptionMoved)
    # With exactly a request's tokens, so that no retry beneath one matches.
    newest = await log.last(f"{subjects.join('request', subscription_id, 'event')}.*.*.*")
    request = newest.readable() if newest else None
    # A replica may append a request just after a move, which then says nothing of the new place.
    if isinstance(request, EventRequested) and request.move == record.seq:
        return Place(request.event_seq, record.seq, moved.why == "replay")
    return Place(moved.after, record.seq, moved.why == "replay")


async def begin(log: EventLog, subscription: Subscription) -> Place:
    """Return the subscription's place, and record its first one if it is new."""
    id, former = subscription.id, subscription.renamed_from
    while (place := await read_place(log, id)) is None:
        if inherited := former and await read_place(log, former):
            moved = SubscriptionMoved(subscription_id=id, after=inherited.after, why="rename")
        else:
            after = await log.head() if subscription.start == "now" else 0
            moved = SubscriptionMoved(subscription_id=id, after=after, why="start")
        is_first = await append_once(log, subjects.subscription(id), moved, _cause(id))
        if is_first and former and not inherited:
            logger.warning(
                f'subscription "{id}" starts anew: there never was a "{former}"',
                remedy=f"Get what it lacks with `pixrelay subscriptions replay {id} --since TIME`.",
            )
    return place


async def begin_all(log: EventLog, config: Config) -> None:
    for subscription in config.subscriptions:
        await begin(log, subscription)


async def replay(log: EventLog, subscription: Subscription, since: datetime) -> int:
    """Have the events from `since` on posted again, and return how many they are."""
    seqs = [each.seq async for each in events_for(log, subscription) if each.time >= since]
    if seqs:
        # Never forwards, which would pass over events that are still owed.
        after = min(min(seqs) - 1, (await begin(log, subscription)).after)
        await _move(log, subscription.id, after, "replay", since)
    return len(seqs)


async def skip(log: EventLog, subscription_id: str) -> None:
    """Pass over the events that have not been requested yet."""
    await _move(log, subscription_id, await log.head(), "skip")


async def events_for(
    log: EventLog, subscription: Subscription, *, after: int = 0
) -> AsyncIterator[Record]:
    """Yield the subscription's events one kind after another, which spares reading the rest."""
    for kind in sorted(PUBLIC_KINDS):
        async with aclosing(log.batches(subjects.under(kind), after=after)) as batches:
            async for batch in batches:
                for record in batch:
                    if is_for(subscription, record):
                        yield record


async def _move(
    log: EventLog, id: str, after: int, why: MoveCause, since: datetime | None = None
) -> None:
    moved = SubscriptionMoved(subscription_id=id, after=after, why=why, since=since)
    await append_last(log, subjects.subscription(id), moved, _cause(id))


def _cause(subscription_id: str) -> Cause:
    return Cause(subjects.subscription(subscription_id))
