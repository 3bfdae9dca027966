"""Folds a slot's events into its state."""

from datetime import date, datetime
from typing import Final, assert_never

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.events.slot import (
    CellEvent,
    CellPlan,
    DeliverySettled,
    FallbackAdvanced,
    FilesStored,
    OutcomeApplied,
    PassEnded,
    ScanSummary,
    SelectionDeferred,
    SelectionEnded,
    SlotClaimed,
    SlotEvent,
    SlotFinished,
    SlotInterrupted,
    SlotOpened,
    WorkDropped,
    WorkLocked,
)
from pixrelay_shared.events.values import Failure, WorkSummary
from pixrelay_shared.events.work import Owner

BLOCKED: Final = "filter_exhausted"
"""The reason with which a delivery is settled when a block has withdrawn it."""


class Pick(Struct, frozen=True, kw_only=True):
    """A locked work. It is either dropped, or stored and then settled on each of its routes."""

    number: int
    work: WorkSummary
    ranking_date: date | None = None
    dropped: WorkDropped | None = None
    stored: FilesStored | None = None
    settled: dict[str, DeliverySettled] = {}

    @property
    def item(self) -> str:
        """The work's name in a `DeliveryId`."""
        return f"{self.work.type}-{self.work.id}"

    @property
    def is_open(self) -> bool:
        return not self.dropped and not self.stored

    @property
    def is_in_transit(self) -> bool:
        return self.stored is not None and len(self.settled) < len(self.stored.routes)

    @property
    def is_submitted(self) -> bool:
        """A work that is only downloaded has no route, and counts once it is stored."""
        if self.stored and not self.stored.routes:
            return True
        return any(each.result == "confirmed" for each in self.settled.values())

    @property
    def is_duplicate(self) -> bool:
        results = {each.result for each in self.settled.values()}
        return results == {"duplicate"} and not self.is_in_transit

    @property
    def failures(self) -> list[Failure]:
        """Why routes did not take it. A withdrawal by a block is no failure."""
        failures = (each.failure for each in self.settled.values() if each.failure)
        return [failure for failure in failures if failure.reason != BLOCKED]

    @property
    def is_withdrawn(self) -> bool:
        """Whether a block took it back before any route had it."""
        is_blocked = any(each.failure for each in self.settled.values()) and not self.failures
        return is_blocked and not (self.is_in_transit or self.is_submitted)

    @property
    def fills_cell(self) -> bool:
        """Whether it counts against the limit, as the receiver's duplicates and blocks do not."""
        return bool(self.stored) and not (self.is_duplicate or self.is_withdrawn)


class Cell(Struct, frozen=True, kw_only=True):
    """The state of one target in one slot."""

    plan: CellPlan
    selecting: bool = True
    stage: int = 0
    picks: tuple[Pick, ...] = ()
    deferrals: int = 0
    sits_out_pass: int = 0
    budget_wait: SelectionDeferred | None = None
    """Set from when the daily budget cuts a scan short until another scan ends."""
    has_waited_for_budget: bool = False
    fruitless_requests: tuple[int, ...] = ()
    """The cost of each scan that the budget has cut short since the cell last stored a work."""
    scan: ScanSummary | None = None
    failure: Failure | None = None
    outcome: OutcomeApplied | None = None

    @property
    def id(self) -> str:
        return self.plan.target_id

    def names_given_up(self, pick: Pick) -> list[str]:
        """List the names under which a dropped or stored pick must never own its work."""
        plan = self.plan
        kept = plan.owned_under(*(pick.stored.routes or plan.route_names)) if pick.stored else ()
        return [name for name in plan.owned_under(*plan.route_names) if name not in kept]

    def pick(self, number: int) -> Pick:
        return self.picks[number - 1]

    @property
    def sent(self) -> list[Pick]:
        return [pick for pick in self.picks if pick.stored]

    @property
    def wanted(self) -> int:
        """How many more works it may store."""
        return self.plan.limit - sum(pick.fills_cell for pick in self.picks)

    @property
    def why_not_submitted(self) -> Failure | None:
        """The failure of a cell that has ended with no work submitted, else None."""
        outcome = self.outcome
        return outcome.failure if outcome and outcome.status != "submitted" else None

    @property
    def setback(self) -> Failure | None:
        """Why the cell fell short or, while it waits for the daily budget, why it is held up."""
        if self.outcome:
            return self.outcome.failure
        return self.budget_wait.failure if self.selecting and self.budget_wait else self.failure

    @property
    def state(self) -> str:
        """The cell's state by the names that PixivFlow's API uses."""
        if self.outcome:
            return self.outcome.status
        if any(pick.is_in_transit for pick in self.picks):
            return "delivery_pending"
        return "selected" if any(pick.is_open for pick in self.picks) else "pending"


