"""Gives each pass of a slot a way to scan its cells on Pixiv."""

from collections import OrderedDict

from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import CellPort, ScanResult, SelectionHistory, Selector
from pixrelay_scheduler.selection.scan import Scan
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_scheduler.slots.state import Slot
from pixrelay_scheduler.system_errors import origins
from pixrelay_scheduler.system_errors.recording import CellErrors
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.runtime import Runtime

_REMEMBERED_SLOTS = 4


class PixivSelection:
    def __init__(
        self,
        runtime: Runtime,
        account: PixivAccount,
        history: SelectionHistory,
        *,
        is_dry_run: bool = False,
    ) -> None:
        self._hindsight = history
        self._is_dry_run = is_dry_run
        self._runtime = runtime
        self._account = account
        self._sessions: OrderedDict[str, PixivSession] = OrderedDict()

    def for_pass(self, slot: Slot, cause: Cause) -> Selector:
        runtime = self._runtime
        config, now, pixiv = runtime.config, runtime.clock.now(), self._session(slot.id)

        async def select(cell: CellPort) -> ScanResult:
            origin = origins.of_cell(slot.opened, cell.state.plan)
            context = ScanContext(
                slot=slot.opened,
                plan=cell.state.plan,
                target=target_of(cell.state.plan),
                stage=cell.state.stage,
                config=config,
                now=now,
                pixiv=pixiv,
                files=runtime.files,
                clock=runtime.clock,
                log=runtime.log,
                cause=cause,
                history=self._hindsight,
                cell=cell,
                errors=CellErrors(runtime.log, origin, cause),
                env=runtime.env,
                is_dry_run=self._is_dry_run,
            )
            return await Scan(context).run()

        return select

    def _session(self, slot_id: str) -> PixivSession:
        """A slot that returns for another pass finds the listings that it has already read."""
        session = self._sessions.pop(slot_id, None) or self._account.session()
        session.forget_bad_replies()
        self._sessions[slot_id] = session
        if len(self._sessions) > _REMEMBERED_SLOTS:
            self._sessions.popitem(last=False)
        return session
