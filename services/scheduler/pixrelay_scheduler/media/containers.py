"""Walks a picture file's structure, to tell whether it is whole and to find its metadata.

Pillow tells neither without decoding the picture, which takes memory in proportion to its pixels.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

_BUFFER_BYTES = 2**18
_MOST_BLOCKS = 2**18  # a PNG of 32 MiB has some 4,000

_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN, _JPEG_END = 0xDA, b"\xff\xd9"


class Block(NamedTuple):
    """Where the content of a chunk or a segment lies."""

    kind: bytes
    """A chunk's name, or a JPEG segment's marker."""
    start: int
    size: int


class NotWhole(Exception):
    """The file is no whole picture. The text completes "the file ..."."""


def blocks(file: BinaryIO) -> Iterator[Block]:
    """List the blocks of a PNG, JPEG or WebP, and raise `NotWhole` where any picture breaks.

    Bytes after a picture's end are allowed, since cameras and editors leave them.
    """
    file.seek(0)
    head = file.read(12)
    if head.startswith(_PNG):
        yield from _png(file)
    elif head.startswith(b"\xff\xd8\xff"):
        yield from _jpeg(file)
    elif head.startswith(b"RIFF") and head.endswith(b"WEBP"):
        yield from _webp(file, end=8 + int.from_bytes(head[4:8], "little"))
    elif head.startswith((b"GIF87a", b"GIF89a")):
        _gif(file)
    else:
        raise NotWhole("is not a picture")


def flaw(file: BinaryIO) -> str | None:
    """Say why the file is no whole picture, if it is none, and rewind it. This blocks."""
    try:
        for number, _ in enumerate(blocks(file)):
            if number == _MOST_BLOCKS:
                raise NotWhole("has more parts than any picture")
    except NotWhole as error:
        return f"the file {error}"
    finally:
        file.seek(0)
    return None


def _png(file: BinaryIO) -> Iterator[Block]:
    position, has_pixels = len(_PNG), False
    while True:
        file.seek(position)
        size, kind = struct.unpack(">I4s", _read(file, 8))
        if kind == b"IEND" and has_pixels:
            return
        checksum = zlib.crc32(kind)
        for done in range(0, size, _BUFFER_BYTES):
            checksum = zlib.crc32(_read(file, min(size - done, _BUFFER_BYTES)), checksum)
        # Viewers ignore a wrong checksum on an optional chunk, whose name begins in lower case.
        if _read(file, 4) != checksum.to_bytes(4) and not kind[:1].islower():
            raise NotWhole("is damaged")
        has_pixels |= kind == b"IDAT"
        yield Block(kind, position + 8, size)
        position += size + 12


def _jpeg(file: BinaryIO) -> Iterator[Block]:
    position, has_frame = 2, False
    while True:
        file.seek(position)
        prefix, marker, size = struct.unpack(">BBH", _read(file, 4))
        if prefix != 0xFF or marker in (0x00, 0xFF):  # padding, which viewers skip
            yield Block(b"", position, 0)
            position += 1
            continue
        if marker == _JPEG_SCAN:
            break
        has_frame |= marker in _JPEG_FRAMES
        yield Block(bytes([marker]), position + 4, max(size - 2, 0))
        position += size + 2
    if not has_frame:
        raise NotWhole("is damaged")
    # Compressed pixels never hold the end marker. A thumbnail does, but it lies before the scan.
    window = b""
    while _JPEG_END not in window:
        window = window[-1:] + _read(file, 1) + file.read(_BUFFER_BYTES)


def _webp(file: BinaryIO, *, end: int) -> Iterator[Block]:
    if file.seek(0, io.SEEK_END) < end:
        raise NotWhole("is cut short")
    position = 12
    while position + 8 <= end:
        file.seek(position)
        kind, size = struct.unpack("<4sI", _read(file, 8))
        yield Block(kind, position + 8, size)
        position += 8 + size + size % 2


def _gif(file: BinaryIO) -> None:
    def skip_palette(flags: int) -> None:
        _read(file, 3 * (2 << (flags & 0x07)) if flags & 0x80 else 0)

    file.seek(6)
    skip_palette(_read(file, 7)[4])
    has_frame = False
    while (introducer := file.read(1)) in (b"!", b","):
        if introducer == b",":
            skip_palette(_read(file, 9)[8])
            has_frame = True
        _read(file, 1)  # an extension's label, or a frame's code size
        while size := _read(file, 1)[0]:
            _read(file, size)
    if not has_frame:
        raise NotWhole("is cut short")


def _read(file: BinaryIO, size: int) -> bytes:
    content = file.read(size)
    if len(content) < size:
        raise NotWhole("is cut short")
    return content
