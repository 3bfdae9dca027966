"""What a scan needs of its cell, and what it gives back."""

from collections.abc import Awaitable, Callable
from datetime import date, datetime
from typing import Protocol

from msgspec import Struct

from pixrelay_scheduler.slots.state import Cell
from pixrelay_scheduler.system_errors.skips import Skip as Skip
from pixrelay_shared.events.scan import CandidatesScanned, Fate
from pixrelay_shared.events.slot import ScanSummary
from pixrelay_shared.events.values import Failure, Parcel, WorkSummary, WorkType

DUPLICATE = Skip("duplicate", "it has been sent on this route before", free=True)


class ScanResult(Struct, frozen=True):
    summary: ScanSummary
    failure: Failure | None = None
    """Set when the scan was cut short, so that an outage never passes for an empty day."""


class Sighting(Struct, frozen=True, kw_only=True):
    """A banked work in one scan."""

    seq: int
    slot_id: str
    at: datetime
    listed: bool
    """False when the scan drew it from the reserve."""
    fate: Fate
    published: date
    work: WorkSummary


class PastPick(Struct, frozen=True):
    id: int
    type: WorkType
    author_id: int
    at: datetime


class SelectionHistory(Protocol):
    """Questions about earlier slots. An answer reflects them all, or the call raises."""

    async def sightings(
        self, *, topic: str, target_id: str, work_type: WorkType, since: date
    ) -> list[Sighting]: ...

    async def picks_since(self, moment: datetime) -> list[PastPick]: ...

    async def alike(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        """Stored works whose first page is near that hash, with their distances, nearest first."""


class CellPort(Protocol):
    """A cell holds one open pick at a time: `lock` it, then `store` or `drop` it."""

    @property
    def state(self) -> Cell: ...

    async def is_duplicate(self, work_id: int) -> bool:
        """Whether every route of the cell has had the work, or is about to."""

    async def has_had(self, work_type: WorkType, work_id: int) -> bool:
        """Whether any route of the cell has."""

    async def lock(self, work: WorkSummary, ranking_date: date | None) -> bool:
        """Lock the work, or resume the open pick. False if other cells won all its routes."""

    async def store(self, parcel: Parcel) -> None: ...

    async def drop(self, skip: Skip) -> None: ...

    async def record(self, scanned: CandidatesScanned) -> None: ...


Selector = Callable[[CellPort], Awaitable[ScanResult]]
