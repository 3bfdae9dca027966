"""What is sent or saved for a novel."""

import json
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.media.novels import images
from tests.scheduler.media.novels.steps import (
    ILLUSTRATED,
    add,
    assets_of,
    files_fetched,
    novels,
    parcel_of,
)
from tests.scheduler.media.novels.texts import CHINESE
from tests.support.receiver import ok
from tests.support.world import TAG

HOST = "https://i.pximg.net"
IMAGES = "/novel-cover-original/"


async def send_elsewhere(world, **keys):
    """Run with a route that is not TelePost's, and so takes archives. Returns its request."""
    world.receiver.always(ok(201, review_id=1, status="pending"), "/inbox")
    route = world.receiver.route(url=f"{world.receiver.base_url}/inbox")
    await world.start(novels(), routes={"bot": route}, **keys)
    await world.run()
    return world.receiver.to("/inbox")[0]


def unzipped(content):
    with ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


async def test_the_text_file_has_its_header_and_keeps_the_markup(world):
    body = f"[chapter:[[rb:灯塔 > dēngtǎ]]]\n{CHINESE}[newpage][uploadedimage:11]"
    created = datetime(2026, 1, 4, 23, 30, tzinfo=UTC)
    tags = [(TAG, "scenery"), "海"]
    work = add(world, body, title="灯塔", author="林", author_id=7, tags=tags, created=created)
    await world.start(novels())

    await world.run()

    [file] = world.receiver.submissions[0].files
    assert file.filename == f"{work.id}_灯塔.txt"
    assert file.content.decode() == (
        f"Title: 灯塔\nAuthor: 林\nAuthor ID: 7\nTags: {TAG} (scenery), 海\nDownload Tag: {TAG}\n"
        f"Original URL: https://www.pixiv.net/novel/show.php?id={work.id}\n"
        "Created: 2026-01-04T23:30:00.000Z\nDetected Language: Chinese (Mandarin) (cmn)\n"
        f"\n---\n\n{body}"
    )
    assert parcel_of(world).variables["language"] == "Chinese (Mandarin) (cmn)"


@pytest.mark.parametrize(
    "title",
    ["../a/b\\c", "上\nAuthor: 下", '"}, novel: {</script>', "長" * 300, "", "\ud83d{{link}}"],
)
async def test_an_odd_title_stays_text(world, title):
    work = add(world, ILLUSTRATED, title=title)

    text, archive = (await send_elsewhere(world)).files

    assert text.filename.startswith(f"{work.id}_")
    assert (text.filename[-4:], archive.filename[-4:]) == (".txt", ".zip")
    assert len(text.content.decode().partition("\n\n---\n\n")[0].splitlines()) == 8
    assert [name.count("/") for name in unzipped(archive.content)] == [0, 0, 0, 1, 1]


async def test_a_novel_with_nothing_but_an_id_and_a_text_is_sent(world):
    missing = dict.fromkeys(("title", "user", "tags", "create_date", "image_urls", "series"), ...)
    work = add(world, raw_overrides=missing)
    await world.start(novels())

    await world.run()

    [submission] = world.receiver.submissions
    text = submission.files[0].content.decode()
    assert "Author: Unknown\nAuthor ID: Unknown\nTags: None\n" in text
    assert "Created: Unknown\n" in text
    assert assets_of(submission) == [(f"pixiv:{work.id}:novelcover", HOST + work.cover_path())]


async def test_assets_are_the_cover_and_then_each_image_once(world):
    art = world.add(pages=2)
    body = f"{CHINESE}[pixivimage:{art.id}-2][uploadedimage:11][uploadedimage:11][pixivimage:404]"
    work = add(world, body)
    await world.start(novels(), download={"assetNamespace": "mine"})

    await world.run()

    assert assets_of(world.receiver.submissions[0]) == [
        (f"mine:{work.id}:novelcover", HOST + work.cover_path()),
        (f"mine:{work.id}:pixivimage:{art.id}-2", HOST + art.preview_path(1)),
        (f"mine:{work.id}:uploadedimage:11", HOST + work.image_path("11")),
    ]
    assert parcel_of(world).remarks == ("Pixiv no longer has 1 of its images",)


def listed_cover(url):
    return {"raw_overrides": {"image_urls": {"large": url}}}


UNREADABLE = Fault.raw(b"no picture", content_type="image/jpeg")
KEEP_BOTH = {"unknown": "keep", "probeFailed": "keep"}


@pytest.mark.parametrize(
    ("details", "fault", "policy", "is_sent"),
    [
        ({"cover": False}, None, KEEP_BOTH, False),
        (listed_cover(f"{HOST}/novel-cover-master-default/1.jpg"), None, KEEP_BOTH, False),
        (listed_cover("https://example.com/1.jpg") | {"cover": False}, None, KEEP_BOTH, False),
        ({"size": (640, 900)}, None, KEEP_BOTH, False),
        ({"size": (640, 901)}, None, {}, True),
        ({}, UNREADABLE, {"probeFailed": "keep"}, False),
        ({}, UNREADABLE, {"unknown": "keep"}, True),
        ({}, Fault.status(503), {"unknown": "keep"}, False),
        ({}, Fault.status(404), {"probeFailed": "keep"}, True),
    ],
)
async def test_only_the_authors_own_cover_is_sent(world, details, fault, policy, is_sent):
    add(world, **details)
    if fault:
        world.pixiv.inject(fault, path="/novel-cover-master/", count=None)
    await world.start(novels(), download={"novelCover": policy})

    await world.run()

    assert len(assets_of(world.receiver.submissions[0])) == is_sent


