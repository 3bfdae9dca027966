"""Everything that one scan of one target works with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TypeVar

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.blocklists import Blocks, combined
from pixrelay_scheduler.selection.ports import CellPort, SelectionHistory, Skip
from pixrelay_scheduler.selection.rules import DateRange
from pixrelay_scheduler.system_errors.recording import CellErrors
from pixrelay_shared.config import Config, Target, resolve_range
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.files import FileStore
from pixrelay_shared.eventlog.log import EventLog, append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.slot import CellPlan, SlotOpened

E = TypeVar("E", bound=Event)

_USUAL_SCAN = 5
_WIDEST_SCAN = 100


@dataclass(frozen=True, kw_only=True)
class ScanContext:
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
    log: EventLog
    cause: Cause
    history: SelectionHistory
    cell: CellPort
    errors: CellErrors
    env: Mapping[str, str] = field(repr=False)

    @property
    def limit(self) -> int:
        return self.plan.limit

    @property
    def downloads_only(self) -> bool:
        return not self.plan.routes

    @property
    def goes_to_telepost(self) -> bool:
        return any(route.type == "httpMultipart" for route in self.plan.routes)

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

    async def recall(self, subject: str, kind: type[E]) -> E | None:
        """The latest finding on a subject."""
        record = await self.log.last(subject)
        return record.event if record and isinstance(record.event, kind) else None

    async def note(self, subject: str, finding: Event) -> None:
        await append_last(self.log, subject, finding, self.cause)
