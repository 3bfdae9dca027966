"""A perceptual hash of a picture, and an index that finds the hashes near one.

Each of the 256 bits says whether one of the picture's lowest 16×16 frequencies is above their
median. docs/internals/performance.md has the measurements. It is written by hand because
imagehash needs NumPy and SciPy, and a library's update must not change stored hashes.
"""

import math
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from operator import mul
from statistics import median
from typing import TYPE_CHECKING, BinaryIO

import structlog

if TYPE_CHECKING:  # imported at first use: an idle scheduler does without its memory
    from PIL import Image

log = structlog.get_logger()

DEFAULT_DISTANCE = 24
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
MAX_PIXELS = 40_000_000  # A4 at 600 dpi has 35 million
MAX_SIDE = 65_535
_MAX_WEBP_PIXELS = MAX_PIXELS // 4  # its decoder holds four copies

# Hashes are stored forever: a change that moves their bits needs a new version.
_VERSION = "v1"
_HASH = re.compile(rf"{_VERSION}:([0-9a-f]{{64}})")
_HASH_BYTES = 32

_SIDE = 64
_FREQUENCIES = 16
_DRAFT_SIZE = (512, 512)
_STRIP_PIXELS = 2**20
# Below this median amplitude the bits are noise, or zeros that all plain pictures share.
_LEAST_DETAIL = 2.0

_COSINES = [
    [math.sqrt(2 / _SIDE) * math.cos(math.pi * k * (n + 0.5) / _SIDE) for n in range(_SIDE)]
    for k in range(_FREQUENCIES)
]


def measure(file: BinaryIO) -> tuple[int, int] | None:
    """Read the width and height from the header. None if the file is no picture."""
    from PIL import Image

    try:
        with Image.open(file, formats=_FORMATS) as picture:
            return picture.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


@contextmanager
def open_within(file: BinaryIO) -> Iterator["Image.Image"]:
    """Open a picture, unless decoding it would take too much memory."""
    from PIL import Image

    with Image.open(file, formats=_FORMATS) as picture:
        # Before any draft, since a progressive JPEG takes memory for its full size regardless.
        most = _MAX_WEBP_PIXELS if picture.format == "WEBP" else MAX_PIXELS
        if picture.width * picture.height > most or max(picture.size) > MAX_SIDE:
            raise Image.DecompressionBombError
        yield picture


def picture_hash(file: BinaryIO) -> str | None:
    """Hash a picture. None if it is unreadable, too large, or too plain to tell apart."""
    try:
        greys = _thumbnail(file)
    except Exception as error:  # decoders raise many kinds, and none may cost a delivery
        log.info("picture not hashed", cause=type(error).__name__)
        return None
    spectrum = _spectrum(greys)
    if median(map(abs, spectrum)) < _LEAST_DETAIL:
        return None
    middle = median(spectrum)
    bits = "".join("1" if amplitude > middle else "0" for amplitude in spectrum)
    return f"{_VERSION}:{int(bits, 2):064x}"


class PictureIndex:
    """Finds every hash within a distance. Hashes of another version are ignored."""

    def __init__(self) -> None:
        self._columns = [bytearray() for _ in range(_HASH_BYTES)]  # the nth byte of every hash
        self._work_ids = array("q")

    def add(self, hashed: str, work_id: int) -> None:
        if parsed := _parse(hashed):
            self._work_ids.append(work_id)
            for column, byte in zip(self._columns, parsed, strict=True):
                column.append(byte)

    def near(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        """List works and their distances, nearest first. None means `DEFAULT_DISTANCE`."""
        if not (wanted := _parse(hashed)):
            return []
        most = DEFAULT_DISTANCE if max_distance is None else max_distance
        found = [
            (self._work_ids[row], distance)
            for row in self._shortlist(wanted, most)
            if (distance := self._distance(wanted, row)) <= most
        ]
        return sorted(found, key=lambda each: each[1])

    def _shortlist(self, wanted: bytes, most: int) -> list[int]:
        """List the rows whose first bytes are near enough."""
        # Strangers differ in 4 bits a byte, so few pass. All 32 bytes could overflow a sum.
        leading = wanted[: min(most // 3 + 4, _HASH_BYTES - 1)]
        differences = (
            column.translate(bytes((byte ^ other).bit_count() for other in range(256)))
            for column, byte in zip(self._columns, leading, strict=False)
        )
        # Adding columns as long integers sums all rows at once, each in its own byte.
        sums = sum(map(int.from_bytes, differences)).to_bytes(len(self._work_ids))
        passed = sums.translate(bytes(total <= most for total in range(256)))
        return [match.start() for match in re.finditer(b"\x01", passed)]

    def _distance(self, wanted: bytes, row: int) -> int:
        other = bytes(column[row] for column in self._columns)
        return (int.from_bytes(wanted) ^ int.from_bytes(other)).bit_count()


def _parse(hashed: str) -> bytes | None:
    match = _HASH.fullmatch(hashed)
    return bytes.fromhex(match[1]) if match else None


def _thumbnail(file: BinaryIO) -> list[float]:
    """Return 64×64 greys of the upright picture, row by row."""
    from PIL import ExifTags, ImageOps

    with open_within(file) as picture:
        picture.draft("L", _DRAFT_SIZE)
        small = _shrunk(picture)
        orientation = ExifTags.Base.Orientation
        small.getexif()[orientation] = picture.getexif().get(orientation, 1)
    ImageOps.exif_transpose(small, in_place=True)
    return array("f", small.tobytes()).tolist()


def _shrunk(picture: "Image.Image") -> "Image.Image":
    """Shrink strip by strip, so that no conversion copies the whole picture."""
    from PIL import Image

    width, height = picture.size
    narrow = Image.new("F", (_SIDE, height))
    rows = _STRIP_PIXELS // width
    for top in range(0, height, rows):
        strip = _grey(picture.crop((0, top, width, min(top + rows, height))))
        narrow.paste(strip.resize((_SIDE, strip.height), Image.Resampling.LANCZOS), (0, top))
    return narrow.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def _grey(picture: "Image.Image") -> "Image.Image":
    """Convert to greys on white, as floats: whole numbers would round faint lines away."""
    from PIL import Image

    if picture.mode.startswith("I"):  # 16 bits, which a conversion to "L" would clip
        return picture.convert("F").point(lambda grey: grey / 257)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("L").convert("F")


def _spectrum(greys: list[float]) -> list[float]:
    """Compute the lowest frequencies of the two-dimensional DCT-II, row by row."""
    rows = [greys[start : start + _SIDE] for start in range(0, len(greys), _SIDE)]
    columns = [[sum(map(mul, row, wave)) for row in rows] for wave in _COSINES]
    return [sum(map(mul, column, wave)) for wave in _COSINES for column in columns]
