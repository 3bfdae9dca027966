"""For a host that is only awake while it answers: holds a request until what is due is sent."""

import asyncio
from collections import Counter
from contextlib import suppress

from litestar import Router, post
from msgspec import Struct

from pixrelay_scheduler.web.api.auth import clock_guard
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
    processed: int
    done: int
    retried: int
    dead: int


class Drained(Struct, frozen=True):
    result: Tally
    status: str = "ok"


def outbox_routes(runtime: Runtime) -> Router:
    @post("/internal/outbox/drain", status_code=200)
    async def drain() -> Drained:
        """Deliveries go out by themselves. This waits for those under way, and counts them."""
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
                        if isinstance(record.event, delivery.AttemptStarted):
                            under_way.add(record.subject)
                        elif result := _RESULTS.get(type(record.event)):
                            under_way.discard(record.subject)
                            results[result] += 1
        return Drained(Tally(results.total(), results["done"], results["retried"], results["dead"]))

    return Router("/", route_handlers=[drain], guards=[clock_guard(runtime)])
