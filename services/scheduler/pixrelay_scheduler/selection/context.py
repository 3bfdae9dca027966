"""Everything that one scan of one target works with."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from pixrelay_scheduler.media.context import DownloadContext
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.blocklists import Blocks, combined
from pixrelay_scheduler.selection.ports import CellPort, SelectionHistory, Skip
from pixrelay_scheduler.selection.rules import DateRange
from pixrelay_scheduler.system_errors.recording import CellErrors
from pixrelay_shared.config import resolve_range
from pixrelay_shared.eventlog.log import EventLog, append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.base import Event

E = TypeVar("E", bound=Event)

_USUAL_SCAN = 5
_WIDEST_SCAN = 100


@dataclass(frozen=True, kw_only=True)
class ScanContext(DownloadContext):
    """Everything that one scan of one cell works with."""

    stage: int
    now: datetime
    """When the pass began. `TODAY` stays one day even if the pass runs past midnight."""
    log: EventLog
    cause: Cause
    history: SelectionHistory
    cell: CellPort
    errors: CellErrors
    is_dry_run: bool

    @property
    def limit(self) -> int:
        return self.plan.limit

    @property
    def configured_scan_limit(self) -> int | None:
        return self.target.candidate_scan_limit or self.config.download.candidate_scan_limit

    @property
    def scan_limit(self) -> int:
        """At this fallback stage."""
        factor = (self.stage + 1) * self.plan.scan_factor
        return min((self.configured_scan_limit or _USUAL_SCAN) * factor, _WIDEST_SCAN)

    @cached_property
    def dates(self) -> DateRange:
        return resolve_range(self.target.start_date, self.target.end_date, self.now)

    @cached_property
    def blocks(self) -> Blocks:
        return combined(self.config.blocklist, self.target.blocklist)

    def screen(self, work: Work) -> Skip | None:
        """The first rule that removes the work, of those that need only its listing."""
        blocked = rules.exclusion(work, self.plan) or self.blocks.refusal(work)
        return blocked or rules.screen(work, self.target, self.dates)

    async def read_finding(self, subject: str, kind: type[E]) -> E | None:
        """The latest finding on a subject."""
        record = await self.log.last(subject)
        return record.event if record and isinstance(record.event, kind) else None

    async def save_finding(self, subject: str, finding: Event) -> None:
        await append_last(self.log, subject, finding, self.cause)
