"""Decodes a picture in strips, within a fixed amount of memory.

Pillow decodes only whole pictures, and a scan of A4 at 600 dpi would take 140 MB. So a JPEG is
decoded at a fraction of its size, and a PNG is handed to Pillow's decoder some rows at a time.
"""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from PIL import Image, ImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile

from pixrelay_delivery.senders.pictures.limits import Size, Unfit

_MOST_PIXELS = 400_000_000  # it bounds the time
_LONGEST_SIDE = 200_000
_MOST_DECODED_BYTES = 64 * 2**20
_STRIP_PIXELS = 2**19
_PIXEL_BYTES = 4
_SAMPLED_420 = 2
_PNG_SIGNATURE_BYTES = 8
_READ_BYTES = 2**16


def opened(file: BinaryIO) -> ImageFile.ImageFile:
    """Read a picture's header. `Image.open` would refuse sizes that are harmless in strips."""
    for kind in (JpegImageFile, PngImageFile, GifImageFile, WebPImageFile):
        file.seek(0)
        with suppress(Exception):  # decoders raise many kinds
            return kind(file)
    raise Unfit("it is no JPEG, PNG, GIF or WebP picture")


def strips(picture: ImageFile.ImageFile, file: BinaryIO, wanted: Size) -> Iterator[Image.Image]:
    """Return the picture's strips from the top. Its `size` may shrink towards `wanted`."""
    pixels = picture.width * picture.height
    too_large = Unfit(f"its {picture.width}×{picture.height} pixels are too many to decode")
    if pixels > _MOST_PIXELS or max(picture.size) > _LONGEST_SIDE:
        raise too_large
    if _has_plain_rows(picture):
        return _png_strips(picture, file)
    # WebP's decoder holds four copies.
    needed = pixels * _PIXEL_BYTES * (4 if picture.format == "WEBP" else 1)
    if isinstance(picture, JpegImageFile):
        needed = _draft(picture, wanted)
    if needed > _MOST_DECODED_BYTES:
        raise too_large
    rows = _STRIP_PIXELS // picture.width
    return (
        picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        for top in range(0, picture.height, rows)
    )


def _draft(picture: JpegImageFile, wanted: Size) -> int:
    """Have a JPEG decoded at the fraction that fits in memory. Return the bytes that it needs."""
    (width, height), held = picture.size, 0
    if picture.info.get("progressive"):  # it holds two bytes for each sample, at full size
        samples = 1.5 if get_sampling(picture) == _SAMPLED_420 else len(picture.getbands())
        held = int(width * height * samples * 2)
    for divisor in (1, 2, 4, 8):
        needed = held + width * height * _PIXEL_BYTES // divisor**2
        if needed <= _MOST_DECODED_BYTES and width // (2 * divisor) < wanted[0]:
            break
    picture.draft(None, (max(width // divisor, 1), max(height // divisor, 1)))
    return needed


def _has_plain_rows(picture: ImageFile.ImageFile) -> bool:
    """Whether it is a PNG with a byte for each sample and its rows in order, as most are."""
    if picture.format != "PNG" or picture.info.get("interlace") or not picture.tile:
        return False
    return picture.tile[0][3] == picture.mode and picture.mode in ("L", "LA", "P", "RGB", "RGBA")


def _png_strips(picture: ImageFile.ImageFile, file: BinaryIO) -> Iterator[Image.Image]:
    (width, height), mode = picture.size, picture.mode
    row_bytes = 1 + width * len(picture.getbands())  # the first names the row's filter
    most = _STRIP_PIXELS // width
    above = bytes(row_bytes)
    for block in _inflated(_png_data(file), most * row_bytes, height * row_bytes):
        # A filter refers to the row above, so that row goes first, unfiltered.
        rows = len(block) // row_bytes
        packed = zlib.compress(above + block, 0)
        decoded = Image.frombytes(mode, (width, rows + 1), packed, "zip", mode)
        above = b"\0" + decoded.crop((0, rows, width, rows + 1)).tobytes()
        strip = decoded.crop((0, 1, width, rows + 1))
        if mode == "P" and picture.palette:
            strip.putpalette(picture.palette)
        strip.info = picture.info  # which colour is transparent
        yield strip


def _png_data(file: BinaryIO) -> Iterator[bytes]:
    file.seek(_PNG_SIGNATURE_BYTES)
    while True:
        left, kind = struct.unpack(">I4s", file.read(8))
        while kind == b"IDAT" and (piece := file.read(min(left, _READ_BYTES))):
            left -= len(piece)
            yield piece
        file.seek(left + 4, io.SEEK_CUR)  # and the checksum


def _inflated(pieces: Iterator[bytes], block_bytes: int, total_bytes: int) -> Iterator[bytearray]:
    inflater = zlib.decompressobj()
    for start in range(0, total_bytes, block_bytes):
        block, size = bytearray(), min(block_bytes, total_bytes - start)
        block += inflater.decompress(inflater.unconsumed_tail, size)
        while len(block) < size:
            block += inflater.decompress(next(pieces), size - len(block))
        yield block
