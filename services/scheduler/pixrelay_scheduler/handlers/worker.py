"""Takes a pass from the run queue and selects for the slot's cells. It never awaits a delivery."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from structlog.contextvars import bound_contextvars

from pixrelay_scheduler.handlers.claimed_cell import ClaimedCell, ClaimLost
from pixrelay_scheduler.ledger import origins
from pixrelay_scheduler.ledger.recording import CellErrors
from pixrelay_scheduler.selection.ports import ScanResult, Selector
from pixrelay_scheduler.slots.commands import Claim
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.store import Claims, Slots
from pixrelay_shared.background import cancel
from pixrelay_shared.consumers import DONE, Handled, Superseded
from pixrelay_shared.events.slot import RunRequested, ScanSummary
from pixrelay_shared.events.values import Failure
from pixrelay_shared.log import LogUnavailable
from pixrelay_shared.records import Cause, Record, UnreadableEvent
from pixrelay_shared.runtime import Runtime

_CLAIM_CHECK_S = 1


class RunWorker:
    def __init__(
        self,
        runtime: Runtime,
        slots: Slots,
        claims: Claims,
        selector_for: Callable[[Slot, Cause], Selector],
        name: str,
    ) -> None:
        self._runtime = runtime
        self._slots = slots
        self._claims = claims
        self._selector_for = selector_for
        self._name = name

    async def handle(self, record: Record) -> Handled:
        run = record.event
        assert isinstance(run, RunRequested)
        # Unique per message, since this very process may receive the pass a second time.
        worker = f"{self._name}/{uuid4().hex[:8]}"
        claim = Claim(at=self._runtime.clock.now(), pass_number=run.pass_number, worker=worker)
        slot = await self._slots.execute(run.slot_id, claim, record.as_cause)
        if slot.is_held_by(worker):
            context = origins.context(origins.of_slot(slot.opened))
            with bound_contextvars(**context), suppress(ClaimLost):
                await self._work_while_held(slot, worker, record.as_cause)
            slot = await self._slots.load(slot.id)
        is_still_open = slot.pass_number == run.pass_number and slot.to_select
        return Superseded() if is_still_open else DONE

    async def _work_while_held(self, slot: Slot, worker: str, cause: Cause) -> None:
        """The fence stops our writes. Watching the claim also stops our requests to Pixiv."""
        work = asyncio.create_task(self._select(slot, worker, cause))
        try:
            while not (await asyncio.wait([work], timeout=_CLAIM_CHECK_S))[0]:
                with suppress(LogUnavailable):
                    if not (await self._slots.load(slot.id)).is_held_by(worker):
                        return
            work.result()
        finally:
            await cancel(work)

    async def _select(self, slot: Slot, worker: str, cause: Cause) -> None:
        select = self._selector_for(slot, cause)
        while slot.is_held_by(worker) and slot.to_select:
            cell = ClaimedCell(
                self._runtime, self._slots, self._claims, slot, slot.to_select[0].id, worker, cause
            )
            origin = origins.of_cell(slot.opened, cell.state.plan)
            try:
                with bound_contextvars(**origins.context(origin), stage="candidate_selection"):
                    result = await select(cell)
            except (ClaimLost, LogUnavailable, UnreadableEvent):
                raise
            except Exception as error:
                # One target's bug must cost neither its siblings nor the queue behind it.
                await CellErrors(self._runtime.log, origin, cause).record(error)
                problem = f"selection raised {type(error).__name__}"
                failure = Failure("internal_error", problem, "The scheduler's log has the details.")
                result = ScanResult(ScanSummary(), failure)
            slot = await cell.end(result)
