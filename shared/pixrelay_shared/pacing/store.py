"""Keeps a pace in the log, where a fence gives each turn to one replica.

A key-value bucket would keep less, but needs a stream and permissions of its own.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog, update_last
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events.pacing import PaceRecorded, Spend
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.pacing.rates import Rate, begun, ended, free_at

MustYield = Callable[[DeliveryId | None], Awaitable[bool]]
"""Says, given who had the last turn, whether to let another go first."""


@dataclass(frozen=True)
class PaceStore:
    """Hands out the turns of the pace on one subject. Each turn costs two events."""

    log: EventLog
    clock: Clock
    subject: str
    rates: Sequence[Rate]
    cause: Cause

    async def begin(
        self, cost: int, *, holder: DeliveryId | None = None, must_yield: MustYield | None = None
    ) -> Spend | datetime:
        """Take a turn now, or return the earliest time at which the rates allow one."""
        turn: Spend | datetime = self.clock.now()

        async def decide(last: Record | None) -> PaceRecorded | None:
            nonlocal turn
            state = _state(last)
            yields = must_yield is not None and await must_yield(state.holder)
            now = self.clock.now()
            turn = free_at(state, self.rates, cost, now)
            if yields or turn > now:
                return None
            turn = Spend(now, cost)
            return replace(begun(state, self.rates, turn), holder=holder)

        await update_last(self.log, self.subject, decide, self.cause)
        return turn

    async def end(self, spend: Spend, wait_s: float = 0) -> None:
        """Record that a turn's request has ended, and any wait that its answer asked for."""

        async def decide(last: Record | None) -> PaceRecorded:
            return ended(_state(last), spend, self.clock.now(), wait_s)

        await update_last(self.log, self.subject, decide, self.cause)


def _state(last: Record | None) -> PaceRecorded:
    event = last.readable() if last else None
    return event if isinstance(event, PaceRecorded) else PaceRecorded()
