import io
from random import Random

import pytest
from PIL import Image, ImageSequence

from pixrelay_delivery.senders.pictures.animation import scaled_animation
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit

COLOURS, DELAYS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)], [40, 1000, 70]


def animation(size=(120, 80)):
    """Each frame is noise, which packs badly, with a left half in a colour of its own."""
    frames = []
    for number, colour in enumerate(COLOURS):
        noise = Image.frombytes("L", size, Random(number).randbytes(size[0] * size[1]))
        frames.append(noise.convert("RGB"))
        frames[-1].paste(colour, (0, 0, size[0] // 2, size[1]))
    file = io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=DELAYS, loop=0)
    return file.getvalue()


def scaled(content, max_bytes):
    return scaled_animation(io.BytesIO(content), PictureLimits(max_bytes=max_bytes, animated=True))


def test_a_gif_gets_smaller_and_keeps_its_shape_frames_delays_and_loop():
    content = scaled(animation(), 8000)

    gif = Image.open(io.BytesIO(content))
    assert len(content) <= 8000 < len(animation()) / 2
    assert (gif.width / gif.height, gif.info["loop"]) == (pytest.approx(1.5, abs=0.05), 0)
    frames = [
        (frame.convert("RGB").getpixel((2, 2)), frame.info["duration"])
        for frame in ImageSequence.Iterator(gif)
    ]
    assert frames == [(pytest.approx(c, abs=8), ms) for c, ms in zip(COLOURS, DELAYS, strict=True)]


@pytest.mark.parametrize(
    ("content", "max_bytes", "why"),
    [
        (animation()[:9000], 8000, "damaged"),
        (animation(), 100, "do not fit in 100 bytes"),
        (animation()[:6] + b"\xff\xff\xff\xff" + animation()[10:], 8000, "65535×65535"),
    ],
    ids=["cut", "no room", "huge"],
)
def test_a_gif_that_cannot_be_scaled_says_why(content, max_bytes, why):
    with pytest.raises(Unfit, match=why):
        scaled(content, max_bytes)
