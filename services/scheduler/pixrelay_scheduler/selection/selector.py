"""Gives each pass of a slot the function that scans its cells."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection.context import PassLearning, ScanContext, ScannedCell
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.selection.memory import ListStore, SlotMemory
from pixrelay_scheduler.selection.rules import allows_r18
from pixrelay_scheduler.selection.scan import Scan, ScanResult
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_scheduler.slots.state import Slot
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.config import Target
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.runtime import Runtime

Selector = Callable[[ScannedCell], Awaitable[ScanResult]]

_REMEMBERED_SLOTS = 4
_FRESH_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class _SlotReads:
    """What a slot has read, which its later passes do not read again."""

    pixiv: PixivSession
    began: datetime
    memories: dict[str, SlotMemory] = field(default_factory=dict)

    def stale_before(self, now: datetime) -> datetime | None:
        """Return the time before which a reply is too old to send a work by, if any may be."""
        return now - _FRESH_FOR if now - self.began > _FRESH_FOR else None


@dataclass(repr=False)
class PixivSelection:
    """The entry point of selection. It lives as long as the service."""

    runtime: Runtime
    account: PixivAccount
    history: SelectionHistory
    is_dry_run: bool = False
    thumbnails: Thumbnails | None = None
    lists: ListStore | None = None
    _reads: dict[str, _SlotReads] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._blocks = BlockStore(self.runtime.log)

    def for_pass(self, slot: Slot, cause: Cause) -> Selector:
        config, now = self.runtime.config, self.runtime.clock.now()
        reads, learning = self._reads_of(slot, now), PassLearning()
        pixiv = reads.pixiv

        async def select(cell: ScannedCell) -> ScanResult:
            target = target_of(cell.state.plan)
            context = ScanContext(
                slot=slot.opened,
                plan=cell.state.plan,
                target=target,
                config=config,
                now=now,
                pixiv=(pixiv.with_r18() if allows_r18(target) else pixiv).with_journal(),
                runtime=self.runtime,
                thumbnails=self.thumbnails,
                cause=cause,
                history=self.history,
                cell=cell,
                is_dry_run=self.is_dry_run,
                blocks=await self._blocks.load(),
                learning=learning,
                memory=self._memory(reads, target) if config.network.remember_listings else None,
                stale_before=reads.stale_before(now),
            )
            return await Scan(context).run()

        return select

    def _reads_of(self, slot: Slot, now: datetime) -> _SlotReads:
        reads = self._reads.pop(slot.id, None)
        if reads is None or not _are_worth_keeping(reads, slot, now):
            reads = _SlotReads(self.account.session(), now)
        reads.pixiv.forget_bad_replies()
        if len(self._reads) >= _REMEMBERED_SLOTS:
            # The oldest goes, but first one that has read nothing, as when the budget is used up.
            del self._reads[min(self._reads, key=lambda id: self._reads[id].pixiv.has_replies)]
        self._reads[slot.id] = reads
        return reads

    def _memory(self, reads: _SlotReads, target: Target) -> SlotMemory | None:
        if self.lists is None:
            return None
        scope = f"{target.type}{' r18' if allows_r18(target) else ''}"
        return reads.memories.setdefault(scope, SlotMemory(self.lists, scope, reads.began))


def _are_worth_keeping(reads: _SlotReads, slot: Slot, now: datetime) -> bool:
    """Stale replies are kept only where the daily budget may not pay for them a second time."""
    if not reads.stale_before(now):
        return True
    has_waited = any(cell.has_waited_for_budget for cell in slot.cells.values())
    return has_waited and reads.pixiv.has_replies
