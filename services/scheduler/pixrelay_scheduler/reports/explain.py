"""Explains why a slot picked one work and not another, from the log alone."""

from datetime import date, datetime
from functools import reduce

from msgspec import Struct

from pixrelay_scheduler.reports.scans import tally, whole_scans
from pixrelay_scheduler.slots.requests import delivery_id
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared.deliveries.decider import Delivery, evolve
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import DeliveryEvent
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.values import Failure, WorkSummary, WorkType
from pixrelay_shared.events.work import WorkClaimed, WorkReleased


class ScanTotals(Struct, frozen=True, kw_only=True):
    """One scan in totals: how many works it listed, and what became of them."""

    stage: int
    source: str
    day: date | None
    listed: int
    fates: dict[str, int]


class PastOwner(Struct, frozen=True, kw_only=True):
    """A pick that owned a work on a route. With no slot, it was imported from PixivFlow."""

    route: str
    slot_id: str | None
    target_id: str | None
    since: datetime


class Turn(Struct, frozen=True, kw_only=True):
    """A work's place and fate in one scan."""

    stage: int
    source: str
    position: int
    listed: int
    candidate: Candidate
    before: tuple[Candidate, ...] = ()
    """If it was picked, the candidates that were tried first."""
    held_by: tuple[PastOwner, ...] = ()
    """If it was a duplicate, who owned it."""


class DeliveryProgress(Struct, frozen=True, kw_only=True):
    """How far a work's delivery on one route has come. `last` describes its latest event."""

    route: str
    status: str
    attempts: int
    remote_id: str | None
    last: str


class WorkExplanation(Struct, frozen=True, kw_only=True):
    """What one target did with one work."""

    work: WorkSummary
    won: bool
    dropped: str | None
    turns: list[Turn]
    deliveries: list[DeliveryProgress]

    @property
    def is_only_downloaded(self) -> bool:
        return self.won and not self.deliveries


class TargetExplanation(Struct, frozen=True, kw_only=True):
    """What one target searched and picked."""

    target_id: str
    work_type: WorkType
    status: str
    failure: Failure | None
    searched: list[ScanTotals]
    winners: list[WorkExplanation]
    work: WorkExplanation | None
    """The work that was asked about, unless this target never listed it."""


class Explanation(Struct, frozen=True):
    """The explanation of one slot."""

    slot_id: str
    status: str
    work_id: int | None
    targets: list[TargetExplanation]


async def explain_slot(
    log: EventLog, slot: Slot, work_type: str | None, work_id: int | None
) -> Explanation:
    """Explain each target's picks and, if one is given, what it made of that work."""
    targets = []
    for cell in slot.cells.values():
        asked = work_id if work_type in (None, cell.plan.work_type) else None
        targets.append(await _explain_cell(log, slot, cell, asked))
    return Explanation(slot.id, slot.status, work_id, targets)


async def explain_work(
    log: EventLog, slot: Slot, target_id: str, work_id: int
) -> WorkExplanation | None:
    """Explain what one target made of a work, unless it never met it."""
    cell = slot.cells[target_id]
    return await _explain_work(log, slot, cell, await _scans(log, slot, cell), work_id)


async def _scans(log: EventLog, slot: Slot, cell: Cell) -> list[tuple[int, CandidatesScanned]]:
    return [
        scan
        for stage in range(cell.stage + 1)
        for scan in whole_scans(await log.read(subjects.scan(slot.id, cell.id, stage)))
    ]


async def _explain_cell(
    log: EventLog, slot: Slot, cell: Cell, work_id: int | None
) -> TargetExplanation:
    scans = await _scans(log, slot, cell)
    winners = [await _explain_work(log, slot, cell, scans, pick.work.id) for pick in cell.sent]
    return TargetExplanation(
        target_id=cell.id,
        work_type=cell.plan.work_type,
        status=cell.state,
        failure=cell.outcome.failure if cell.outcome else cell.failure,
        searched=[
            ScanTotals(
                stage=scan.stage,
                source=scan.source,
                day=scan.day,
                listed=len(scan.candidates),
                fates=tally(scan.candidates),
            )
            for _, scan in scans
        ],
        winners=list(filter(None, winners)),
        work=None if work_id is None else await _explain_work(log, slot, cell, scans, work_id),
    )


async def _explain_work(
    log: EventLog, slot: Slot, cell: Cell, scans: list[tuple[int, CandidatesScanned]], work_id: int
) -> WorkExplanation | None:
    turns = [
        Turn(
            stage=scan.stage,
            source=scan.source,
            position=index + 1,
            listed=len(scan.candidates),
            candidate=each,
            before=scan.candidates[:index] if each.fate == "picked" else (),
            held_by=await _past_owners(log, cell, work_id, seq) if each.fate == "duplicate" else (),
        )
        for seq, scan in scans
        for index, each in enumerate(scan.candidates)
        if each.work.id == work_id
    ]
    picks = [pick for pick in cell.picks if pick.work.id == work_id]
    if not (picks or turns):
        return None
    pick = next((each for each in picks if each.stored), picks[-1] if picks else None)
    return WorkExplanation(
        work=pick.work if pick else turns[0].candidate.work,
        won=bool(pick and pick.stored),
        dropped=pick.dropped.why if pick and pick.dropped else None,
        turns=turns,
        deliveries=await _deliveries(log, slot, cell, pick) if pick else [],
    )


async def _past_owners(
    log: EventLog, cell: Cell, work_id: int, scanned: int
) -> tuple[PastOwner, ...]:
    """Return who owned the work at the scan's sequence, since that may have changed later."""
    work_type = cell.plan.work_type
    imports = await log.read(subjects.imported_work(work_type, work_id))
    owners: dict[str, PastOwner] = {}
    names = (name for route in cell.plan.route_names for name in cell.plan.history_of(route))
    for route in dict.fromkeys(names):
        changes = await log.read(subjects.work(route, work_type, work_id))
        owner = None
        for record in (each for each in (*changes, *imports) if each.seq < scanned):
            match record.event:
                case WorkClaimed(by):
                    owner = by
                    owners[route] = PastOwner(
                        route=route, slot_id=by.slot_id, target_id=by.target_id, since=record.time
                    )
                case WorkReleased(by) if by == owner:
                    # It stays listed unless another follows, since it let go during the scan.
                    owner = None
                case WorkImported() as imported if owner is None and imported.blocks(route):
                    owners[route] = PastOwner(
                        route=route, slot_id=None, target_id=None, since=record.time
                    )
                    break
    return tuple(owners.values())


async def _deliveries(log: EventLog, slot: Slot, cell: Cell, pick: Pick) -> list[DeliveryProgress]:
    sent = []
    for route in pick.stored.routes if pick.stored else ():
        records = await log.read(delivery_id(slot, cell, pick, route).subject)
        events = [each.event for each in records if isinstance(each.event, DeliveryEvent)]
        state = reduce(evolve, events, Delivery())
        sent.append(
            DeliveryProgress(
                route=route,
                status=state.status,
                attempts=state.attempt,
                remote_id=state.answer.remote_id or state.remote_id,
                last=describe(events[-1]).partition(f" to {route}: ")[2] if events else "",
            )
        )
    return sent
