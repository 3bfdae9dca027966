import asyncio
import io
import struct
import threading
import tracemalloc
import zipfile
from random import Random

import pytest
from PIL import Image, ImageSequence

from pixrelay.simulator.pictures import picture
from pixrelay_scheduler.media.gif import check_frames, retimed, write_gif
from pixrelay_scheduler.media.ugoira import convert
from pixrelay_scheduler.pixiv.models import Frame, Ugoira
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed

SMALL = picture("small", (32, 24), "png")
ONE = [Frame("0.png", 100)]


def encoded(size, colour, mode="RGB", format="PNG"):
    file = io.BytesIO()
    Image.new(mode, size, colour).save(file, format)
    return file.getvalue()


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def claiming(size, content):
    """An archive whose index gives its one frame this size."""
    data = bytearray(zipped({"0.png": content}).getvalue())
    struct.pack_into("<I", data, data.rfind(b"PK\x01\x02") + 24, size)
    return io.BytesIO(data)


def gif_of(archive, frames):
    into = io.BytesIO()
    write_gif(archive, frames, into, threading.Event())
    return Image.open(into)


def test_each_frame_keeps_its_colours_and_its_delay_even_if_it_repeats():
    archive = zipped({"r.png": encoded((8, 8), "red"), "b.png": encoded((8, 8), "blue")})
    frames = [Frame("r.png", 20), Frame("r.png", 44), Frame("b.png", 45), Frame("r.png", 60_000)]

    gif = gif_of(archive, frames)

    assert gif.info["loop"] == 0
    shown = [
        (frame.convert("RGB").getpixel((4, 4)), frame.info["duration"])
        for frame in ImageSequence.Iterator(gif)
    ]
    red, blue = (255, 0, 0), (0, 0, 255)
    assert shown == [(red, 20), (red, 40), (blue, 50), (red, 60_000)]


@pytest.mark.parametrize(
    ("delays", "length", "count"),
    [
        ([12] * 30, 360, 18),
        ([33] * 30, 990, 30),
        ([17] * 60, 1020, 51),
        ([25] * 40, 1000, 40),
        ([1] * 100, 100, 5),
        ([10, 1000, 10], 1020, 3),
        ([10] * 5, 50, 2),
        ([0, 0], 20, 1),
        ([5], 20, 1),
        ([90_000, 40], 90_040, 2),
    ],
)
def test_no_frame_is_under_20_ms_and_the_loop_keeps_its_length(delays, length, count):
    gif = gif_of(zipped({"0.png": SMALL}), [Frame("0.png", delay) for delay in delays])

    shown = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]

    assert (sum(shown), len(shown)) == (length, count)
    assert min(shown) >= 20


def test_any_delays_keep_their_order_their_length_and_every_frame_that_can_be_seen():
    random = Random(0)
    for _ in range(2000):
        delays = [random.choice((0, 4, 10, 15, 20, 26, 45)) for _ in range(random.randint(1, 12))]

        shown = retimed([Frame(f"{n:02}", delay) for n, delay in enumerate(delays)])

        kept = [int(frame.file) for frame in shown]
        assert kept == sorted(set(kept))
        assert {n for n, delay in enumerate(delays) if delay >= 30} <= set(kept)
        assert all(frame.delay_ms >= 20 and frame.delay_ms % 10 == 0 for frame in shown)
        assert abs(sum(frame.delay_ms for frame in shown) - max(sum(delays), 20)) <= 5


@pytest.mark.parametrize(
    ("size", "fitted"), [((1920, 1080), (640, 360)), ((100, 50), (100, 50)), ((1, 2000), (1, 640))]
)
def test_it_fits_640_pixels_and_is_never_enlarged(size, fitted):
    archive = zipped({"0.jpg": picture("frame", size, "jpg")})

    assert gif_of(archive, [Frame("0.jpg", 100)]).size == fitted


