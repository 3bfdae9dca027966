"""Ugoira, generator marks and edited works, through whole slots."""

import asyncio
import io

import pytest
from PIL import Image, ImageSequence
from PIL.PngImagePlugin import PngInfo

from pixrelay.simulator import Fault
from pixrelay_shared.events.findings import AiMetadataFound
from pixrelay_shared.events.slot import FilesStored
from tests.support.world import TAG, target


def png(**texts):
    file, info = io.BytesIO(), PngInfo()
    for keyword, text in texts.items():
        info.add_text(keyword, text)
    Image.new("RGB", (8, 8)).save(file, "PNG", pnginfo=info)
    return file.getvalue()


def downloads_of(world, work):
    return [each.path for each in world.pixiv.requests if f"/{work.id}_" in each.path]


def details(world):
    return [each for each in world.pixiv.api_requests if each.path.endswith("/detail")]


async def run_with(world, change, *, before):
    """Run a slot in which Pixiv changes just before it answers the first request for `before`."""
    gate = world.pixiv.hold(path=before)
    running = asyncio.create_task(world.run())
    await asyncio.to_thread(gate.wait)
    change()
    gate.release()
    return await running


async def test_an_ugoira_is_sent_as_one_gif_made_from_the_large_archive(world):
    work = world.pixiv.add_ugoira(title="風", tags=[TAG], delays=[30, 30, 500], size=(1280, 720))
    await world.start()

    await world.run()

    [file] = world.receiver.submissions[0].files
    gif = Image.open(io.BytesIO(file.content))
    assert (file.filename, gif.size) == (f"{work.id}_風_ugoira.gif", (640, 360))
    assert [frame.info["duration"] for frame in ImageSequence.Iterator(gif)] == [30, 30, 500]
    assert downloads_of(world, work) == [work.archive_path()]


async def test_without_the_large_archive_the_medium_one_serves_and_says_so(world):
    work = world.pixiv.add_ugoira(tags=[TAG])
    world.pixiv.inject(Fault.status(404), path="1920x1080", count=None)
    await world.start()

    await world.run()

    assert (world.reviewed, details(world)) == ([work.id], [])
    assert "smaller copies" in world.log.events(FilesStored)[0].parcel.remarks[0]


async def test_an_ugoira_that_cannot_be_converted_gives_way_to_the_next_work(world):
    too_fast = world.pixiv.add_ugoira(tags=[TAG], delays=[5])
    damaged, good = world.pixiv.add_ugoira(tags=[TAG]), world.add()
    world.pixiv.inject(Fault.raw(b"PK", content_type="application/zip"), path=".zip")
    await world.start()

    await world.run()

    refused = dict.fromkeys([too_fast.id, damaged.id], "unsupported_media")
    assert world.fates() == refused | {good.id: "picked"}
    assert downloads_of(world, too_fast) == []


@pytest.mark.parametrize(
    "marked",
    [png(parameters="sky, Steps: 20"), png(Software="NovelAI"), png() + b"Parameters=sky"],
    ids=["png-chunk", "name", "equals"],
)
async def test_a_generated_first_page_is_the_only_download_of_its_work_ever(world, marked):
    generated = world.add(pages=2, page_bytes=[marked, png()])
    drawn = [world.add(page_bytes=png(Software="Krita")) for _ in range(2)]
    await world.start(target(aiMetadataCheck=True))

    await world.run()
    await world.run()

    assert world.reviewed == [work.id for work in drawn]
    assert world.receiver.submissions[0].files[0].content == drawn[0].page()
    assert world.fates()[generated.id] == "filtered"
    assert downloads_of(world, generated) == [generated.page_path(0)]
    assert [found.work_id for found in world.log.events(AiMetadataFound)] == [generated.id]


async def test_a_mark_counts_only_early_in_page_1_and_only_for_a_target_that_asks(world):
    marked = world.add(page_bytes=png(Software="NovelAI"))
    late = png() + bytes(2 * 2**20) + b"NovelAI"
    unmarked = world.add(pages=2, page_bytes=[late, marked.page()])
    await world.start(target(aiMetadataCheck=True))
    await world.run()
    world.configure(target())

    await world.run()

    assert world.reviewed == [unmarked.id, marked.id]


async def test_a_work_edited_since_its_listing_is_downloaded_from_its_new_urls(world):
    work = world.add(pages=2)
    await world.start()

    def edit():
        work.revision, work.pages = 1, 3

    await run_with(world, edit, before="_p1.png")

    sent = [part.content for part in world.receiver.submissions[0].files]
    assert sent == [work.page(n) for n in range(3)]
    assert len(details(world)) == 1


@pytest.mark.parametrize(
    ("change", "fate"),
    [
        (lambda world, work: world.pixiv.remove(work.id), "deleted"),
        (lambda _, work: vars(work).update(visible=False), "access_denied"),
        (lambda _, work: vars(work).update(revision=1, pages=9), "filtered"),
    ],
)
async def test_the_detail_decides_what_a_404_means(world, change, fate):
    work = world.add()
    await world.start(target(maxPageCount=2))

    await run_with(world, lambda: change(world, work), before="/img-original/")

    assert (world.fates(), len(details(world))) == ({work.id: fate}, 1)


async def test_an_ugoira_edited_during_its_download_is_fetched_anew(world):
    work = world.pixiv.add_ugoira(tags=[TAG])
    await world.start()

    await run_with(world, lambda: vars(work).update(revision=1), before=".zip")
    assert world.reviewed == [work.id]
