"""Skips a re-upload: a work whose first page looks like that of one that a route has had."""

from functools import partial
from typing import BinaryIO

from pixrelay_scheduler.media.disk import in_thread
from pixrelay_scheduler.media.pictures import picture_hash
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Unusable
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import LookalikeFound


def is_wanted(job: ScanContext) -> bool:
    return job.config.near_duplicates.enabled and not job.downloads_only


async def refuse_if_known(job: ScanContext, work_id: int) -> None:
    """Judged anew from the kept hash, since the routes and the distance may differ by now."""
    known = await job.recall(subjects.lookalike(work_id), LookalikeFound)
    if known and (found := await _original(job, work_id, known.picture_hash)):
        raise _refusal(found, free=True)


async def refuse_if_alike(job: ScanContext, work_id: int, first_page: BinaryIO) -> str | None:
    """Returns the page's hash, or None if it has none."""
    hashed = await in_thread(partial(picture_hash, first_page))
    first_page.seek(0)
    if hashed and (found := await _original(job, work_id, hashed)):
        await job.note(subjects.lookalike(work_id), found)
        raise _refusal(found, free=False)
    return hashed


async def _original(job: ScanContext, work_id: int, hashed: str) -> LookalikeFound | None:
    for other, distance in await job.history.alike(hashed, job.config.near_duplicates.max_distance):
        # A claim is never released by a verdict, so a rejected work counts too.
        if other != work_id and await job.cell.has_had("illustration", other):
            return LookalikeFound(
                work_id=work_id, picture_hash=hashed, original_id=other, distance=distance
            )
    return None


def _refusal(found: LookalikeFound, *, free: bool) -> Unusable:
    why = f"it looks like {found.original_id}, which was sent before (distance {found.distance})"
    return Unusable("duplicate", why, "nearDuplicates", free=free)
