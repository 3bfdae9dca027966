"""Gathers the events of one slot from both services."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, request
from pixrelay_shared.events.values import DeliveryId


def pauses_that_held(records: Iterable[Record], changes: Sequence[Record]) -> Iterator[Record]:
    """Of one lane's `changes`, each pause while one of a slot's requests waited, and its end."""
    waits = list(_waits(records))
    for change, following in zip_longest(changes, changes[1:]):
        if not isinstance(pause := change.event, delivery.RoutePaused):
            continue
        lifted = following.seq if following else math.inf
        if any(
            (id.route, id.lane) == (pause.route, pause.lane) and start < lifted and change.seq < end
            for id, start, end in waits
        ):
            yield change
            if following and isinstance(following.event, delivery.RouteResumed):
                yield following


def _waits(records: Iterable[Record]) -> Iterator[tuple[DeliveryId, int, float]]:
    """The sequences between which each delivery was open."""
    opened: dict[DeliveryId, int] = {}
    for record in records:
        event = record.event
        if isinstance(event, request.Request | delivery.DeliveryRetried):
            opened[event.delivery] = record.seq
        elif isinstance(event, delivery.AttemptStarted | delivery.AttemptFailed):
            continue
        elif isinstance(event, delivery.DeliveryEvent) and event.delivery in opened:
            yield event.delivery, opened.pop(event.delivery), record.seq
    yield from ((id, start, math.inf) for id, start in opened.items())
