"""Makes thumbnails from files that were downloaded anyway. Nothing here can fail a slot."""

import io
from typing import BinaryIO

import structlog

from pixrelay_scheduler.media.disk import in_thread
from pixrelay_scheduler.media.pictures import open_within
from pixrelay_shared.events.values import WorkType

logger = structlog.get_logger()

SIDE = 400
_QUALITY = 75
_MOST_PIXELS = 12_000_000  # 48 MB once decoded. A preview has under 2 million.
_MOST_WAITING = 500  # about 12 MB


class Thumbnails:
    """Holds new thumbnails until a background loop stores them, so no slot waits for that."""

    def __init__(self) -> None:
        self.waiting: dict[tuple[WorkType, int], bytes] = {}

    async def add(self, work_type: WorkType, work_id: int, picture: BinaryIO) -> None:
        try:
            self.waiting[work_type, work_id] = await in_thread(thumbnail, picture)
        except Exception as error:  # decoders raise many kinds, and none may cost a delivery
            logger.info("no thumbnail made", cause=type(error).__name__)
        if len(self.waiting) > _MOST_WAITING:  # PostgreSQL has been away for long
            del self.waiting[next(iter(self.waiting))]


def thumbnail(file: BinaryIO) -> bytes:
    """Return an upright JPEG of at most `SIDE` pixels a side, on white and with no metadata."""
    from PIL import Image, ImageOps

    with open_within(file) as picture:
        picture.draft("RGB", (SIDE, SIDE))
        if picture.width * picture.height > _MOST_PIXELS:
            raise Image.DecompressionBombError
        small = ImageOps.exif_transpose(picture)
    if small.mode.startswith("I"):  # 16 bits, which a conversion would clip
        small = small.convert("F").point(lambda grey: grey / 257)
    small = small.convert("RGBA")
    small.thumbnail((SIDE, SIDE))
    page, jpeg = Image.new("RGB", small.size, "white"), io.BytesIO()
    page.paste(small, mask=small)
    page.save(jpeg, "JPEG", quality=_QUALITY, optimize=True)
    return jpeg.getvalue()
