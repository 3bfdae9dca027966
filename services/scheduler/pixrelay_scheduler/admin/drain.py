"""Waits until what is due has been sent, for a host that is awake only while it answers."""

import asyncio
from collections import Counter
from contextlib import suppress

from msgspec import Struct

from pixrelay_shared.deliveries.subscriptions import is_of_a_subscription
from pixrelay_shared.events import delivery, subjects
from pixrelay_shared.runtime import Runtime

_LONGEST_WAIT_S = 25
_POLL_S = 0.1
_RESULTS = {
    delivery.DeliveryConfirmed: "done",
    delivery.DeliveryDuplicate: "done",
    delivery.AttemptFailed: "retried",
    delivery.DeliveryDeadLettered: "dead",
}


class Tally(Struct, frozen=True):
    """How the attempts that ended during the wait fared."""

    processed: int
    done: int
    retried: int
    dead: int


async def drain(runtime: Runtime) -> Tally:
    """Wait up to 25 s for the deliveries under way. They go out whether or not anyone waits.

    Those to subscribers are left out, since one that hangs must delay nothing else.
    """
    seq = await runtime.log.head()
    results: Counter[str] = Counter()
    under_way: set[str] = set()
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_WAIT_S):
            is_busy = True
            while is_busy or under_way:
                is_busy = await runtime.consumers.has_unread_requests()
                await asyncio.sleep(_POLL_S)
                for record in await runtime.log.read(subjects.under("delivery"), after=seq):
                    seq = record.seq
                    if is_of_a_subscription(record.event):
                        continue
                    if isinstance(record.event, delivery.AttemptStarted):
                        under_way.add(record.subject)
                    elif result := _RESULTS.get(type(record.event)):
                        under_way.discard(record.subject)
                        results[result] += 1
    return Tally(results.total(), results["done"], results["retried"], results["dead"])
