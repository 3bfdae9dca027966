"""Novels: the text and its language are checked before the lock, and all else is made after it."""

from functools import partial

from pixrelay_scheduler.media.novels import parcel, screening
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Fetch


async def prepare(job: ScanContext, work: Work) -> Fetch:
    """Costs one request at most, and downloads nothing."""
    return partial(parcel.build, job, await screening.read(job, work))