class Slot(Struct, frozen=True, kw_only=True):
    """The state of one occurrence of a schedule, or of a one-off run or a job."""

    opened: SlotOpened
    cells: dict[str, Cell]
    pass_number: int = 1
    due_at: datetime
    """When the current pass may join the queue."""
    progress_at: datetime
    claim: SlotClaimed | None = None
    claims: int = 0
    claims_without_progress: int = 0
    started_at: datetime | None = None
    interrupted: Failure | None = None
    pixiv_requests: int = 0
    finished: SlotFinished | None = None

    @property
    def id(self) -> str:
        return self.opened.slot_id

    @property
    def to_select(self) -> list[Cell]:
        """The cells that the current pass has yet to scan for."""
        return [
            cell
            for cell in self.cells.values()
            if cell.selecting and cell.sits_out_pass != self.pass_number
        ]

    @property
    def is_behind_on_budget(self) -> bool:
        """Whether a scan that the daily budget cut short is still to be finished."""
        return any(cell.selecting and cell.budget_wait for cell in self.cells.values())

    @property
    def status(self) -> str:
        if self.finished:
            return self.finished.status
        return "running" if self.started_at else "pending"

    @property
    def stored(self) -> list[tuple[Cell, Pick, FilesStored]]:
        """Each pick that has its files, with its cell."""
        cells = self.cells.values()
        return [(cell, pick, pick.stored) for cell in cells for pick in cell.picks if pick.stored]

    @property
    def file_keys(self) -> set[str]:
        return {key for _, _, stored in self.stored for key in stored.parcel.keys}

    @property
    def is_cancelled(self) -> bool:
        return self.interrupted is not None and self.interrupted.reason == "cancelled_by_consumer"

    def keeps(self, owner: Owner) -> bool:
        """Tell whether the pick has its files, and is past being withdrawn with its refetch."""
        pick = self.cells[owner.target_id].pick(owner.pick)
        may_be_withdrawn = self.opened.kind == "refetch" and (
            self.is_cancelled or not self.finished
        )
        return pick.is_submitted or (pick.stored is not None and not may_be_withdrawn)

    def is_held_by(self, worker: str) -> bool:
        return self.claim is not None and self.claim.worker == worker


def opened(event: SlotOpened) -> Slot:
    cells = {
        plan.target_id: Cell(plan=plan, selecting=plan.refusal is None, failure=plan.refusal)
        for plan in event.cells
    }
    return Slot(opened=event, cells=cells, due_at=event.not_before, progress_at=event.at)


def evolve(slot: Slot, event: SlotEvent) -> Slot:
    match event:
        case SlotOpened():
            return opened(event)
        case SlotClaimed(at=at):
            return replace(
                slot,
                claim=event,
                claims=event.claim,
                claims_without_progress=slot.claims_without_progress + 1,
                started_at=slot.started_at or at,
                progress_at=at,
            )
        case PassEnded(pass_number=number, at=at):
            return replace(slot, claim=None, pass_number=number + 1, due_at=max(slot.due_at, at))
        case SlotInterrupted(failure=failure):
            cells = {
                id: replace(cell, selecting=False, failure=failure) if cell.selecting else cell
                for id, cell in slot.cells.items()
            }
            return replace(slot, cells=cells, interrupted=failure)
        case SlotFinished():
            return replace(slot, finished=event)
        case _:
            cell = _evolve_cell(slot.cells[event.target_id], event, slot.pass_number)
            return replace(_note_progress(slot, event), cells=slot.cells | {cell.id: cell})


def _note_progress(slot: Slot, event: CellEvent) -> Slot:
    match event:
        case WorkLocked() | WorkDropped() | FilesStored():
            return replace(slot, claims_without_progress=0)
        case SelectionEnded(scan=scan, at=at) | SelectionDeferred(scan=scan, at=at):
            # The budget may be raised before it is renewed, so its time must hold no later pass up.
            due_at = slot.due_at
            if isinstance(event, SelectionDeferred) and not event.is_for_budget:
                due_at = event.retry_at
            return replace(
                slot,
                claims_without_progress=0,
                progress_at=at,
                pixiv_requests=slot.pixiv_requests + scan.api_requests,
                due_at=due_at,
            )
        case FallbackAdvanced(at=at) if not slot.to_select:
            return replace(slot, due_at=max(slot.due_at, at))
        case _:
            return slot


def _evolve_cell(cell: Cell, event: CellEvent, pass_number: int) -> Cell:
    match event:
        case WorkLocked(pick=number, work=work, ranking_date=ranking_date):
            pick = Pick(number=number, work=work, ranking_date=ranking_date)
            return replace(cell, picks=(*cell.picks, pick))
        case WorkDropped(pick=number):
            return _with_pick(cell, replace(cell.pick(number), dropped=event))
        case FilesStored(pick=number):
            cell = replace(cell, fruitless_requests=())
            return _with_pick(cell, replace(cell.pick(number), stored=event))
        case DeliverySettled(pick=number, route=route):
            pick = cell.pick(number)
            return _with_pick(cell, replace(pick, settled=pick.settled | {route: event}))
        case SelectionEnded(scan=scan, failure=failure):
            return replace(cell, selecting=False, scan=scan, failure=failure, budget_wait=None)
        case SelectionDeferred(scan=scan) if event.is_for_budget:
            return replace(
                cell,
                scan=scan,
                sits_out_pass=pass_number,
                budget_wait=event,
                has_waited_for_budget=True,
                fruitless_requests=(*cell.fruitless_requests, scan.api_requests),
            )
        case SelectionDeferred(scan=scan):
            cell = replace(cell, budget_wait=None)
            return replace(cell, scan=scan, deferrals=cell.deferrals + 1, sits_out_pass=pass_number)
        case FallbackAdvanced(stage=stage):
            return replace(cell, selecting=True, stage=stage)
        case OutcomeApplied():
            return replace(cell, outcome=event)
        case _:
            assert_never(event)


def _with_pick(cell: Cell, changed: Pick) -> Cell:
    picks, number = cell.picks, changed.number
    return replace(cell, picks=(*picks[: number - 1], changed, *picks[number:]))
