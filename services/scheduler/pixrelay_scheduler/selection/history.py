"""What selection asks about earlier slots. The projection answers."""

from datetime import date, datetime
from typing import Protocol

from msgspec import Struct

from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.selection.observations import CountedScan
from pixrelay_shared.events.scan import Fate
from pixrelay_shared.events.values import WorkSummary, WorkType


class ReserveRecord(Struct, frozen=True, kw_only=True):
    """What one scan recorded about one work of the reserve."""

    slot_id: str
    at: datetime
    listed: bool
    """False when the scan drew it from the reserve."""
    fate: Fate
    published: date
    work: WorkSummary


class PastPick(Struct, frozen=True):
    """A work that an earlier slot picked."""

    id: int
    type: WorkType
    author_id: int
    at: datetime
    slot_id: str
    target_id: str


class SelectionHistory(Protocol):
    """Queries over earlier slots. An answer reflects them all, or the call raises."""

    async def reserve_records(
        self, *, topic: str, target_id: str, work_type: WorkType, since: date
    ) -> list[ReserveRecord]: ...

    async def picks_since(self, moment: datetime) -> list[PastPick]: ...

    async def published(self, routes: list[str], most: int) -> list[int]:
        """List the illustrations that reviewers published on these routes, the latest first."""

    async def learner(self) -> Learner:
        """Return the model of the reviewers' taste, which may lack the last second's verdicts."""

    async def scans_since(self, moment: datetime, target_ids: list[str]) -> list[CountedScan]: ...

    async def similar(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        """Find stored works with a similar first page, and their distances, nearest first."""
