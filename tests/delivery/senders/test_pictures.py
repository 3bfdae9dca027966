import io
import struct
import subprocess
import sys
import tempfile
import zlib
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops

from pixrelay_delivery.senders.pictures import decoding, fitting
from pixrelay_delivery.senders.pictures.fitting import CannotScale, fitted_pages
from pixrelay_delivery.senders.pictures.limits import PictureLimits, Unfit
from pixrelay_delivery.senders.pictures.scaling import scaled
from pixrelay_shared.events.values import Parcel
from tests.support.clock import FakeClock
from tests.support.memory import MemoryFiles

TELEGRAM = PictureLimits(max_bytes=10_000_000, max_sides=10_000, max_ratio=20)
SMALL = PictureLimits(max_bytes=100_000, max_sides=301, max_ratio=20)
WHITE, RED = pytest.approx((255, 255, 255), abs=8), pytest.approx((255, 0, 0), abs=8)


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()


def noise(mode, size):
    length = size[0] * size[1] * Image.getmodebands(mode)
    return Image.frombytes(mode, size, Random(1).randbytes(length))


def fit(content, limits=SMALL):
    return Image.open(io.BytesIO(scaled(io.BytesIO(content), limits)))


def claiming(width, height, **options):
    """A PNG whose header states another size than it has."""
    content = saved(Image.new("RGB", (8, 8)))
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, len(options))
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


async def fitted(pages, previews=(), limits=SMALL):
    store = MemoryFiles(FakeClock())

    async def put(contents):
        return tuple([await store.put(io.BytesIO(c), name="p.png", slot_id="") for c in contents])

    parcel = Parcel(files=await put(pages), previews=await put(previews))
    async with fitted_pages(store, parcel, range(len(pages)), limits) as results:
        return [
            str(each)
            if isinstance(each, Unfit)
            else (each.name, each.size, b"".join([chunk async for chunk in each.read()]))
            for each in results
        ]


@settings(deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(1, 200_000), st.integers(1, 200_000))
def test_any_size_is_allowed_once_it_is_scaled_and_padded(width, height):
    assert TELEGRAM.allows(TELEGRAM.padded(TELEGRAM.scaled((width, height))))


def test_a_large_picture_keeps_its_shape():
    assert fit(saved(Image.new("RGB", (800, 400), "red"))).size == (200, 100)


def test_a_strip_is_padded_with_white_and_loses_nothing():
    picture = fit(saved(Image.new("RGB", (40, 1200), "red")), TELEGRAM)

    assert picture.size == (60, 1200)
    assert [picture.getpixel((x, 600)) for x in (2, 30, 57)] == [WHITE, RED, WHITE]


def test_a_picture_shrinks_until_its_bytes_fit():
    limits = PictureLimits(max_bytes=20_000)

    assert 10_000 < len(scaled(io.BytesIO(saved(noise("RGB", (400, 400)))), limits)) <= 20_000


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_a_pngs_strips_are_the_picture_that_pillow_decodes_whole(mode, monkeypatch):
    monkeypatch.setattr(decoding, "_STRIP_PIXELS", 2000)
    smooth = noise("RGBA", (40, 40)).resize((300, 200))  # so that its rows use every filter
    file = io.BytesIO(saved(smooth.convert(mode)))

    joined, top = Image.new("RGBA", smooth.size), 0
    for strip in decoding.strips(decoding.opened(file), file, smooth.size):
        assert strip.height <= 6
        joined.paste(strip.convert("RGBA"), (0, top))
        top += strip.height

    whole = Image.open(file).convert("RGBA")
    assert ImageChops.difference(joined, whole).getbbox(alpha_only=False) is None


@pytest.mark.parametrize(
    ("picture", "options", "colour"),
    [
        (Image.new("RGBA", (400, 400), (0, 0, 0, 0)), {}, WHITE),
        (Image.new("P", (400, 400)), {"transparency": 0}, WHITE),
        (Image.new("1", (400, 400), 1), {}, WHITE),
        (Image.new("I;16", (400, 400), 0x8080), {}, pytest.approx((128, 128, 128), abs=2)),
        (Image.new("CMYK", (400, 400), (0, 255, 255, 0)), {"format": "JPEG"}, RED),
        (Image.new("RGB", (400, 400), "red"), {"format": "JPEG", "progressive": True}, RED),
        (Image.new("RGB", (400, 400), "red"), {"format": "GIF"}, RED),
        (Image.new("RGB", (400, 400), "red"), {"format": "WEBP"}, RED),
    ],
)
def test_every_kind_of_picture_keeps_its_colour_on_white(picture, options, colour):
    result = fit(saved(picture, **options))

    assert (result.mode, result.size, result.getpixel((75, 75))) == ("RGB", (150, 150), colour)


def test_a_turned_photo_is_set_upright():
    exif = Image.Exif()
    exif[0x0112] = 6

    assert fit(saved(Image.new("RGB", (800, 400)), "JPEG", exif=exif)).size == (100, 200)


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "it is no JPEG"),
        (b"<html>", "it is no JPEG"),
        (saved(noise("RGB", (400, 400)))[:200_000], "it is damaged"),
        (saved(noise("RGB", (400, 400)), "JPEG")[:20_000], "it is damaged"),
        (claiming(9000, 9000), "it is damaged"),
        (claiming(30_000, 30_000), "30000×30000 pixels are too many"),
        (claiming(9000, 9000, interlaced=True), "9000×9000 pixels are too many"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_decoded_is_unfit(content, why):
    with pytest.raises(Unfit, match=why):
        fit(content)


async def test_only_the_pages_that_need_it_are_changed():
    small, large = saved(Image.new("RGBA", (90, 90))), saved(Image.new("RGB", (800, 400)))
    cmyk = saved(Image.new("CMYK", (90, 90)), "JPEG")

    kept, (name, size, jpeg), (*_, converted) = await fitted([small, large, cmyk])

    assert kept == ("p.png", len(small), small)
    assert (name, size, Image.open(io.BytesIO(jpeg)).size) == ("p.jpg", len(jpeg), (200, 100))
    assert Image.open(io.BytesIO(converted)).mode == "RGB"


async def test_pixivs_smaller_copy_stands_in_for_a_page_that_cannot_be_decoded():
    preview = saved(Image.new("RGB", (90, 90)), "JPEG")

    assert await fitted([claiming(30_000, 30_000)], [preview]) == [("p.jpg", len(preview), preview)]
    assert await fitted([b"text"]) == ["it is no JPEG, PNG, GIF or WebP picture"]


async def test_a_missing_temporary_directory_is_not_blamed_on_the_picture(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))

    with pytest.raises(CannotScale, match="No such file") as raised:
        await fitted([saved(Image.new("RGB", (800, 400)))])

    assert "TMPDIR" in raised.value.remedy


async def test_a_child_that_is_killed_is_not_blamed_on_the_picture(monkeypatch):
    monkeypatch.setattr(fitting, "_CHILD", ("-c", "import os; os.kill(os.getpid(), 9)"))

    with pytest.raises(CannotScale, match="status -9"):
        await fitted([saved(Image.new("RGB", (800, 400)))])


@pytest.mark.slow
def test_an_idle_process_does_not_load_pillow():
    code = f"import sys, {fitted_pages.__module__}; sys.exit('PIL' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
