"""Gives a lane's works their turns: within the rates, oldest first, and one at a time in a chat.

A work that waits holds no worker.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from pixrelay_delivery.senders.lookup import RouteLookup
from pixrelay_delivery.senders.retry_after import LONGEST_S
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.results import Blocked, Failed, Posted, Result
from pixrelay_shared.deliveries.store import DeliveryStore, QueuedRequest
from pixrelay_shared.eventlog.consumers import Later
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import Message
from pixrelay_shared.events.pacing import Spend
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.pacing.rates import Pace
from pixrelay_shared.pacing.store import PaceStore
from pixrelay_shared.runtime import Runtime

# A work this late for its turn was discarded, or went to another replica.
_OVERDUE = timedelta(seconds=2)
_SHORTEST_WAIT = timedelta(milliseconds=20)
_WHILE_HELD = timedelta(milliseconds=500)
# So that a shorter interval in a reloaded config soon takes effect.
_LONGEST_WAIT = timedelta(seconds=30)


@dataclass(frozen=True)
class Turn:
    """Allows one paced request."""

    store: PaceStore
    spend: Spend

    async def end(self, result: Result) -> None:
        """Tell all replicas that the request has ended, and of any wait that its answer names."""
        wait_s = result.wait_s if isinstance(result, Posted) else 0
        if isinstance(result, Blocked | Failed):
            wait_s = result.answer.retry_after_s or 0
        with suppress(LogUnavailable):  # the result must still be stored
            await self.store.end(self.spend, min(wait_s, LONGEST_S))


class Pacer:
    """Queues the works of one lane. The log holds the pace, and only the queue is in memory."""

    def __init__(self, runtime: Runtime, store: DeliveryStore, routes: RouteLookup) -> None:
        self._runtime, self._store, self._routes = runtime, store, routes
        self._expected: dict[int, datetime] = {}

    async def take(
        self, queued: QueuedRequest, pace: Pace, message: Message | None
    ) -> Turn | Later:
        """Take a turn for a work, or for its next message, or say when to ask again."""
        clock, seq = self._runtime.clock, queued.record.seq
        subject, cause = subjects.pace(pace.key), Cause("routes")  # no part of a slot's story
        store = PaceStore(self._runtime.log, clock, subject, pace.rates, cause)
        ahead, is_held = 0, False

        async def must_yield(holder: DeliveryId | None) -> bool:
            nonlocal ahead, is_held
            is_own = holder == queued.id
            is_held = holder is not None and not is_own and await self._holds(holder, queued.id)
            ahead = 0 if is_own else self._ahead_of(seq)
            return is_held or ahead > 0

        cost, holder = (message.cost, queued.id) if message else (1, None)
        turn = await store.begin(cost, holder=holder, must_yield=must_yield)
        if isinstance(turn, Spend):
            self._expected.pop(seq, None)
            return Turn(store, turn)
        now = clock.now()
        gap = timedelta(seconds=min((rate.seconds / rate.cost for rate in pace.rates), default=0))
        wait = max(turn - now, _WHILE_HELD if is_held else _SHORTEST_WAIT) + ahead * gap
        self._expected[seq] = now + min(wait, _LONGEST_WAIT)
        return Later(self._expected[seq])

    def _ahead_of(self, seq: int) -> int:
        now = self._runtime.clock.now()
        self._expected = {other: at for other, at in self._expected.items() if now < at + _OVERDUE}
        return sum(other < seq for other in self._expected)

    async def _holds(self, holder: DeliveryId, waiter: DeliveryId) -> bool:
        """Whether the work that had the last turn keeps the chat to itself."""
        state, now = await self._store.load(holder), self._runtime.clock.now()
        backs_off = state.spent > 0 and now < (state.retry_at or now)
        if not state.is_open or (backs_off and not state.in_doubt):
            return False
        if self._routes.destination(holder.route) == self._routes.destination(waiter.route):
            return True
        # Routes are independent, so one that is out of order must not hold a chat that they share.
        pause = await paused(self._runtime.log, holder.route, holder.lane)
        return pause is None or pause.cause == "rate_limited"
