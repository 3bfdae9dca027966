import io
import struct
import zlib

import imagehash
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw, ImageOps

from pixrelay_scheduler.media.pictures import DEFAULT_DISTANCE, PictureIndex, picture_hash
from tests.support.artwork import CHANGES, KINDS, PAGE, encoded, original, reupload

pytestmark = pytest.mark.slow

PAINTING = original("paintings", 0)
DRAWING = original("line art", 0)


def hashed(file):
    return picture_hash(io.BytesIO(file))


def bits(file):
    return int(hashed(file).removeprefix("v1:"), 16)


def distance(file, picture):
    return (bits(file) ^ bits(encoded(picture))).bit_count()


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_finds_its_original_and_no_other(kind):
    pictures = [original(kind, seed) for seed in range(6)]
    index = PictureIndex()
    for seed, picture in enumerate(pictures):
        index.add(hashed(encoded(picture)), seed)

    for seed, picture in enumerate(pictures):
        for change in CHANGES:
            copy = hashed(reupload(picture, change, seed))
            assert [found for found, _ in index.near(copy, None)] == [seed]
            assert len(index.near(copy, 2 * DEFAULT_DISTANCE)) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_the_hash_is_the_phash_of_imagehash_but_for_rounding(kind):
    picture = original(kind, 0).resize((1100, 1500))  # more than one strip

    oracle = int(str(imagehash.phash(picture, hash_size=16)), 16)

    assert (bits(encoded(picture)) ^ oracle).bit_count() <= 8


def test_the_bits_of_version_1_never_change():
    greys = bytes(pow(n, 3, 251) for n in range(100 * 80))

    assert hashed(encoded(Image.frombytes("L", (100, 80), greys))) == (
        "v1:a4fbf38e38ffaa5f2925aa00a82aaa02fd7faa02a82aaa02ab3afe47202aff47"
    )


@pytest.mark.parametrize(
    ("mode", "image_format"),
    [("P", "PNG"), ("P", "GIF"), ("CMYK", "JPEG"), ("L", "JPEG"), ("RGBA", "WebP")],
)
def test_the_colour_mode_does_not_matter(mode, image_format):
    assert distance(encoded(PAINTING.convert(mode), image_format), PAINTING) <= 12


def test_sixteen_bits_are_scaled_not_clipped():
    deep = PAINTING.convert("L").convert("I").point(lambda grey: grey * 257).convert("I;16")

    assert distance(encoded(deep), PAINTING) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_transparency_is_white(mode):
    ink = Image.new(mode, DRAWING.size, "black")
    ink.putalpha(ImageOps.invert(DRAWING))

    assert distance(encoded(ink), DRAWING) == 0


def test_a_transparent_palette_entry_is_white():
    ink = DRAWING.convert("P")
    ink.putpalette([grey for grey in (*range(255), 0) for _ in "RGB"])

    assert distance(encoded(ink, transparency=255), DRAWING) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_hashed_as_its_orientation_shows_it(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = encoded(PAINTING, "JPEG", exif=exif)

    assert distance(file, ImageOps.exif_transpose(Image.open(io.BytesIO(file)))) <= 2


@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_jpeg_matches_though_it_is_decoded_small(progressive):
    file = encoded(DRAWING.resize((2400, 3200)), "JPEG", progressive=progressive)

    assert distance(file, DRAWING) <= 8


def test_an_animation_is_hashed_by_its_first_frame():
    file = encoded(DRAWING, "GIF", save_all=True, append_images=[ImageOps.flip(DRAWING)])

    assert distance(file, DRAWING) == 0


def test_a_plain_picture_has_no_hash():
    speck = Image.new("L", PAGE, "white")
    ImageDraw.Draw(speck).point((100, 200), 0)
    plain = [speck, Image.new("RGB", PAGE, "teal"), Image.new("RGBA", PAGE), Image.new("L", (1, 1))]
    plain += [Image.linear_gradient("L"), Image.radial_gradient("L")]

    assert {hashed(encoded(each)) for each in plain} == {None}


def test_what_is_no_whole_picture_has_no_hash():
    cut_short = [encoded(PAINTING, each)[:3000] for each in ("PNG", "JPEG", "GIF", "WebP")]
    files = [b"", b"<html>", encoded(PAINTING, "BMP"), *cut_short]

    assert {hashed(file) for file in files} == {None}


@pytest.mark.parametrize("size", [(6400, 6400), (1, 70_000), (60_000, 60_000)])
def test_a_picture_past_the_limit_is_refused_by_its_header(size):
    class Watched(io.BytesIO):
        def read(self, size=-1):
            data = super().read(size)
            self.read_to = self.tell()
            return data

    png = encoded(PAINTING)
    header = b"IHDR" + struct.pack(">II", *size) + png[24:29]
    file = Watched(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])

    assert picture_hash(file) is None
    assert file.read_to < 100


def test_the_index_gives_the_nearest_first_up_to_the_distance():
    index = PictureIndex()
    for apart in (DEFAULT_DISTANCE + 1, DEFAULT_DISTANCE, 0):
        index.add(f"v1:{2**apart - 1:064x}", 100 + apart)
    wanted = f"v1:{0:064x}"

    assert index.near(wanted, 0) == [(100, 0)]
    assert index.near(wanted, None) == [(100, 0), (124, 24)]
    assert index.near(wanted, 64) == [(100, 0), (124, 24), (125, 25)]


@pytest.mark.parametrize("other", ["0" * 64, "v2:" + "0" * 64, "v1:0", ""])
def test_the_index_ignores_hashes_of_other_versions(other):
    index, current = PictureIndex(), "v1:" + "0" * 64
    index.add(other, 1)
    index.add(current, 2)

    assert (index.near(current, 64), index.near(other, 64)) == ([(2, 0)], [])


@settings(deadline=None)
@given(st.lists(st.integers(0, 2**256 - 1) | st.just(2**256 - 1)), st.integers(0, 64))
def test_the_index_agrees_with_counting_bits(differences, most):
    wanted, index = 3**160, PictureIndex()
    for work_id, difference in enumerate(differences):
        index.add(f"v1:{wanted ^ difference:064x}", work_id)

    distances = enumerate(each.bit_count() for each in differences)
    assert sorted(index.near(f"v1:{wanted:064x}", most)) == [
        (work_id, apart) for work_id, apart in distances if apart <= most
    ]
