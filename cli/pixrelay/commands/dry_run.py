"""`pixrelay run --dry-run`: what each target would pick, and why."""

from msgspec import Struct

from pixrelay.commands.candidates import print_scans
from pixrelay.commands.output import console, plain, print_table
from pixrelay.hosting.backend import Backend
from pixrelay.hosting.host import hosting
from pixrelay_scheduler.admin.dry_run import dry_run
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_shared.config import Schedule
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.values import Failure, WorkSummary
from pixrelay_shared.text import count


class TargetPreview(Struct, frozen=True, kw_only=True):
    target_id: str
    status: str
    works: list[WorkSummary]
    failure: Failure | None
    scans: list[CandidatesScanned]


class Preview(Struct, frozen=True, kw_only=True):
    dry_run: bool = True
    pixiv_requests: int
    targets: list[TargetPreview]


async def preview(backend: Backend, schedule: Schedule) -> Preview:
    async with hosting(backend) as host, backend.settings.pixiv_account(backend.clock) as account:
        history = ProjectedHistory(backend.projector)
        slot, scans = await dry_run(host.runtime, account, history, schedule)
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


def print_preview(found: Preview) -> None:
    for target in found.targets:
        last_stage = max((scan.stage for scan in target.scans), default=0)
        print_scans(scan for scan in target.scans if scan.stage == last_stage)
    cost = count(found.pixiv_requests, "Pixiv request")
    console().print(plain(f"\nDry run: {cost}. Nothing was claimed, stored or sent.\n"))
    rows = [
        (
            target.target_id,
            "\n".join(f"{work.id} {work.title}" for work in target.works) or "nothing",
            target.failure and f"{target.failure.reason}: {target.failure.detail}",
        )
        for target in found.targets
    ]
    print_table(("Target", "Would pick", "Reason"), rows, empty="")
