"""Fetches an illustration: all of its pages or none, and their previews if each has one."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import BinaryIO

from msgspec import Struct

from pixrelay_scheduler.media.disk import in_thread
from pixrelay_scheduler.media.downloads import Downloads
from pixrelay_scheduler.media.names import PREVIEW, extension, file_name
from pixrelay_scheduler.pixiv.errors import Corrupted, PixivError, TooLarge, Transient
from pixrelay_scheduler.pixiv.models import PageUrls, Work
from pixrelay_scheduler.selection import generators, lookalikes
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.ports import Fetch, Unusable
from pixrelay_shared.config import telepost_limits
from pixrelay_shared.events.values import MediaAsset, Parcel, StoredFile

_MOST_PHOTO_RATIO = 20  # Telegram's limit


class _Page(Struct, frozen=True):
    file: StoredFile
    url: str
    remark: str = ""


async def prepare(job: ScanContext, work: Work) -> Fetch:
    pages = max(work.page_count, len(work.pages))
    if pages > (job.target.max_page_count or pages):
        raise Unusable("filtered", f"it has {pages} pages", "maxPageCount")
    if pages > telepost_limits.MAX_FILES and job.goes_to_telepost:
        why = f"it has {pages} pages, and TelePost takes {telepost_limits.MAX_FILES}"
        raise Unusable("unsupported_media", why)
    if job.target.ai_metadata_check:
        await generators.refuse_if_known(job, work.id)
    if lookalikes.is_wanted(job):
        await lookalikes.refuse_if_known(job, work.id)
    return partial(_fetch, job, work)


async def _fetch(job: ScanContext, work: Work) -> Parcel:
    downloads = Downloads(job, work.id)
    max_bytes = telepost_limits.MAX_FILE_BYTES if job.goes_to_telepost else None
    fetches = [
        partial(_fetch_page, downloads, work, number, urls, max_bytes)
        for number, urls in enumerate(work.pages, start=1)
    ]
    pages, hashed = [], None

    async def inspect(first_page: BinaryIO) -> None:
        nonlocal hashed
        if job.target.ai_metadata_check:
            await generators.refuse_if_marked(job, work.id, first_page)
        if lookalikes.is_wanted(job):
            hashed = await lookalikes.refuse_if_alike(job, work.id, first_page)

    if job.target.ai_metadata_check or lookalikes.is_wanted(job):
        pages.append(await fetches.pop(0)(check=inspect))  # before the others are downloaded
    pages += await downloads.each(fetches)
    size = sum(page.file.size for page in pages)
    if job.goes_to_telepost and size > telepost_limits.MAX_REQUEST_BYTES:
        raise Unusable("unsupported_media", f"its {size // 2**20} MiB exceed TelePost's limit")
    previews = [] if job.downloads_only else await _fetch_previews(downloads, work, pages)
    size += sum(preview.size for preview in previews)
    if job.goes_to_telepost and size > telepost_limits.MAX_REQUEST_BYTES:
        previews = []
    prefix = f"{job.config.download.asset_namespace}:{work.id}:illust"
    return Parcel(
        files=tuple(page.file for page in pages),
        previews=tuple(previews),
        media_assets=tuple(
            MediaAsset(asset_id=f"{prefix}:page-{number}", source_url=page.url)
            for number, page in enumerate(pages, start=1)
        ),
        remarks=tuple(page.remark for page in pages if page.remark),
        picture_hash=hashed,
    )


async def _fetch_page(
    downloads: Downloads,
    work: Work,
    number: int,
    urls: PageUrls,
    max_bytes: int | None,
    check: Callable[[BinaryIO], Awaitable[None]] | None = None,
) -> _Page:
    async def keep(url: str) -> StoredFile:
        name = file_name(work.id, work.title, f"_{number}{extension(url)}")
        async with downloads.open(url, max_bytes=max_bytes) as file:
            if check:
                await check(file)
            return await downloads.keep(file, name)

    best, *copies = filter(None, (urls.original, urls.large, urls.medium))
    try:
        return _Page(await keep(best), best)
    except (Transient, Corrupted, TooLarge) as error:
        if not copies:
            raise
        remark = f"page {number} is Pixiv's smaller copy: {error.problem}"
        return _Page(await keep(copies[0]), copies[0], remark)


async def _fetch_previews(downloads: Downloads, work: Work, pages: list[_Page]) -> list[StoredFile]:
    async def keep(page: _Page, url: str) -> StoredFile:
        async with downloads.open(url, max_bytes=telepost_limits.MAX_FILE_BYTES) as file:
            await in_thread(partial(_check_preview, file))
            return await downloads.keep(file, page.file.name + PREVIEW)

    wanted = [
        partial(keep, page, url)
        for page, urls in zip(pages, work.pages, strict=True)
        if (url := urls.large or urls.medium) and url != page.url
    ]
    if len(wanted) < len(pages):
        return []
    try:
        return await downloads.each(wanted)
    except (PixivError, Unusable):
        return []  # reviewers then see the pages themselves


def _check_preview(file: BinaryIO) -> None:
    """TelePost measures pages but trusts previews, so a bad one has Telegram refuse the album."""
    from PIL import Image  # an idle scheduler does without its memory

    try:
        with Image.open(file, formats=("JPEG", "PNG", "WEBP", "GIF")) as picture:
            short, long = sorted(picture.size)
    except (OSError, ValueError, Image.DecompressionBombError):
        raise Unusable("unsupported_media", "a preview is not a picture") from None
    if long > short * _MOST_PHOTO_RATIO:
        raise Unusable("unsupported_media", "a preview is too narrow for a photo")
