"""Generated pictures. The same seed always gives the same mosaic, at any size."""

import io
import random
from functools import lru_cache

from PIL import Image

Size = tuple[int, int]


@lru_cache(maxsize=64)
def picture(seed: str, size: Size, extension: str) -> bytes:
    # Random tiles, so that two pictures differ to a perceptual hash as well as to a digest.
    tiles = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(8 * 8 * 3))
    file = io.BytesIO()
    image_format = Image.registered_extensions()[f".{extension}"]
    tiles.resize(size, Image.Resampling.NEAREST).save(file, image_format)
    return file.getvalue()


def padded(file: bytes, length: int, seed: str) -> bytes:
    """Pad a picture's file to `length`. Decoders ignore what follows its end."""
    return file + random.Random(seed).randbytes(max(length - len(file), 0))


def fit(size: Size, bounds: Size) -> Size:
    scale = min(bounds[0] / size[0], bounds[1] / size[1], 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
