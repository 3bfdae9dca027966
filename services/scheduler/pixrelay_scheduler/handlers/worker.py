"""Takes a pass from the run queue and selects for the slot's cells. It never awaits a delivery."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import count
from uuid import uuid4

import structlog
from structlog.contextvars import bound_contextvars

from pixrelay_scheduler.handlers.claimed_cell import ClaimedCell, ClaimLost
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.ports import ScanResult, Selector
from pixrelay_scheduler.slots.commands import Claim, Interrupt
from pixrelay_scheduler.slots.deadlines import deadline
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, WorkOwners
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
from pixrelay_shared.jetstream.connection import StoreFull
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_CLAIM_CHECK_S = 1
_LONGEST_WAIT_S = 60
_LAST_WORD = timedelta(seconds=5)  # before the slot's time limit, which would blame Pixiv


async def request_again(log: EventLog, slot: Slot, cause: Cause) -> None:
    """Queues the slot's pass anew if a worker had to let its request go. Safe to repeat."""
    run = RunRequested(slot_id=slot.id, pass_number=slot.pass_number)
    subject = subjects.run(slot.id, run.pass_number)
    obstacle = await log.last(_parked(run))
    if obstacle is None:
        first = await log.read(subject)
        if any(isinstance(record.event, RunRequested) for record in first):
            return
        obstacle = first[0] if first else None
    if obstacle:
        await append_once(log, f"{subject}.{obstacle.seq}", run, cause)


def _parked(run: RunRequested) -> str:
    return subjects.join("parked", run.slot_id, run.pass_number)


class RunWorker:
    def __init__(
        self,
        runtime: Runtime,
        slots: Slots,
        owners: WorkOwners,
        selector_for: Callable[[Slot, Cause], Selector],
        name: str,
        uptime: Uptime,
    ) -> None:
        self._runtime = runtime
        self._slots = slots
        self._owners = owners
        self._selector_for = selector_for
        self._name = name
        self._uptime = uptime

    async def handle(self, record: Record) -> Handled:
        """What cannot be read leaves the queue, where it would hold the account for ever."""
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
            await append_last(self._runtime.log, _parked(run), run, record.as_cause)
            return DONE

    async def _run(self, run: RunRequested, record: Record) -> Handled:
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
        work = asyncio.create_task(self._select_patiently(slot, worker, cause))
        try:
            while not (await asyncio.wait([work], timeout=_CLAIM_CHECK_S))[0]:
                with suppress(LogUnavailable):
                    if not (await self._slots.load(slot.id)).is_held_by(worker):
                        return
            work.result()
        finally:
            await cancel(work)

    async def _select_patiently(self, slot: Slot, worker: str, cause: Cause) -> None:
        """Waits for room under one claim, since a new claim for each try would count as a death."""
        clock = self._runtime.clock
        for tries in count():
            try:
                return await self._select(slot, worker, cause)
            except StoreFull as error:
                logger.error(error.problem, remedy=error.remedy)
                failure = Failure("download_failed", error.problem, error.remedy)
            slot = await self._delete_unnamed_files(slot.id, worker)
            wait = timedelta(seconds=min(2**tries, _LONGEST_WAIT_S))
            limit = deadline(slot, self._uptime.since)
            if limit and slot.is_held_by(worker) and clock.now() + wait + _LAST_WORD > limit.at:
                with suppress(StoreFull):
                    await self._slots.execute(
                        slot.id, Interrupt(at=clock.now(), failure=failure), cause
                    )
                    return None
            await clock.sleep(wait.total_seconds())
            slot = await self._slots.load(slot.id)
        return None

    async def _delete_unnamed_files(self, slot_id: str, worker: str) -> Slot:
        """The first pages of each failed try would take up whatever room is made."""
        # Listed before the claim is checked, so that no successor's file is among them.
        keys = {each.key for each in await self._runtime.files.entries() if each.slot_id == slot_id}
        slot = await self._slots.load(slot_id)
        if slot.is_held_by(worker):
            stored = (p.stored for cell in slot.cells.values() for p in cell.picks if p.stored)
            for key in keys.difference(*(each.parcel.keys for each in stored)):
                await self._runtime.files.delete(key)
        return slot

    async def _select(self, slot: Slot, worker: str, cause: Cause) -> None:
        select = self._selector_for(slot, cause)
        while slot.is_held_by(worker) and slot.to_select:
            cell = ClaimedCell(
                self._runtime, self._slots, self._owners, slot, slot.to_select[0].id, worker, cause
            )
            origin = origins.of_cell(slot.opened, cell.state.plan)
            try:
                with bound_contextvars(**origins.context(origin), stage="candidate_selection"):
                    result = await select(cell)
            except (ClaimLost, LogUnavailable):
                raise
            except UnreadableEvent as error:
                # If the event is the slot's own, ending the cell raises this again.
                await CellErrors(self._runtime.log, origin, cause).record(error)
                failure = Failure("internal_error", error.problem, error.remedy)
                result = ScanResult(ScanSummary(), failure)
            except Exception as error:
                # One target's bug must cost neither its siblings nor the queue behind it.
                await CellErrors(self._runtime.log, origin, cause).record(error)
                problem = f"selection raised {type(error).__name__}"
                failure = Failure("internal_error", problem, "The scheduler's log has the details.")
                result = ScanResult(ScanSummary(), failure)
            slot = await cell.end(result)
