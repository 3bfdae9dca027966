"""Turns an ugoira's archive into a GIF, with one frame in memory at a time.

The frames are joined by hand: Pillow's writer holds them all until the end, and merges equal ones.
"""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from threading import Event
from typing import TYPE_CHECKING, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from pixrelay_scheduler.media.disk import is_disk_error
from pixrelay_scheduler.pixiv.models import Frame
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed

if TYPE_CHECKING:
    from PIL import Image

MAX_UNPACKED_BYTES = 512 * 2**20

_MAX_FRAMES = 10_000
_MAX_DURATION_MS = 600_000  # less than the longest delay that a GIF can state
_TICK_MS = 10  # a GIF's unit of time
_SHORTEST_MS = 20  # browsers show a shorter frame for 100 ms
_MAX_FRAME_BYTES = 64 * 2**20
_MAX_FRAME_PIXELS = 4096 * 4096  # Pixiv scales frames to fit 1920x1080
_MAX_INDEX_BYTES = 4 * 2**20
_MAX_GIF_BYTES = 49 * 2**20
_BOUNDS = (640, 640)
_FRAME_NAME = re.compile(r"[\w-]+\.(jpg|jpeg|png)", re.ASCII)

_LOOP_FOR_EVER = b"!\xff\x0bNETSCAPE2.0\x03\x01\x00\x00\x00"
_TRAILER = b";"


def check_frames(frames: Sequence[Frame]) -> None:
    """Refuse what the metadata alone rules out."""
    if not 1 <= len(frames) <= _MAX_FRAMES:
        raise ImageProcessingFailed(f"it has {len(frames)} frames, not 1 to {_MAX_FRAMES}")
    for frame in frames:
        if not _FRAME_NAME.fullmatch(frame.file):
            raise ImageProcessingFailed(f"a frame has the invalid name {frame.file[:60]!r}")
    if sum(frame.delay_ms for frame in frames) > _MAX_DURATION_MS:
        raise ImageProcessingFailed(f"it lasts over {_MAX_DURATION_MS // 60_000} minutes")


def retimed(frames: Sequence[Frame]) -> list[Frame]:
    """Fit the delays to what a GIF can show, and keep the loop's length to the nearest 10 ms.

    Each frame's end is rounded, not its delay, so errors do not add up. A frame that is too short
    takes time from the next, and one whose time is all taken is left out.
    """
    shown: list[Frame] = []
    now = end = 0
    for frame, exact in zip(frames, accumulate(each.delay_ms for each in frames), strict=True):
        end = (exact + _TICK_MS // 2) // _TICK_MS * _TICK_MS
        if end > now:
            shown.append(Frame(frame.file, max(end - now, _SHORTEST_MS)))
            now += shown[-1].delay_ms
    if end < _SHORTEST_MS:
        return [Frame(frames[0].file, _SHORTEST_MS)]
    if now > end:  # by one tick, which the latest frame that can spare it gives back
        if all(frame.delay_ms == _SHORTEST_MS for frame in shown):
            now -= shown.pop().delay_ms
        last = max(n for n, each in enumerate(shown) if each.delay_ms + end - now >= _SHORTEST_MS)
        shown[last] = Frame(shown[last].file, shown[last].delay_ms + end - now)
    return shown


def write_gif(archive: BinaryIO, frames: Sequence[Frame], into: BinaryIO, stop: Event) -> None:
    """Write the whole animation, or raise. This blocks, and checks `stop` at each frame."""
    check_frames(frames)
    try:
        _check_index(archive)
        with ZipFile(archive) as zipped:
            for block in _blocks(zipped, retimed(frames)):
                into.write(block)
                if into.tell() > _MAX_GIF_BYTES:
                    raise ImageProcessingFailed(f"its GIF exceeds {_MAX_GIF_BYTES >> 20} MiB")
                if stop.is_set():
                    raise ImageProcessingFailed("its conversion was stopped")
    except Exception as error:  # zipfile and Pillow report damaged input with many types
        if isinstance(error, ImageProcessingFailed) or is_disk_error(error):
            raise
        raise ImageProcessingFailed(f"its frames are unreadable ({type(error).__name__})") from None


def _check_index(archive: BinaryIO) -> None:
    """Refuse a huge index by the archive's end record, before `ZipFile` loads all of it."""
    archive.seek(max(archive.seek(0, io.SEEK_END) - 2**17, 0))
    before, found, record = archive.read().rpartition(b"PK\x05\x06")
    is_zip64 = before[-20:].startswith(b"PK\x06\x07")  # which states the size elsewhere
    if found and (is_zip64 or int.from_bytes(record[8:12], "little") > _MAX_INDEX_BYTES):
        raise ImageProcessingFailed("its archive has too many entries")


def _blocks(zipped: ZipFile, frames: Sequence[Frame]) -> Iterator[bytes]:
    members = [_member(zipped, frame.file) for frame in frames]
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise ImageProcessingFailed(f"its frames exceed {MAX_UNPACKED_BYTES >> 20} MiB")
    size = None
    for member, frame in zip(members, frames, strict=True):
        picture = _picture(zipped, member)
        if size is None:
            size = picture.size
            yield b"GIF89a" + struct.pack("<HHBBB", *size, 0x70, 0, 0) + _LOOP_FOR_EVER
        yield _frame_block(picture.resize(size), frame.delay_ms)
    yield _TRAILER


def _member(zipped: ZipFile, name: str) -> ZipInfo:
    try:
        member = zipped.getinfo(name)
    except KeyError:
        raise ImageProcessingFailed(f"its archive lacks the frame {name[:60]}") from None
    if member.file_size > _MAX_FRAME_BYTES:
        raise ImageProcessingFailed(f"a frame exceeds {_MAX_FRAME_BYTES >> 20} MiB")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others unpack without a bound
        raise ImageProcessingFailed("its archive uses an unusual compression")
    return member


def _picture(zipped: ZipFile, member: ZipInfo) -> Image.Image:
    from PIL import Image  # an idle scheduler does without its memory

    with zipped.open(member) as file:
        content = file.read(member.file_size)  # a bare read() would unpack past a false size
    with Image.open(io.BytesIO(content), formats=("JPEG", "PNG")) as original:
        if original.width * original.height > _MAX_FRAME_PIXELS:
            raise ImageProcessingFailed(f"a frame has {original.width}x{original.height} pixels")
        original.draft("RGB", _BOUNDS)
        picture = original.convert("RGBA" if original.has_transparency_data else "RGB")
    picture.thumbnail(_BOUNDS, Image.Resampling.LANCZOS)
    opaque = Image.new("RGB", picture.size, "white")
    opaque.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    return opaque


def _frame_block(picture: Image.Image, delay_ms: int) -> bytes:
    """Encode one frame with its own palette, without a file's header and trailer."""
    file = io.BytesIO()
    picture.quantize().save(
        file, "GIF", duration=delay_ms, include_color_table=True, interlace=False
    )
    single = file.getvalue()
    global_palette = 3 * (2 << (single[10] & 0x07)) if single[10] & 0x80 else 0
    return single[13 + global_palette : -len(_TRAILER)]
