"""Takes a pass from the run queue and selects for the slot's cells. It never awaits a delivery."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from uuid import uuid4

import structlog
from structlog.contextvars import bound_contextvars

from pixrelay_scheduler.handlers.claimed_cell import ClaimedCell, ClaimLost
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.scan import ScanResult
from pixrelay_scheduler.selection.selector import Selector
from pixrelay_scheduler.slots.commands import Claim, Interrupt
from pixrelay_scheduler.slots.deadlines import deadline
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_scheduler.system_errors import origins
from pixrelay_scheduler.system_errors.recording import CellErrors
from pixrelay_shared.background import cancel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.consumers import DONE, Handled, Superseded
from pixrelay_shared.eventlog.log import EventLog, LogUnavailable, append_last, append_once
from pixrelay_shared.eventlog.records import Cause, Record, UnreadableEvent
from pixrelay_shared.events import subjects
from pixrelay_shared.events.slot import RunRequested, ScanSummary
from pixrelay_shared.events.values import Failure
from pixrelay_shared.jetstream.failures import StoreFull
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_CLAIM_CHECK_S = 1
_LONGEST_WAIT_S = 60
# A full store ends the slot this long before its time limit would, since that blames Pixiv.
_MARGIN = timedelta(seconds=5)


async def request_again(log: EventLog, slot: Slot, cause: Cause) -> None:
    """Queue the slot's pass if nobody has, or a worker had to let it go. It is safe to repeat."""
    run = RunRequested(slot_id=slot.id, pass_number=slot.pass_number)
    subject = subjects.run(slot.id, run.pass_number)
    blocker = await log.last(_parked(run))
    if blocker is None:
        first = await log.read(subject)
        if any(isinstance(record.event, RunRequested) for record in first):
            return
        blocker = first[0] if first else None
    await append_once(log, f"{subject}.{blocker.seq}" if blocker else subject, run, cause)


def _parked(run: RunRequested) -> str:
    return subjects.join("parked", run.slot_id, run.pass_number)


@dataclass
class RunWorker:
    """Handles the run queue: it claims a slot and scans Pixiv for each of its cells."""

    runtime: Runtime
    slots: Slots
    selector_for: Callable[[Slot, Cause], Selector]
    name: str
    uptime: Uptime

    async def handle(self, record: Record) -> Handled:
        """Claim the requested pass, and select works for its cells.

        A request that cannot be read or run is acknowledged, because it would otherwise block the
        queue. `request_again` puts it back while its slot is due.
        """
        run = record.event
        if not isinstance(run, RunRequested):
            logger.error(
                f"event {record.seq} on {record.subject} cannot be read as a request for a pass",
                remedy="Nothing is lost: a slot that is due asks for its pass again.",
            )
            return DONE
        try:
            return await self._run(run, record)
        except LogUnavailable:
            raise
        except PixrelayError as error:
            logger.error(error.problem, remedy=error.remedy, subject=record.subject)
            await append_last(self.runtime.log, _parked(run), run, record.as_cause)
            return DONE

    async def _run(self, run: RunRequested, record: Record) -> Handled:
        # Unique per message, since this very process may receive the pass a second time.
        worker = f"{self.name}/{uuid4().hex[:8]}"
        claim = Claim(at=self.runtime.clock.now(), pass_number=run.pass_number, worker=worker)
        slot = await self.slots.execute(run.slot_id, claim, record.as_cause)
        if slot.is_held_by(worker):
            context = origins.context(origins.of_slot(slot.opened))
            with bound_contextvars(**context), suppress(ClaimLost):
                await self._work_while_held(slot, worker, record.as_cause)
            slot = await self.slots.load(slot.id)
        is_still_open = slot.pass_number == run.pass_number and slot.to_select
        return Superseded() if is_still_open else DONE

    async def _work_while_held(self, slot: Slot, worker: str, cause: Cause) -> None:
        """Select until the claim is lost. The fence stops only our writes, not Pixiv requests."""
        work = asyncio.create_task(self._select_when_there_is_room(slot, worker, cause))
        try:
            while not (await asyncio.wait([work], timeout=_CLAIM_CHECK_S))[0]:
                with suppress(LogUnavailable):
                    if not (await self.slots.load(slot.id)).is_held_by(worker):
                        return
            work.result()
        finally:
            await cancel(work)

    async def _select_when_there_is_room(self, slot: Slot, worker: str, cause: Cause) -> None:
        """Select, and wait out a full store under one claim, since new claims count as deaths."""
        clock = self.runtime.clock
        for tries in count():
            try:
                return await self._select(slot, worker, cause)
            except StoreFull as error:
                logger.error(error.problem, remedy=error.remedy)
                failure = Failure("download_failed", error.problem, error.remedy)
            slot = await self._delete_unused_files(slot.id, worker)
            wait = timedelta(seconds=min(2**tries, _LONGEST_WAIT_S))
            limit = deadline(slot, self.uptime.since)
            if limit and slot.is_held_by(worker) and clock.now() + wait + _MARGIN > limit.at:
                with suppress(StoreFull):
                    await self.slots.execute(
                        slot.id, Interrupt(at=clock.now(), failure=failure), cause
                    )
                    return None
            await clock.sleep(wait.total_seconds())
            slot = await self.slots.load(slot.id)
        return None

    async def _delete_unused_files(self, slot_id: str, worker: str) -> Slot:
        """Delete the pages of a failed try, which would otherwise fill any room that is made."""
        # Listed before the claim is checked, so that no successor's file is among them.
        keys = {each.key for each in await self.runtime.files.entries() if each.slot_id == slot_id}
        slot = await self.slots.load(slot_id)
        if slot.is_held_by(worker):
            for key in keys - slot.file_keys:
                await self.runtime.files.delete(key)
        return slot

    async def _select(self, slot: Slot, worker: str, cause: Cause) -> None:
        select = self.selector_for(slot, cause)
        while slot.is_held_by(worker) and slot.to_select:
            cell = ClaimedCell(self.runtime, self.slots, slot, slot.to_select[0].id, worker, cause)
            origin = origins.of_cell(slot.opened, cell.state.plan)
            try:
                with bound_contextvars(**origins.context(origin), stage="candidate_selection"):
                    result = await select(cell)
            except (ClaimLost, LogUnavailable):
                raise
            except Exception as error:
                # One target's bug must cost neither its siblings nor the queue behind it.
                await CellErrors(self.runtime.log, origin, cause).record(error)
                result = ScanResult(ScanSummary(), _internal_failure(error))
            slot = await cell.end(result)


def _internal_failure(error: Exception) -> Failure:
    if isinstance(error, UnreadableEvent):  # if it is the slot's own, ending the cell raises again
        return Failure("internal_error", error.problem, error.remedy)
    problem = f"selection raised {type(error).__name__}"
    return Failure("internal_error", problem, "The scheduler's log has the details.")
