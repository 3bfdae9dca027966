"""Everything that one scan of one target works with."""

from dataclasses import dataclass
from datetime import datetime

from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection.rules import DateRange
from pixrelay_shared.clock import Clock
from pixrelay_shared.config import Config, Target, resolve_range
from pixrelay_shared.events.slot import CellPlan, SlotOpened
from pixrelay_shared.files import FileStore

_WIDEST_SCAN = 100


@dataclass(frozen=True, kw_only=True)
class ScanJob:
    slot: SlotOpened
    plan: CellPlan
    target: Target
    stage: int
    config: Config
    """As it was when the pass began."""
    now: datetime
    """When the pass began. `TODAY` stays one day even if the pass runs past midnight."""
    pixiv: PixivSession
    files: FileStore
    clock: Clock

    @property
    def limit(self) -> int:
        return self.plan.limit

    @property
    def scan_limit(self) -> int:
        base = self.target.candidate_scan_limit or self.config.download.candidate_scan_limit
        return self.widened(base)

    def widened(self, count: int) -> int:
        """`count` at this fallback stage."""
        return min(count * (self.stage + 1), _WIDEST_SCAN)

    @property
    def dates(self) -> DateRange:
        return resolve_range(self.target.start_date, self.target.end_date, self.now)
