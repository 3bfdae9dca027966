"""Lets the slots that wait for the daily budget go on: one at a time, and the oldest first.

All at once, they would use a new day's requests up with none of them finished. The waits are in
the log, and only their order is in memory, since each slot asks again every 30 s.
"""

from datetime import datetime, timedelta

from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.eventlog.records import UnreadableEvent
from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.runtime import Runtime

# Replicas may disagree on the day or the budget, and must not pass a slot to and fro.
_SHORTEST_WAIT = timedelta(seconds=30)


class BudgetLine:
    """The waiting slots that this process has heard of."""

    def __init__(self, runtime: Runtime, slots: Slots) -> None:
        self._runtime, self._slots = runtime, slots
        self._opened_at: dict[str, datetime] = {}

    async def holds(self, slot: Slot) -> bool:
        """Tell whether the slot must wait for the budget. A raised one ends that at once."""
        if not slot.is_behind_on_budget:
            return False
        runtime, now = self._runtime, self._runtime.clock.now()
        self._opened_at[slot.id] = slot.opened.at
        if abs(now - slot.progress_at) < _SHORTEST_WAIT:
            return True
        usage = await UsageStore(runtime.usage).load()
        if usage.is_over_budget(runtime.config.network.daily_request_budget, now):
            return True
        for id in sorted(self._opened_at, key=self._opened_at.__getitem__):
            if id == slot.id:
                break
            if await self._still_selects(id):
                return True
            self._opened_at.pop(id, None)
        return False

    async def _still_selects(self, slot_id: str) -> bool:
        try:
            return (await self._slots.load(slot_id)).is_behind_on_budget
        except UnreadableEvent:  # it waits for an upgrade, and holds no other up
            return False
