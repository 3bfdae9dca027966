"""Runs a slot's real selection on a scratch copy of the log, and keeps none of it."""

from dataclasses import replace

from pixrelay_scheduler.handlers.worker import RunWorker
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.slots.store import Slots, WorkOwners
from pixrelay_shared.config import Schedule
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Cause, Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.runtime import Runtime

# Beyond any real sequence, so that a scratch event always comes after a stored one.
_FIRST_SCRATCH_SEQ = 2**62


async def dry_run(
    runtime: Runtime, account: PixivAccount, history: SelectionHistory, schedule: Schedule
) -> tuple[Slot, list[CandidatesScanned]]:
    """Return the slot as its first pass would leave it, and its scans. Nothing is downloaded."""
    log = _ScratchLog(runtime.log, runtime.clock)
    runtime, slots = replace(runtime, log=log), Slots(log)
    slot_id = (await Triggers(runtime, slots).one_off(schedule)).slot_id
    selection = PixivSelection(runtime, account, history, is_dry_run=True)
    run = RunRequested(slot_id=slot_id, pass_number=1)
    queued = await log.append(subjects.run(slot_id, 1), run, after=0, cause=Cause(slot_id))
    uptime = Uptime(runtime.clock)
    worker = RunWorker(runtime, slots, WorkOwners(log), selection.for_pass, "dry-run", uptime)
    await worker.handle(queued)
    scans = [each.event for each in log.scratch if isinstance(each.event, CandidatesScanned)]
    return await slots.load(slot_id), scans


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
