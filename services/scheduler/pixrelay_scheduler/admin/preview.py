"""Reports what each target of a schedule would pick, from a dry run."""

from msgspec import Struct

from pixrelay_scheduler.admin.dry_run import dry_run
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_scheduler.selection.history import SelectionHistory
from pixrelay_shared.config import Schedule
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.values import Failure, WorkSummary
from pixrelay_shared.runtime import Runtime


class TargetPreview(Struct, frozen=True, kw_only=True):
    """What one target would pick, and the scans that led to it."""

    target_id: str
    status: str
    works: list[WorkSummary]
    failure: Failure | None
    scans: list[CandidatesScanned]


class Preview(Struct, frozen=True, kw_only=True):
    """The result of a dry run."""

    dry_run: bool = True
    pixiv_requests: int
    targets: list[TargetPreview]


async def preview(
    runtime: Runtime, account: PixivAccount, history: SelectionHistory, schedule: Schedule
) -> Preview:
    slot, scans = await dry_run(runtime, account, history, schedule)
    targets = [
        TargetPreview(
            target_id=cell.id,
            status="would_pick" if cell.sent else cell.state,
            works=[pick.work for pick in cell.sent],
            failure=cell.outcome.failure if cell.outcome else None,
            scans=[scan for scan in scans if scan.target_id == cell.id],
        )
        for cell in slot.cells.values()
    ]
    return Preview(pixiv_requests=slot.pixiv_requests, targets=targets)
