"""Turns a work into the parcel that is sent for it, in two steps."""

from collections.abc import Awaitable, Callable

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import illustrations, novels
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_scheduler.selection.ports import Fetch

Prepare = Callable[[ScanJob, Work], Awaitable[Fetch]]


async def prepare(job: ScanJob, work: Work) -> Fetch:
    """Make the checks that need no download, before the work is locked.

    May raise `Unusable` or a `PixivError`.
    """
    if work.type == "novel":
        return await novels.prepare(job, work)
    return await illustrations.prepare(job, work)
