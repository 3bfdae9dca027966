"""Events imported from PixivFlow. No consumer reads them, so they send nothing."""

from datetime import date, datetime
from typing import ClassVar

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import SlotStatus
from pixrelay_shared.events.values import WorkSummary, WorkType


class ImportSource(Struct, frozen=True, kw_only=True):
    """A PixivFlow database. Two are the same if either their paths or their contents are."""

    path: str
    sha256: str


class _Import(Event, frozen=True, kw_only=True):
    """The state of all imports, so that only the subject's last event need be read."""

    source: ImportSource
    unfinished: tuple[ImportSource, ...]
    """While there is one, no work is picked."""


class ImportStarted(_Import, frozen=True, kw_only=True):
    """An import is about to read the database's rows."""

    stored_as: ClassVar[str] = "pixrelay.ImportStarted.v1"


class ImportEnded(_Import, frozen=True, kw_only=True):
    """The import is complete, or its database was refused before anything was appended."""

    stored_as: ClassVar[str] = "pixrelay.ImportEnded.v1"


ImportEvent = ImportStarted | ImportEnded


class WorkImported(Event, frozen=True, kw_only=True):
    """PixivFlow has had this work. A later event replaces an earlier one, and only adds to it."""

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
    """PixivFlow ran this occurrence, so it must not run again."""

    stored_as: ClassVar[str] = "pixrelay.SlotImported.v1"
    slot_id: str
    schedule_id: str
    occurrence_at: datetime | None
    status: SlotStatus


class ReserveImported(Event, frozen=True, kw_only=True):
    """PixivFlow held this usable work in a target's reserve."""

    stored_as: ClassVar[str] = "pixrelay.ReserveImported.v1"
    target_id: str
    topic: str
    """As scans record it: trimmed, NFKC and lower case."""
    work: WorkSummary
    first_seen: date
