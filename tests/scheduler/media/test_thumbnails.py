"""Thumbnails come from files that are downloaded anyway, and never cost a delivery."""

import io

import pytest
from PIL import ExifTags, Image

from pixrelay_scheduler.media import thumbnails
from pixrelay_scheduler.media.thumbnails import Thumbnails, thumbnail
from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import Database, DatabaseUnavailable
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.reports.works import WorkFilter, list_works, read_thumbnail
from tests.support.ports import free_port
from tests.support.world import TAG, target


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file


def opened(jpeg):
    return Image.open(io.BytesIO(jpeg), formats=["JPEG"])


async def test_each_kind_of_work_gets_one_at_no_further_request(world):
    world.add(id=1, pages=2, size=(1600, 800), page_sizes={1: (100, 300)})
    world.pixiv.add_ugoira(id=2, tags=[TAG], size=(200, 100))
    world.pixiv.add_novel(id=3, tags=[TAG], size=(500, 1000))
    world.pixiv.add_novel(id=4, tags=[TAG], cover=False)
    await world.start(target(limit=2), target(id="novels", type="novel", limit=2))
    await world.run()
    await world.thumbnails.write()
    await replay.rebuild(world.projector.database, world.log)

    query = world.projector.query
    page = await list_works(query, world.runtime.config, WorkFilter(), limit=None)

    sizes = {
        each.work_id: opened(await read_thumbnail(query, each.work_type, each.work_id)).size
        for each in page.works
        if each.has_thumbnail
    }
    assert (sizes, len(page.works)) == ({1: (400, 200), 2: (200, 100), 3: (200, 400)}, 4)
    assert (await replay.verify(world.projector.database, world.log)).difference is None
    files = [each.path for each in world.pixiv.requests if "/img" in each.path]
    assert len(files) == len(set(files)) > 0


async def test_they_can_be_turned_off(world):
    work = world.add()
    await world.start(storage={"thumbnails": False})

    await world.run()

    assert (world.reviewed, world.thumbnails.made.waiting) == ([work.id], {})


async def test_a_picture_that_gives_none_is_sent_all_the_same(world, monkeypatch):
    monkeypatch.setattr(thumbnails, "_MOST_PIXELS", 1)
    work = world.add()
    await world.start()

    await world.run()

    assert (world.reviewed, world.thumbnails.made.waiting) == ([work.id], {})


async def test_they_outlast_an_outage_and_the_oldest_give_way(world):
    world.configure(storage={"thumbnailsMaxSizeMB": 1})
    writer = world.thumbnails
    writer.made.waiting |= {("novel", id): bytes(400_000) for id in (3, 2, 1)}
    writer.projector = Projector(
        Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log
    )
    with pytest.raises(DatabaseUnavailable):
        await writer.write()
    writer.projector = world.projector

    await writer.write()

    kept = [id for id in (1, 2, 3) if await read_thumbnail(world.projector.query, "novel", id)]
    assert (kept, writer.made.waiting) == ([1, 2], {})


async def test_only_so_many_wait(monkeypatch):
    monkeypatch.setattr(thumbnails, "_MOST_WAITING", 2)
    made = Thumbnails()

    for id in range(3):
        await made.add("novel", id, saved(Image.new("L", (1, 1))))

    assert list(made.waiting) == [("novel", 1), ("novel", 2)]


@pytest.mark.parametrize(
    ("picture", "grey"),
    [(Image.new("RGBA", (9, 9), (0, 0, 0, 0)), 255), (Image.new("I;16", (9, 9), 128 * 257), 128)],
    ids=["transparent", "16 bits"],
)
def test_it_looks_like_the_picture(picture, grey):
    assert opened(thumbnail(saved(picture))).getpixel((4, 4)) == (grey,) * 3


def test_it_is_upright_and_has_no_metadata():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6

    small = opened(thumbnail(saved(Image.new("RGB", (800, 400)), "JPEG", exif=exif)))

    assert (small.size, dict(small.getexif())) == ((200, 400), {})
