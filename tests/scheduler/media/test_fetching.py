"""Ugoira, generator marks and edited works, through whole slots."""

import asyncio
import io

import pytest
from PIL import Image, ImageSequence

from pixrelay.simulator import Fault
from pixrelay_shared.eventlog.log import append_last
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import AiMetadataFound
from pixrelay_shared.events.slot import FilesStored
from tests.scheduler.media.files import png
from tests.support.world import TAG, target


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
    too_long = world.pixiv.add_ugoira(tags=[TAG], delays=[600_001])
    damaged, good = world.pixiv.add_ugoira(tags=[TAG]), world.add()
    world.pixiv.inject(Fault.raw(b"PK", content_type="application/zip"), path=".zip")
    await world.start()

    await world.run()

    refused = dict.fromkeys([too_long.id, damaged.id], "unsupported_media")
    assert world.fates() == refused | {good.id: "picked"}
    assert downloads_of(world, too_long) == []


@pytest.mark.parametrize(
    "marked",
    [png(parameters="sky, Steps: 20"), png(Software="NovelAI")],
    ids=["png-chunk", "name"],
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


async def test_a_mark_counts_only_in_page_1_and_only_for_a_target_that_asks(world):
    marked = world.add(page_bytes=png(Software="NovelAI"))
    unmarked = world.add(pages=2, page_bytes=[png(), marked.page()])
    await world.start(target(aiMetadataCheck=True))
    await world.run()
    world.configure(target())

    await world.run()

    assert world.reviewed == [unmarked.id, marked.id]


async def test_a_finding_of_the_first_rule_is_checked_again_once(world):
    generated = world.add(page_bytes=png(Software="NovelAI"))
    drawn = world.add(page_bytes=png(Copyright="Do not use with NovelAI"))
    await world.start(target(aiMetadataCheck=True))
    for work in (generated, drawn):
        old = AiMetadataFound(work_id=work.id, marker="novelai")
        await append_last(world.log, subjects.generator(work.id), old, Cause("test"))

    await world.run()
    await world.run()

    assert (world.reviewed, world.fates()[generated.id]) == ([drawn.id], "filtered")
    assert downloads_of(world, generated) == [generated.page_path()]


def answering(change):
    return lambda page: Fault.raw(change(page), content_type="image/png")


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (lambda _: Fault.status(404), "answered 404"),
        (lambda _: Fault.status(403), "answered 403"),
        (answering(lambda page: page[: len(page) // 2]), "is cut short"),
        (answering(lambda page: page[:60] + bytes(40) + page[100:]), "is damaged"),
        (answering(lambda _: b'{"error": true}'), "is not a picture"),
    ],
)
async def test_a_page_with_no_whole_original_goes_as_its_full_copy(world, fault, why):
    work = world.add(pages=2)
    world.pixiv.inject(fault(work.page(1)), path=work.page_path(1), count=None)
    await world.start()

    await world.run()

    [sent], parcel = world.receiver.submissions, world.log.events(FilesStored)[0].parcel
    assert [part.content for part in sent.files] == [work.page(0), work.preview(1)]
    assert parcel.media_assets[1].source_url == f"https://i.pximg.net{work.preview_path(1)}"
    assert (len(sent.previews), details(world)) == (2, [])
    [remark] = parcel.remarks
    assert remark.startswith("page 2 is Pixiv's smaller copy")
    assert remark.endswith(why)


async def test_a_page_for_which_no_original_is_listed_goes_as_its_full_copy(world):
    work = world.add(raw_overrides={"meta_single_page": {}})
    await world.start()

    await world.run()

    assert downloads_of(world, work)[0] == work.preview_path()
    assert len(world.receiver.submissions[0].previews) == 1
    assert "lists no original" in world.log.events(FilesStored)[0].parcel.remarks[0]


async def test_a_picture_that_is_broken_once_is_fetched_again(world):
    work = world.add()
    world.pixiv.inject(answering(lambda page: page[:-20])(work.page()), path=work.page_path())
    await world.start()

    await world.run()

    assert world.receiver.submissions[0].files[0].content == work.page()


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
