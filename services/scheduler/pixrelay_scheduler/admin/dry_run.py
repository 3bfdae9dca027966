"""Runs a slot's real selection on a scratch copy of the log, and keeps none of it."""

from dataclasses import replace
from functools import partial

from msgspec import Struct

from pixrelay_scheduler.handlers.worker import RunWorker
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.context import ScannedCell
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.selection.memory import ListStore
from pixrelay_scheduler.selection.scan import ScanResult
from pixrelay_scheduler.selection.selector import PixivSelection, Selector
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.config import Schedule
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog, LogUnavailable
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.events.values import Failure, WorkSummary
from pixrelay_shared.jetstream.failures import StoreFull
from pixrelay_shared.runtime import Runtime

# Beyond any real sequence, so that a scratch event always comes after a stored one.
_FIRST_SCRATCH_SEQ = 2**62


class TargetPreview(Struct, frozen=True, kw_only=True):
    """What one target would pick, and the scans that led to it."""

    target_id: str
    status: str
    works: list[WorkSummary]
    failure: Failure | None
    scans: list[CandidatesScanned]


class Preview(Struct, frozen=True, kw_only=True):
    """The result of a dry run."""

    dry_run: bool = True
    pixiv_requests: int
    targets: list[TargetPreview]


async def preview(
    runtime: Runtime,
    account: PixivAccount,
    history: SelectionHistory,
    schedule: Schedule,
    lists: ListStore | None = None,
) -> Preview:
    """Report what each target would pick in the slot's first pass. Nothing is downloaded."""
    log = _ScratchLog(runtime.log, runtime.clock)
    runtime, slots = replace(runtime, log=log), Slots(log)
    slot_id = (await Triggers(runtime, slots).one_off(schedule)).slot_id
    selection = PixivSelection(runtime, account, history, is_dry_run=True, lists=lists)
    run = RunRequested(slot_id=slot_id, pass_number=1)
    queued = await log.append(subjects.run(slot_id, 1), run, after=0, cause=Cause(slot_id))
    uptime = Uptime(runtime.clock)
    worker = RunWorker(runtime, slots, partial(_impatient, selection), "dry-run", uptime)
    await worker.handle(queued)
    scans = [each.event for each in log.scratch if isinstance(each.event, CandidatesScanned)]
    slot = await slots.load(slot_id)
    targets = [
        TargetPreview(
            target_id=cell.id,
            status="would_pick" if cell.sent else "failed" if cell.budget_wait else cell.state,
            works=[pick.work for pick in cell.sent],
            failure=cell.setback,
            scans=[scan for scan in scans if scan.target_id == cell.id],
        )
        for cell in slot.cells.values()
    ]
    return Preview(pixiv_requests=slot.pixiv_requests, targets=targets)


def _impatient(selection: PixivSelection, slot: Slot, cause: Cause) -> Selector:
    """Fail where a request's turn cannot be stored. A worker would wait for room."""
    select = selection.for_pass(slot, cause)

    async def select_or_fail(cell: ScannedCell) -> ScanResult:
        try:
            return await select(cell)
        except StoreFull as error:
            raise LogUnavailable(error.problem, remedy=error.remedy) from error

    return select_or_fail


class _ScratchLog:
    """An `EventLog` that reads the real one, and appends only to a list."""

    def __init__(self, real: EventLog, clock: Clock) -> None:
        self._real = real
        self._clock = clock
        self.get, self.head, self.batches = real.get, real.head, real.batches
        self.scratch: list[Record] = []

    async def append(self, subject: str, event: AnyEvent, *, after: int, cause: Cause) -> Record:
        seq, now = _FIRST_SCRATCH_SEQ + len(self.scratch), self._clock.now()
        raw = records.encode(
            event, event_id=str(seq), source="", subject=subject, time=now, cause=cause
        )
        self.scratch.append(records.decode(seq, subject, raw))
        return self.scratch[-1]

    async def read(self, subject: str, *, after: int = 0) -> list[Record]:
        stored = await self._real.read(subject, after=after) if after < _FIRST_SCRATCH_SEQ else []
        return stored + [each for each in self._on(subject) if each.seq > after]

    async def last(self, subject: str) -> Record | None:
        own = self._on(subject)
        return own[-1] if own else await self._real.last(subject)

    def _on(self, subject: str) -> list[Record]:
        return [each for each in self.scratch if subjects.matches(subject, each.subject)]
