"""Paints the demo's pictures: hills under a sky. The same seed always gives the same one."""

import io
import math
from random import Random

from PIL import Image, ImageColor, ImageDraw, ImageOps

from pixrelay.simulator.pictures import Size

# The top of the sky, the horizon, the sun or moon, and the nearest hill.
_DAYS = (
    ("#5b9bd5", "#e3f1f7", "#fffbe6", "#25543f"),
    ("#f2a7a0", "#fde9c9", "#fff8ec", "#5a3d63"),
    ("#3f4f8f", "#fbb778", "#fff1c7", "#2a2140"),
    ("#8fc7c9", "#f6f1dc", "#f08a5d", "#1f4a55"),
    ("#c9d6e8", "#f7f3f0", "#e2574c", "#3b4a66"),
    ("#f4c978", "#fcf0d0", "#ffffff", "#7a3b22"),
)
_NIGHTS = (
    ("#0b1233", "#4a5fa8", "#f4f1de", "#070b1d"),
    ("#1b1035", "#a35d8c", "#ffe9d6", "#120a22"),
    ("#04222e", "#2f8f8a", "#e8fff6", "#03141b"),
)
_SMOOTHING = 2  # Pillow draws hard edges, so it paints larger and shrinks


def paint(seed: str, size: Size, extension: str, *, at_night: bool = False) -> bytes:
    random, (width, height) = Random(seed), (side * _SMOOTHING for side in size)
    top, horizon, light, ground = random.choice(_NIGHTS if at_night else _DAYS)
    fade = ImageOps.colorize(Image.linear_gradient("L"), top, horizon, whitepoint=170)
    picture = fade.resize((width, height), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(picture)

    def disc(x: float, y: float, radius: float) -> None:
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), light)

    for _ in range(90 if at_night else 0):
        disc(width * random.random(), height * random.random(), random.uniform(0.8, 2.6))
    x, y = width * random.uniform(0.25, 0.75), height * random.uniform(0.25, 0.48)
    disc(x, y, min(width, height) * random.uniform(0.05, 0.07 if at_night else 0.14))
    ridges = random.randint(3, 5)
    for ridge in range(ridges):
        nearness = (ridge + 1) / ridges
        outline = _ridge(random, width, height * (0.45 + 0.4 * nearness), height * 0.07)
        pen.polygon([*outline, (width, height), (0, height)], _mixed(horizon, ground, nearness))
    file = io.BytesIO()
    picture.reduce(_SMOOTHING).save(file, Image.registered_extensions()[f".{extension}"])
    return file.getvalue()


def _ridge(random: Random, width: int, level: float, rise: float) -> list[tuple[float, float]]:
    waves = [(random.uniform(3, 7) * 2.3**n, random.uniform(0, 7), rise / 2.6**n) for n in range(4)]
    return [
        (width * x, level + sum(size * math.sin(x * pace + shift) for pace, shift, size in waves))
        for x in (step / 200 for step in range(201))
    ]


def _mixed(far: str, near: str, nearness: float) -> tuple[int, ...]:
    pairs = zip(ImageColor.getrgb(far), ImageColor.getrgb(near), strict=True)
    return tuple(round(a + (b - a) * nearness) for a, b in pairs)
