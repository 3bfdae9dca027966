"""Fetches a novel."""

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_scheduler.selection.ports import Fetch, Unusable


async def prepare(job: ScanJob, work: Work) -> Fetch:
    raise Unusable("unsupported_media", "this version sends no novels")
