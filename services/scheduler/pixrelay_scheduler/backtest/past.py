"""A real slot as the log has told it so far, with what each of its cells saw and ran under."""

from dataclasses import dataclass, field
from datetime import datetime

from msgspec import Struct

from pixrelay_scheduler.backtest.recording import Recording
from pixrelay_scheduler.slots.state import Cell, Slot, evolve
from pixrelay_scheduler.slots.store import owners_of
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.blocks.decider import Blocks
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.slot import (
    FilesStored,
    SelectionDeferred,
    SelectionEnded,
    SlotClaimed,
    SlotEvent,
    WorkLocked,
)
from pixrelay_shared.events.work import Owner

_UP_TO_THE_TARGET = ("filtered", "duplicate", "unsupported_media")


class Start(Struct, frozen=True):
    """The moment at which a scan began, and what stood then."""

    now: datetime
    seq: int
    blocks: Blocks


@dataclass
class PastSlot:
    """One slot's real course."""

    state: Slot
    start: Start
    """That of the scan that is running, or the next one."""
    recording: Recording = field(default_factory=Recording)
    cells: dict[str, "PastCell"] = field(default_factory=dict)
    findings: dict[str, Event] = field(default_factory=dict)
    faults: dict[int, Skip | None] = field(default_factory=dict)
    """How the slot's last try of each work ended, unless its target decided. None is a success."""
    was_held_up: bool = False
    """A scan was deferred or cut short."""

    def __post_init__(self) -> None:
        self.cells = {id: PastCell(self, id, self.start) for id in self.state.cells}

    def read(self, record: Record, event: SlotEvent, blocks: Blocks) -> None:
        self.state = evolve(self.state, event)
        match event:
            case SlotClaimed():
                self.start = Start(event.at, record.seq, blocks)
            case WorkLocked():
                self.cells[event.target_id].locked_at[event.work.id] = record.time
            case SelectionEnded() | SelectionDeferred():
                cell = self.cells[event.target_id]
                cell.start, cell.ended_at = self.start, event.at
                self.was_held_up |= isinstance(event, SelectionDeferred) or bool(cell.state.failure)
                self.start = Start(self.start.now, self.start.seq, blocks)
            case _:
                pass

    def owners(self, stored: FilesStored) -> list[Owner]:
        """Describe a stored pick as the owner of its work, wherever it sends that."""
        cell = self.state.cells[stored.target_id]
        names = cell.plan.owned_under(*stored.routes)
        return owners_of(self.state, cell, cell.pick(stored.pick), names)

    def add(self, record: Record, scan: CandidatesScanned) -> None:
        self.recording.add(scan)
        self.cells[scan.target_id].scans.append((record.time, scan))
        for each in scan.candidates:
            if each.fate == "picked":
                self.faults[each.work.id] = None
            elif each.rule == "maxPageCount" and not each.work.pages:
                self.faults[each.work.id] = Skip("filtered", each.why, each.rule)
            elif each.fate != "passed_over" and each.fate not in _UP_TO_THE_TARGET:
                self.faults[each.work.id] = Skip(each.fate, each.why)


@dataclass
class PastCell:
    """One cell's real scans."""

    slot: PastSlot = field(repr=False)
    id: str
    start: Start
    """That of its last scan."""
    ended_at: datetime | None = None
    scans: list[tuple[datetime, CandidatesScanned]] = field(default_factory=list)
    locked_at: dict[int, datetime] = field(default_factory=dict)

    @property
    def state(self) -> Cell:
        return self.slot.state.cells[self.id]

    @property
    def at(self) -> datetime:
        return self.ended_at or self.start.now

    @property
    def settings_digest(self) -> str | None:
        """That of its last scan's shared settings, or None if its scans do not say."""
        return next((s.reading.settings for _, s in reversed(self.scans) if s.reading), None)

    def fates(self) -> dict[int, Candidate]:
        return {each.work.id: each for _, scan in self.scans for each in scan.candidates}


def picks_of(cell: Cell) -> list[int]:
    """List the works that fill the cell, and so not those that a block or the receiver refused."""
    return [pick.work.id for pick in cell.picks if pick.fills_cell]
