"""Turns a work into the parcel that is sent for it."""

from collections.abc import Awaitable, Callable
from datetime import date

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import illustrations
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_scheduler.selection.ports import Unusable
from pixrelay_scheduler.slots.variables import slot_variables, work_variables
from pixrelay_shared.events.values import Parcel

Packer = Callable[[date | None], Awaitable[Parcel]]


async def prepare(job: ScanJob, work: Work) -> Packer:
    """Make the checks that need no download, before the work is locked. May raise `Unusable`."""
    if not work.visible:
        raise Unusable("access_denied", "Pixiv hides it from this account, or it was deleted")
    illustrations.check(job, work)

    async def pack(ranking_date: date | None) -> Parcel:
        parcel = await illustrations.fetch(job, work)
        variables = slot_variables(job.slot, job.target)
        variables |= work_variables(work, ranking_date=ranking_date)
        return replace(parcel, variables=variables)

    return pack
