"""Turns a work into the parcel that is sent or kept for it, in two steps."""

from collections.abc import Awaitable, Callable
from functools import partial

from pixrelay_scheduler.media import illustrations, library, novels, ugoira
from pixrelay_scheduler.media.disk import using_temporary_files
from pixrelay_scheduler.pixiv.errors import NotFound
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Fetch, Unusable
from pixrelay_shared.events.values import Parcel

Prepare = Callable[[ScanContext, Work], Awaitable[Fetch]]


async def prepare(job: ScanContext, work: Work) -> Fetch:
    """Make the checks that need no download, before the work is locked.

    May raise `Unusable` or a `PixivError`.
    """
    with using_temporary_files():
        return partial(_fetch, job, work, await _prepare(job, work))


async def _prepare(job: ScanContext, work: Work) -> Fetch:
    kind = novels if work.type == "novel" else ugoira if work.is_ugoira else illustrations
    fetch: Fetch = await kind.prepare(job, work)
    return partial(library.shelve, job, work, fetch) if job.downloads_only else fetch


async def _fetch(job: ScanContext, work: Work, fetch: Fetch) -> Parcel:
    with using_temporary_files():
        try:
            return await fetch()
        except NotFound:
            if work.type == "novel" or (edited := await _if_edited(job, work)) is None:
                raise
        return await (await _prepare(job, edited))()


async def _if_edited(job: ScanContext, work: Work) -> Work | None:
    """An edit moves a work's files, so a 404 from the image host does not prove a deletion."""
    job.pixiv.forget(work.type, work.id)
    current = await job.pixiv.detail(work.type, work.id)
    if not current.visible:
        raise Unusable("access_denied", "Pixiv has hidden it since it was listed")
    return current if _originals(current) != _originals(work) else None


def _originals(work: Work) -> list[str | None]:
    return [page.original or page.large or page.medium for page in work.pages]