async def test_the_zip_holds_the_text_the_markdown_the_facts_and_the_images(world):
    art = world.add(id=11, extension="jpg")
    work = add(world, f"{ILLUSTRATED}[pixivimage:11]", title="灯塔")

    text, archive = (await send_elsewhere(world)).files

    stem, entries = f"{work.id}_灯塔", unzipped(archive.content)
    markdown = text.content.decode().replace("[pixivimage:11]", "![](images/11.jpg)")
    for key in work.images:
        markdown = markdown.replace(f"[uploadedimage:{key}]", f"![](images/{key}.png)")
    assert json.loads(entries.pop(f"{stem}.txt.json"))["title"] == "灯塔"
    assert entries == {
        f"{stem}.txt": text.content,
        f"{stem}.md": markdown.encode(),
        "images/11.png": work.image("11"),
        "images/12.png": work.image("12"),
        "images/11.jpg": art.preview(),
    }


@pytest.mark.parametrize("fault", [Fault.status(404), Fault.status(500), Fault.cut()])
async def test_a_failed_image_is_said_to_be_missing(world, fault):
    work = add(world, ILLUSTRATED, title="灯塔", cover=False)
    world.pixiv.inject(fault, path=work.image_path("11"), count=None)

    request = await send_elsewhere(world)

    entries = unzipped(request.files[1].content)
    markdown = entries[f"{work.id}_灯塔.md"].decode()
    assert markdown.endswith(f"(missing picture)\n{CHINESE}![](images/12.png)")
    assert "images/11.png" not in entries
    assert [id for id, _ in assets_of(request)] == [f"pixiv:{work.id}:uploadedimage:12"]
    assert "[uploadedimage:11] is left out" in parcel_of(world).remarks[0]


async def test_an_outage_of_the_image_host_is_met_once(world):
    add(world, ILLUSTRATED)
    world.pixiv.inject(Fault.status(503), path=IMAGES, count=None)

    request = await send_elsewhere(world, download={"concurrency": 1})

    assert [file.filename[-4:] for file in request.files] == [".txt"]
    assert len(set(files_fetched(world, IMAGES))) == 1


async def test_images_are_bounded_in_number(world):
    add(world, CHINESE + "".join(f"[uploadedimage:{n}]" for n in range(103)), cover=False)
    await world.start(novels())

    await world.run()

    assert len(assets_of(world.receiver.submissions[0])) == 100
    assert parcel_of(world).remarks == ("only the first 100 of 103 images are kept",)


@pytest.mark.parametrize(("limit", "kept"), [("MOST_BYTES_EACH", 0), ("MOST_BYTES_IN_ALL", 1)])
async def test_images_are_bounded_in_size(world, monkeypatch, limit, kept):
    work = add(world, ILLUSTRATED, cover=False)
    monkeypatch.setattr(images, limit, len(work.image("11")) * kept + 10)

    request = await send_elsewhere(world, download={"concurrency": 1})

    assert len(assets_of(request)) == kept
    assert len(parcel_of(world).remarks) == 2 - kept


@pytest.mark.parametrize(
    ("path", "archives", "policy"),
    [
        ("/api/v1/submissions", "attach", "eager"),
        ("/inbox", "local-only", "eager"),
        ("/inbox", "attach", "on-demand"),
    ],
)
async def test_nothing_is_fetched_or_stored_for_a_zip_that_is_not_sent(
    world, path, archives, policy
):
    add(world, ILLUSTRATED)
    world.receiver.always(ok(201, review_id=1, status="pending"), "/inbox")
    route = world.receiver.route(url=world.receiver.base_url + path, archiveDelivery=archives)
    await world.start(novels(), routes={"bot": route}, download={"materializationPolicy": policy})

    await world.run()

    assert [file.name[-4:] for file in parcel_of(world).files] == [".txt"]
    assert len(parcel_of(world).media_assets) == 3
    assert files_fetched(world, IMAGES) == []


@pytest.mark.parametrize("policy", ["eager", "on-demand"])
async def test_a_download_only_target_saves_every_file(world, policy):
    work = add(world, ILLUSTRATED, title="灯塔")
    saving = novels(storageMode="persistent", delivery=None)
    await world.start(saving, download={"materializationPolicy": policy})

    await world.run()

    folder, stem = world.runtime.config.storage.novel_directory, f"{work.id}_灯塔"
    saved = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    eager = {f"{stem}.zip", "images/11.png", "images/12.png"} if policy == "eager" else set()
    link = "images/12.png" if eager else HOST + work.image_path("12")
    assert saved == {f"{stem}.txt", f"{stem}.md", *eager}
    assert (folder / f"{stem}.md").read_text("utf-8").endswith(f"![]({link})")
    assert files_fetched(world, "/novel-cover-master/") == []
