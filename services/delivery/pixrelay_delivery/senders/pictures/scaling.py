"""Scales a picture down to a JPEG or a GIF, in a process of its own, for `fitting.py`.

Its arguments are the limits as JSON and the descriptor to write to. It reads the picture from its
standard input, which is a file, and prints nothing but the reason why a picture is unfit.
"""

import io
import sys
from typing import BinaryIO

import msgspec
from PIL import ExifTags, Image, ImageOps

from pixrelay_delivery.senders.pictures.animation import scaled_animation
from pixrelay_delivery.senders.pictures.decoding import opened, strips
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit, times

_QUALITY = 90
_NEXT_TRY = 0.75
_SMALLEST_SIDE = 16


def main() -> None:
    limits = msgspec.json.decode(sys.argv[1], type=PictureLimits)
    try:
        content = (scaled_animation if limits.animated else scaled)(sys.stdin.buffer, limits)
    except Unfit as why:
        sys.stdout.buffer.write(str(why).encode())
        return
    with io.BufferedWriter(io.FileIO(int(sys.argv[2]), "w")) as file:
        file.write(content)


def scaled(file: BinaryIO, limits: PictureLimits) -> bytes:
    """Return an upright JPEG within the limits, on white, with no metadata but its colours'."""
    try:
        picture = _shrunk(file, limits)
    except (Unfit, MemoryError):
        raise
    except Exception as error:  # decoders raise many kinds
        raise Unfit(f"it is damaged ({type(error).__name__})") from None
    ImageOps.exif_transpose(picture, in_place=True)
    while len(jpeg := _encoded(picture, limits)) > limits.max_bytes:
        if max(picture.size) < _SMALLEST_SIDE:
            raise Unfit(f"no picture fits in {limits.max_bytes} bytes")
        picture.thumbnail(times(picture.size, _NEXT_TRY), Image.Resampling.LANCZOS)
    return jpeg


def _shrunk(file: BinaryIO, limits: PictureLimits) -> Image.Image:
    """Shrink strip by strip, so that no conversion copies the whole picture."""
    original = opened(file)
    wanted = limits.scaled(original.size)
    pieces = strips(original, file, wanted)
    width, height = min(wanted, original.size)  # a JPEG's draft may be smaller still
    small, done = Image.new("RGB", (width, height)), 0
    for strip in pieces:
        top = done * height // original.height
        done += strip.height
        if rows := done * height // original.height - top:
            small.paste(_on_white(strip).resize((width, rows), Image.Resampling.LANCZOS), (0, top))
    if original.format == "JPEG":  # to find a PNG's, Pillow would decode all of it
        orientation = ExifTags.Base.Orientation
        small.getexif()[orientation] = original.getexif().get(orientation, 1)
    if original.mode in ("RGB", "RGBA", "P"):
        small.info["icc_profile"] = original.info.get("icc_profile")
    return small


def _on_white(strip: Image.Image) -> Image.Image:
    if strip.mode.startswith("I"):  # 16 bits, which a conversion would clip
        strip = strip.convert("F").point(lambda grey: grey / 257)
    if strip.has_transparency_data:
        strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
    return strip.convert("RGB")


def _encoded(picture: Image.Image, limits: PictureLimits) -> bytes:
    page, jpeg = picture, io.BytesIO()
    if (size := limits.padded(picture.size)) != picture.size:
        page = Image.new("RGB", size, "white")
        page.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    # Without subsampling, which would blur coloured lines.
    profile = picture.info.get("icc_profile")
    page.save(jpeg, "JPEG", quality=_QUALITY, subsampling=0, icc_profile=profile)
    return jpeg.getvalue()


if __name__ == "__main__":
    main()
