"""Scales a GIF down with all its frames, holding one at a time. It runs in `scaling.py`'s process.

Pillow's own writer would hold every frame until the end.
"""

import io
import math
from typing import BinaryIO

from PIL import GifImagePlugin, Image, ImageSequence

from pixrelay_delivery.senders.pictures.decoding import opened
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Size, Unfit, times

_MOST_FRAME_PIXELS = 2048 * 2048  # a frame is held several times over
_SMALLEST_SIDE = 16
# A smaller frame packs less well, and a try that misses costs as much as one that fits.
_MARGIN = 0.93
_TRAILER = b";"


def scaled_animation(file: BinaryIO, limits: PictureLimits) -> bytes:
    """Return a GIF within `max_bytes`, on white, with the frames and delays of the original."""
    size, length = opened(file).size, file.seek(0, io.SEEK_END)
    if size[0] * size[1] > _MOST_FRAME_PIXELS:
        raise Unfit(f"its frames of {size[0]}×{size[1]} pixels are too large to decode")
    while max(size) >= _SMALLEST_SIDE:
        size = times(size, min(1, _MARGIN * math.sqrt(limits.max_bytes / length)))
        try:
            gif = _encoded(opened(file), size)
        except Exception as error:  # decoders raise many kinds
            raise Unfit(f"it is damaged ({type(error).__name__})") from None
        if (length := len(gif)) <= limits.max_bytes:
            return gif
    raise Unfit(f"its frames do not fit in {limits.max_bytes} bytes at any size")


def _encoded(original: Image.Image, size: Size) -> bytes:
    blocks: list[bytes] = []
    for frame in ImageSequence.Iterator(original):
        if frame.width * frame.height > _MOST_FRAME_PIXELS:  # a later frame can widen the canvas
            raise ValueError
        scaled = frame.convert("RGBA").resize(size, Image.Resampling.LANCZOS)
        opaque = Image.alpha_composite(Image.new("RGBA", size, "white"), scaled).convert("RGB")
        # The usual method takes ten times as long, which a long animation cannot afford.
        small = opaque.quantize(method=Image.Quantize.FASTOCTREE)
        if not blocks:
            blocks += GifImagePlugin.getheader(small.copy(), info={"loop": 0})[0]
        delay_ms = frame.info.get("duration", 0)
        blocks += GifImagePlugin.getdata(small, duration=delay_ms, include_color_table=True)
    return b"".join([*blocks, _TRAILER])
