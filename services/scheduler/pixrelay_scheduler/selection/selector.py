"""Gives each pass of a slot the function that scans its cells."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pixrelay_scheduler.media.thumbnails import Thumbnails
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection.context import PassLearning, ScanContext, ScannedCell
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_scheduler.selection.rules import allows_r18
from pixrelay_scheduler.selection.scan import Scan, ScanResult
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_scheduler.slots.state import Slot
from pixrelay_shared.blocks.store import BlockStore
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.runtime import Runtime

Selector = Callable[[ScannedCell], Awaitable[ScanResult]]

_REMEMBERED_SLOTS = 4


@dataclass(repr=False)
class PixivSelection:
    """The entry point of selection. It lives as long as the service."""

    runtime: Runtime
    account: PixivAccount
    history: SelectionHistory
    is_dry_run: bool = False
    thumbnails: Thumbnails | None = None
    _sessions: dict[str, PixivSession] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._blocks = BlockStore(self.runtime.log)

    def for_pass(self, slot: Slot, cause: Cause) -> Selector:
        config, now, pixiv = self.runtime.config, self.runtime.clock.now(), self._session(slot.id)
        learning = PassLearning()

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
            )
            return await Scan(context).run()

        return select

    def _session(self, slot_id: str) -> PixivSession:
        """Reuse the slot's session, so that a later pass reads no listing again."""
        session = self._sessions.pop(slot_id, None) or self.account.session()
        session.forget_bad_replies()
        self._sessions[slot_id] = session
        if len(self._sessions) > _REMEMBERED_SLOTS:
            del self._sessions[next(iter(self._sessions))]
        return session
