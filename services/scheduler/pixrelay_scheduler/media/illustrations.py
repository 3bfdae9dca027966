"""Fetches an illustration: all of its pages or none, and their previews if each has one."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import BinaryIO

from msgspec import Struct

from pixrelay_scheduler.media.disk import in_thread
from pixrelay_scheduler.media.downloads import Downloads
from pixrelay_scheduler.media.names import PREVIEW, extension, file_name
from pixrelay_scheduler.media.pictures import measure
from pixrelay_scheduler.pixiv.errors import Corrupted, PixivError, Refused, TooLarge, Transient
from pixrelay_scheduler.pixiv.models import PageUrls
from pixrelay_scheduler.system_errors.skips import Skip, Unusable
from pixrelay_shared.config import telepost_limits
from pixrelay_shared.events.values import MediaAsset, Parcel, StoredFile

PageCheck = Callable[[BinaryIO], Awaitable[str | None]]
"""Raises `Unusable` to refuse the work. Returns the page's hash, if it made one."""

_MOST_PHOTO_RATIO = 20  # Telegram's limit


class _Page(Struct, frozen=True):
    """A stored page and the URL that it came from."""

    file: StoredFile
    url: str
    picture_hash: str | None
    remark: str


async def fetch(downloads: Downloads, check_first_page: PageCheck | None) -> Parcel:
    """Download the pages and previews. A first page that is checked goes before the others."""
    context, work, limits = downloads.context, downloads.work, downloads.context.upload_limits
    fetches = [partial(_fetch_page, downloads, n, urls) for n, urls in enumerate(work.pages, 1)]
    pages = [await fetches.pop(0)(check=check_first_page)] if check_first_page else []
    pages += await downloads.each(fetches)
    size = sum(page.file.size for page in pages)
    if limits and size > limits.max_total_bytes:
        why = f"its {size // 2**20} MiB exceed {limits.receiver}'s limit"
        raise Unusable(Skip("unsupported_media", why))
    previews = [] if context.downloads_only else await _fetch_previews(downloads, pages)
    size += sum(preview.size for preview in previews)
    prefix = f"{context.config.download.asset_namespace}:{work.id}:illust"
    return Parcel(
        files=tuple(page.file for page in pages),
        previews=() if limits and size > limits.max_total_bytes else tuple(previews),
        media_assets=tuple(
            MediaAsset(asset_id=f"{prefix}:page-{number}", source_url=page.url)
            for number, page in enumerate(pages, start=1)
        ),
        remarks=tuple(page.remark for page in pages if page.remark),
        picture_hash=pages[0].picture_hash,
    )


async def _fetch_page(
    downloads: Downloads, number: int, urls: PageUrls, check: PageCheck | None = None
) -> _Page:
    work, limits = downloads.work, downloads.context.upload_limits
    max_bytes = limits.max_file_bytes if limits else None

    async def keep(url: str, remark: str = "") -> _Page:
        name = file_name(work.id, work.title, f"_{number}{extension(url)}")
        async with downloads.open(url, max_bytes=max_bytes, is_picture=True) as file:
            hashed = await check(file) if check else None
            if number == 1:
                downloads.stands_for_the_work(file)
            return _Page(await downloads.keep(file, name), url, hashed, remark)

    problem = "Pixiv lists no original"
    if urls.original:
        try:
            return await keep(urls.original)
        except (Refused, Transient, Corrupted, TooLarge) as error:
            if not urls.master:
                raise
            problem = error.problem
    assert urls.master  # a decoded page has at least one size
    return await keep(urls.master, f"page {number} is Pixiv's smaller copy (1200 px): {problem}")


async def _fetch_previews(downloads: Downloads, pages: list[_Page]) -> list[StoredFile]:
    async def keep(page: _Page, url: str) -> StoredFile:
        most = telepost_limits.MAX_FILE_BYTES
        async with downloads.open(url, max_bytes=most, is_picture=True) as file:
            await in_thread(_check_preview, file)
            if page is pages[0]:  # far cheaper to decode than the page itself
                downloads.stands_for_the_work(file)
            return await downloads.keep(file, page.file.name + PREVIEW)

    urls = [each.large or each.medium for each in downloads.work.pages]
    if not all(urls) or urls == [page.url for page in pages]:
        return []
    try:
        return await downloads.each(
            [partial(keep, page, url) for page, url in zip(pages, urls, strict=True) if url]
        )
    except (PixivError, Unusable):
        return []  # reviewers then see the pages themselves


def _check_preview(file: BinaryIO) -> None:
    """Refuse a preview for which Telegram would refuse the album. TelePost checks only pages."""
    if (size := measure(file)) is None:
        raise Unusable(Skip("unsupported_media", "a preview is not a picture"))
    if max(size) > min(size) * _MOST_PHOTO_RATIO:
        raise Unusable(Skip("unsupported_media", "a preview is too narrow for a photo"))
