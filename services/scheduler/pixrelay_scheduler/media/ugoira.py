"""Fetches an ugoira, which Pixiv serves as an archive of frames and a list of delays."""

import asyncio
import io
import threading
from functools import partial
from typing import BinaryIO

from pixrelay_scheduler.media import gif
from pixrelay_scheduler.media.disk import in_thread, temporary_file
from pixrelay_scheduler.media.downloads import Downloads
from pixrelay_scheduler.media.library import as_json
from pixrelay_scheduler.media.names import file_name
from pixrelay_scheduler.pixiv.errors import Corrupted, Forbidden, NotFound, TooLarge, Transient
from pixrelay_scheduler.pixiv.models import Ugoira
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed
from pixrelay_shared.events.values import Parcel

_LONGEST_CONVERSION_S = 240


async def convert(archive: BinaryIO, ugoira: Ugoira, into: BinaryIO) -> None:
    """Write the GIF in a thread, which stops at its next frame if this is cancelled."""
    stop = threading.Event()
    try:
        async with asyncio.timeout(_LONGEST_CONVERSION_S):
            await in_thread(gif.write_gif, archive, ugoira.frames, into, stop, stop=stop)
    except TimeoutError:
        raise ImageProcessingFailed(f"its conversion took over {_LONGEST_CONVERSION_S} s") from None


async def fetch(downloads: Downloads, ugoira: Ugoira) -> Parcel:
    name = partial(file_name, downloads.work.id, downloads.work.title)
    archive, remarks = await _open_archive(downloads, ugoira.zip_url)
    with temporary_file() as animation:
        await convert(archive, ugoira, animation)
        if downloads.context.downloads_only:
            frames = [{"file": frame.file, "delay": frame.delay_ms} for frame in ugoira.frames]
            timing = io.BytesIO(as_json({"frames": frames}))
            await downloads.keep(archive, name("_ugoira.zip"))
            await downloads.keep(timing, name("_ugoira_frames.json"))
        downloads.stands_for_the_work(animation)
        kept = await downloads.keep(animation, name("_ugoira.gif"))
    return Parcel(files=(kept,), remarks=remarks)


async def _open_archive(downloads: Downloads, listed: str) -> tuple[BinaryIO, tuple[str, ...]]:
    """Download the large archive, which Pixiv does not list, or else the listed one."""
    download = partial(downloads.hold, max_bytes=gif.MAX_UNPACKED_BYTES)
    large = listed.replace("_ugoira600x600", "_ugoira1920x1080")
    try:
        return await download(large), ()
    except (NotFound, Forbidden, Transient, Corrupted, TooLarge) as error:
        if large == listed:
            raise
        return await download(listed), (f"the frames are Pixiv's smaller copies: {error.problem}",)
