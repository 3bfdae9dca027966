"""Events of `history.…`: what PixivFlow did. No consumer reads them, so they send nothing."""

from datetime import date, datetime
from typing import ClassVar

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import SlotStatus
from pixrelay_shared.events.values import WorkSummary, WorkType


class WorkImported(Event, frozen=True, kw_only=True):
    """On `history.work.<type>.<id>`. A later event replaces an earlier one, and only adds to it."""

    stored_as: ClassVar[str] = "pixrelay.WorkImported.v1"
    work_type: WorkType
    work_id: int
    routes: tuple[str, ...] = ()
    """Where it was sent, or may have been. The empty name is the download directory."""
    everywhere: bool = False
    """Any route may have had it: no delivery names it, or one names a route that is unknown."""

    def blocks(self, route: str) -> bool:
        return self.everywhere or route in self.routes


class SlotImported(Event, frozen=True, kw_only=True):
    """On `history.slot.<slot>`. The occurrence has ended, and must not run again."""

    stored_as: ClassVar[str] = "pixrelay.SlotImported.v1"
    slot_id: str
    schedule_id: str
    occurrence_at: datetime | None
    status: SlotStatus


class ReserveImported(Event, frozen=True, kw_only=True):
    """On `history.reserve.<target>.<topic>.<type>.<id>`: one usable work of the reserve."""

    stored_as: ClassVar[str] = "pixrelay.ReserveImported.v1"
    target_id: str
    topic: str
    """As scans record it: trimmed, NFKC and lower case."""
    work: WorkSummary
    first_seen: date
