"""Seeded pictures of the kinds that trouble a perceptual hash, and re-uploads of them."""

import io
from functools import cache
from random import Random
from string import ascii_lowercase

from PIL import Image, ImageDraw, ImageFont, ImageOps

PAGE = (480, 640)
SIZES = (PAGE, (640, 480), (560, 560))
CHANGES = ("resized", "JPEG", "WebP", "both")


def encoded(picture, image_format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, image_format, **{"compress_level": 1} | options)
    return file.getvalue()


def original(kind, seed):
    return KINDS[kind](Random(f"{kind}/{seed}"))


def reupload(picture, change, seed):
    """The file of a copy: scaled by 0.3 to 1.5, compressed at quality 40 to 95, or both."""
    random = Random(f"{change}/{seed}")
    if change in ("resized", "both"):
        scale = random.uniform(0.3, 1.5)
        filters = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
        size = (round(picture.width * scale), round(picture.height * scale))
        picture = picture.resize(size, random.choice(filters))
    if change == "resized":
        return encoded(picture)
    image_format = random.choice(("JPEG", "WebP")) if change == "both" else change
    return encoded(picture, image_format, quality=random.randint(40, 95), method=0)


def _painting(random):
    wash = Image.frombytes("RGB", (4, 4), random.randbytes(4 * 4 * 3))
    picture = wash.resize(random.choice(SIZES), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture, "RGBA")
    for _ in range(random.randint(20, 80)):
        paint = (*_colour(random), random.randint(40, 200))
        draw.line(_stroke(random, picture.size), paint, random.randint(4, 40))
    return picture


def _shapes(random):
    ramp = Image.linear_gradient("L").rotate(random.choice((0, 90))).resize(random.choice(SIZES))
    picture = ImageOps.colorize(ramp, _colour(random), _colour(random))
    draw = ImageDraw.Draw(picture)
    for _ in range(random.randint(2, 6)):
        x, y = random.randrange(picture.width - 60), random.randrange(picture.height - 60)
        box = (x, y, x + random.randint(40, 240), y + random.randint(40, 240))
        random.choice((draw.ellipse, draw.rectangle))(box, _colour(random))
    return picture


def _line_art(random):
    picture = Image.new("L", random.choice(SIZES), "white")
    draw = ImageDraw.Draw(picture)
    for _ in range(random.randint(3, 12)):
        draw.line(_stroke(random, picture.size), random.randint(0, 90), random.randint(1, 3))
    return picture


def _text(random):
    """Every page has the same margins and the same 26 full lines."""
    picture = Image.new("L", PAGE, "white")
    for y in range(60, 580, 20):
        x = 50
        while x < 410:
            for letter in random.choices(ascii_lowercase, k=random.randint(2, 9)):
                if x < 425:
                    picture.paste(0, (x, y), _glyph(letter))
                    x += _glyph(letter).width
            x += 5
    return picture


def _comic(random):
    """Every page has the same six frames."""
    picture = Image.new("L", PAGE, "white")
    for corner in ((x, y) for x in (20, 245) for y in (20, 223, 426)):
        panel = Image.new("L", (209, 188), "white")
        draw = ImageDraw.Draw(panel)
        for _ in range(random.randint(3, 8)):
            draw.line(_stroke(random, panel.size), 0, random.randint(1, 3))
        x, y = random.randrange(150), random.randrange(140)
        draw.ellipse((x, y, x + 60, y + 45), random.choice((255, 255, 180)), 0, 2)
        picture.paste(ImageOps.expand(panel, 3, 0), corner)
    return picture


@cache
def _glyph(letter):
    font = ImageFont.load_default(14)
    mask = Image.new("L", (round(font.getlength(letter)), 20))
    ImageDraw.Draw(mask).text((0, 0), letter, 255, font)
    return mask


def _colour(random):
    return tuple(random.randbytes(3))


def _stroke(random, size):
    """The points of a Bézier curve."""
    a, b, c = (complex(random.randrange(size[0]), random.randrange(size[1])) for _ in range(3))
    steps = (n / 16 for n in range(17))
    points = ((1 - t) ** 2 * a + 2 * t * (1 - t) * b + t**2 * c for t in steps)
    return [(point.real, point.imag) for point in points]


KINDS = {
    "paintings": _painting,
    "shapes": _shapes,
    "line art": _line_art,
    "text pages": _text,
    "comics": _comic,
}
