"""What one scan of one cell works with."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Protocol, TypeVar

import structlog

from pixrelay_scheduler.media.context import DownloadContext
from pixrelay_scheduler.selection.history import PastPick, SelectionHistory
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.selection.memory import SlotMemory
from pixrelay_scheduler.selection.rules import Criteria
from pixrelay_scheduler.slots.state import Cell
from pixrelay_scheduler.system_errors import origins
from pixrelay_scheduler.system_errors.recording import CellErrors
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.blocks.decider import Blocks
from pixrelay_shared.blocks.lists import as_blocklist, combined
from pixrelay_shared.config import resolve_range
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable, append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.values import Parcel, WorkSummary, WorkType

logger = structlog.get_logger()

E = TypeVar("E", bound=Event)

_USUAL_SCAN = 5
_WIDEST_SCAN = 100


class ScannedCell(Protocol):
    """The cell that a scan fills, one pick at a time: `lock` it, then `store` or `drop` it."""

    @property
    def state(self) -> Cell: ...

    async def is_duplicate(self, work_id: int) -> bool:
        """Whether every route of the cell has had the work, or is about to."""

    async def has_had(self, work_type: WorkType, work_id: int) -> bool:
        """Whether any route of the cell has."""

    async def was_reached_by(self, pick: PastPick) -> bool:
        """Whether that very pick went to a route of the cell. Another may have had its work."""

    async def lock(self, work: WorkSummary, ranking_date: date | None) -> bool:
        """Lock the work, or resume the open pick. False if other cells won all its routes."""

    async def store(self, parcel: Parcel) -> None: ...

    async def drop(self, skip: Skip) -> None: ...

    async def record(self, scanned: CandidatesScanned) -> None: ...


class PassLearning:
    """Asks for the reviewers' taste once in a pass, so that an outage delays only one target."""

    with_terms = True
    """Whether each chance comes with its reasons, which take longer than the chance itself."""
    _answer: Learner | str | None = None

    async def read(self, history: SelectionHistory) -> Learner | str:
        """Return the model, or else why it cannot be had. A preference stops no slot."""
        if self._answer is None:
            try:
                self._answer = await history.learner()
            except LogUnavailable:
                raise
            except PixrelayError as error:
                logger.warning(f"candidates keep their usual order: {error.problem}")
                self._answer = error.problem[:200]
        return self._answer

    def knows_too_much_of(self, work: WorkSummary) -> bool:
        """Tell a work that the model must not rank. Only a backtest has any."""
        return False


@dataclass(frozen=True, kw_only=True)
class ScanContext(DownloadContext):
    """A download's context, plus what it takes to choose the work."""

    now: datetime
    """When the pass began. `TODAY` stays one day even if the pass runs past midnight."""
    cause: Cause
    history: SelectionHistory
    cell: ScannedCell
    is_dry_run: bool
    blocks: Blocks
    learning: PassLearning = field(default_factory=PassLearning)
    memory: SlotMemory | None = None
    stale_before: datetime | None = None
    """Set if the session has replies from before then, which serve only to pass a work over."""

    @property
    def as_of(self) -> datetime:
        """The moment from which `TODAY` is counted, which for a late slot is its occurrence.

        A backfill is late, and so is a slot that has waited for the daily budget.
        A feed has no days of its own, and a past `endDate` would rule its newer works out for good.
        """
        is_late = self.slot.trigger == "backfill" or self.cell.state.has_waited_for_budget
        return self.slot.occurrence_at if is_late and not self.target.is_feed else self.now

    @property
    def limit(self) -> int:
        return self.plan.limit

    @property
    def wanted(self) -> int:
        """How many more works the cell needs."""
        return self.cell.state.wanted

    @property
    def configured_scan_limit(self) -> int | None:
        return self.target.candidate_scan_limit or self.config.download.candidate_scan_limit

    @property
    def scan_limit(self) -> int:
        factor = (self.cell.state.stage + 1) * self.plan.scan_factor
        return min((self.configured_scan_limit or _USUAL_SCAN) * factor, _WIDEST_SCAN)

    @cached_property
    def errors(self) -> CellErrors:
        return CellErrors(self.runtime.log, origins.of_cell(self.slot, self.plan), self.cause)

    @cached_property
    def criteria(self) -> Criteria:
        added = as_blocklist(self.blocks, self.plan.target_id)
        blocked = combined(self.config.blocklist, self.target.blocklist, added)
        # A feed applies `startDate` once. A moving one would drop the works that wait.
        start = None if self.target.is_feed else self.target.start_date
        dates = resolve_range(start, self.target.end_date, self.as_of)
        return Criteria(self.target, self.plan, blocked, dates)

    async def read_finding(self, subject: str, kind: type[E]) -> E | None:
        """Return the subject's latest finding. An unreadable one counts as none."""
        record = await self.runtime.log.last(subject)
        return record.event if record and isinstance(record.event, kind) else None

    async def save_finding(self, subject: str, finding: AnyEvent) -> None:
        await append_last(self.runtime.log, subject, finding, self.cause)