@pytest.mark.parametrize(
    "white",
    [
        encoded((50, 50), (0, 0, 0, 0), "RGBA"),
        encoded((4, 4), 255, "L"),
        encoded((32, 24), (0, 0, 0, 0), "CMYK", "JPEG"),
    ],
    ids=["transparent", "grey", "cmyk"],
)
def test_a_frame_of_any_mode_or_size_covers_the_one_before(white):
    gif = gif_of(zipped({"0.png": SMALL, "1.png": white}), [*ONE, Frame("1.png", 100)])

    gif.seek(1)

    assert gif.convert("RGB").getcolors() == [(32 * 24, (255, 255, 255))]


@pytest.mark.parametrize(
    ("frames", "why"),
    [
        ([], "0 frames"),
        ([Frame("0.png", 10)] * 10_001, "10001 frames"),
        ([Frame("0.png", 60_000)] * 10 + [Frame("0.png", 10)], "10 minutes"),
        *[([Frame(name, 100)], "invalid name") for name in ("../0.png", "0.png\n", "0.svg")],
    ],
)
def test_metadata_beyond_a_limit_is_refused(frames, why):
    with pytest.raises(ImageProcessingFailed, match=why):
        check_frames(frames)


@pytest.mark.parametrize(
    ("archive", "frames", "why"),
    [
        (lambda: io.BytesIO(b"no archive"), ONE, "unreadable"),
        (lambda: zipped({"1.png": SMALL}), ONE, "lacks the frame 0.png"),
        (lambda: zipped({"0.png": SMALL[:60]}), ONE, "unreadable"),
        (lambda: zipped({"0.png": encoded((8, 8), 0, format="BMP")}), ONE, "unreadable"),
        (lambda: zipped({"0.png": SMALL}, zipfile.ZIP_BZIP2), ONE, "compression"),
        (lambda: zipped({"0.png": encoded((5000, 5000), 0, "1")}), ONE, "5000x5000 pixels"),
        (lambda: zipped({f"{n:01000}": b"" for n in range(4200)}), ONE, "too many entries"),
        (lambda: claiming(64 * 2**20 + 1, SMALL), ONE, "exceeds 64 MiB"),
        (lambda: claiming(60 * 2**20, SMALL), ONE * 9, "exceed 512 MiB"),
    ],
)
def test_a_damaged_or_explosive_archive_is_refused(archive, frames, why):
    with pytest.raises(ImageProcessingFailed, match=why) as refusal:
        gif_of(archive(), frames)

    assert refusal.value.skip.code == "unsupported_media"


def test_a_frame_that_understates_its_size_is_not_unpacked():
    archive = claiming(100, bytes(30 * 2**20))

    tracemalloc.start()
    try:
        with pytest.raises(ImageProcessingFailed):
            gif_of(archive, ONE)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 10 * 2**20


def test_a_gif_that_grows_too_large_fails_and_is_not_shortened(monkeypatch):
    monkeypatch.setattr("pixrelay_scheduler.media.gif._MAX_GIF_BYTES", 2000)

    with pytest.raises(ImageProcessingFailed, match="its GIF exceeds"):
        gif_of(zipped({"0.png": SMALL}), ONE * 100)


class Watched(io.BytesIO):
    def __init__(self):
        super().__init__()
        self.begun, self.writes = threading.Event(), 0

    def write(self, block):
        self.writes += 1
        self.begun.set()
        return super().write(block)


LONG = Ugoira("", (Frame("0.png", 20),) * 10_000)


async def test_cancelling_stops_the_thread():
    into = Watched()
    task = asyncio.create_task(convert(zipped({"0.png": SMALL}), LONG, into))
    await asyncio.to_thread(into.begun.wait, 30)

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert 0 < into.writes < len(LONG.frames)


async def test_a_conversion_that_takes_too_long_fails(monkeypatch):
    monkeypatch.setattr("pixrelay_scheduler.media.ugoira._LONGEST_CONVERSION_S", 0.01)

    with pytest.raises(ImageProcessingFailed, match="took over"):
        await convert(zipped({"0.png": SMALL}), LONG, io.BytesIO())
