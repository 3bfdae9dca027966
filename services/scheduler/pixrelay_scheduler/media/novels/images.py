"""Fetches a novel's cover and the images in its text. A failed image never fails the novel."""

import asyncio
import re
from functools import partial
from typing import BinaryIO

from msgspec import Struct

from pixrelay_scheduler.media.downloads import Downloads
from pixrelay_scheduler.media.names import extension
from pixrelay_scheduler.media.novels import markup
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.media.pictures import measure
from pixrelay_scheduler.pixiv.errors import BadReply, PixivError
from pixrelay_scheduler.pixiv.models import NovelText, at_full_size
from pixrelay_scheduler.pixiv.transport import is_image_url, parse_url

MOST_IMAGES = 100
MOST_BYTES_EACH = 32 * 2**20  # the most that Pixiv lets anyone upload
MOST_BYTES_IN_ALL = 256 * 2**20

_LONGEST_URL = 2048  # TelePost cuts a longer one
_STOCK_COVER = re.compile(r"novel-cover-(master-)?default|/common/images/")
_GENERATED_COVER_SIZE = (640, 900)  # Pixiv sets the title on a stock design, under the novel's URL


class Image(Struct, frozen=True):
    """An image in a novel's text."""

    id: str
    """`uploadedimage:<key>` or `pixivimage:<key>`."""
    url: str
    path: str
    """`images/<file>`."""

    @property
    def marker(self) -> str:
        return f"[{self.id}]"


def embedded(content: NovelText) -> tuple[list[Image], list[str]]:
    """List each image of the text once, with remarks on those that are left out."""
    urls = {"uploadedimage": content.uploaded_images, "pixivimage": content.embedded_illusts}
    by_path: dict[str, Image] = {}
    lost = surplus = 0
    for kind, key in dict.fromkeys(markup.IMAGE.findall(content.text)):
        if not (url := _on_pixiv(urls[kind].get(key))):
            lost += 1
        elif len(by_path) == MOST_IMAGES:
            surplus += 1
        else:
            path, repeat = f"images/{key}{extension(url)}", 0
            while path in by_path:
                repeat += 1
                path = f"images/{key}_{repeat}{extension(url)}"
            by_path[path] = Image(f"{kind}:{key}", url, path)
    remarks = [f"Pixiv no longer has {lost} of its images"] if lost else []
    if surplus:
        remarks.append(f"only the first {MOST_IMAGES} of {MOST_IMAGES + surplus} images are kept")
    return list(by_path.values()), remarks


async def download(
    downloads: Downloads, images: list[Image]
) -> tuple[dict[Image, BinaryIO], list[str]]:
    """Download the images, with a remark on each that fails."""
    room, reason_to_stop = MOST_BYTES_IN_ALL, ""

    async def fetch(image: Image) -> BinaryIO | str:
        nonlocal room, reason_to_stop
        if reason_to_stop:
            return reason_to_stop
        try:
            file = await downloads.hold(image.url, max_bytes=MOST_BYTES_EACH, is_picture=True)
        except PixivError as error:
            if error.is_outage:
                reason_to_stop = error.problem
            return error.problem
        room -= file.seek(0, 2)
        if room < 0:
            reason_to_stop = f"the images exceed {MOST_BYTES_IN_ALL >> 20} MiB in all"
            return reason_to_stop
        file.seek(0)
        return file

    files, remarks = {}, []
    results = await downloads.each([partial(fetch, image) for image in images])
    for image, result in zip(images, results, strict=True):
        if isinstance(result, str):
            remarks.append(f"{image.marker} is left out: {result}")
        else:
            files[image] = result
    return files, remarks


async def cover(downloads: Downloads, novel: Novel) -> tuple[str | None, BinaryIO | None]:
    """Return the cover's URL at full size and its file, if it is the author's own picture."""
    policy = downloads.context.config.download.novel_cover
    listed = _on_pixiv(novel.work.cover_url) or _on_pixiv(novel.content.cover_url)
    if listed is None or _STOCK_COVER.search(listed):
        return None, None
    url = at_full_size(listed)
    try:
        file = await downloads.hold(url, max_bytes=MOST_BYTES_EACH)
    except PixivError:
        return url if policy.probe_failed == "keep" else None, None
    size = await asyncio.to_thread(measure, file)
    downloads.stands_for_the_work(file)
    if size is None:
        return url if policy.unknown == "keep" else None, None
    return (None, None) if size == _GENERATED_COVER_SIZE else (url, file)


def _on_pixiv(address: str | None) -> str | None:
    """Keep only a URL on Pixiv's image hosts, since receivers fetch it."""
    try:
        url = parse_url(address) if address else None
    except BadReply:
        return None
    return str(url) if url and is_image_url(url) and len(str(url)) <= _LONGEST_URL else None
