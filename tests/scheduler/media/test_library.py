"""Download-only targets, through whole slots."""

import json
import os
import resource
import tempfile
import time
from contextlib import contextmanager

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.handlers.claimed_cell import ClaimedCell
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.slot import FilesStored
from tests.support.world import TAG, target


def keeper(**keys):
    return target(storageMode="persistent", delivery=None, **keys)


def tree(world, directory="downloads"):
    root = world.directory / directory
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def write(world, path, content):
    file = world.directory / "downloads" / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def add_novel(world, **details):
    text = "山の朝。[uploadedimage:7]"
    return world.pixiv.add_novel(**{"title": "山", "tags": [TAG], "text": text} | details)


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


async def test_pages_and_metadata_are_kept_without_previews_and_never_swept(world):
    work = world.add(title="../空", author="../A", pages=2)
    limits = {"cacheRetentionDays": 1, "cacheMaxSizeMB": 0.0001}
    await world.start(keeper(), storage={"illustrationOrganization": "byAuthorAndTag"} | limits)

    outcome = await world.run()
    world.clock.advance(30 * 86_400)
    await world.scheduler.sweeper.sweep()

    stem = f"illustrations/A/{TAG}/{work.id}_.._空"
    assert tree(world) == {f"{stem}_1.png": work.page(0), f"{stem}_2.png": work.page(1)}
    assert world.log.events(FilesStored)[0].parcel.keys == [f"{stem}_1.png", f"{stem}_2.png"]
    assert (outcome.status, world.files.contents) == ("success", {})
    assert not any("img-master" in request.path for request in world.pixiv.requests)
    facts = json.loads(tree(world, "data/metadata")[f"{work.id}_illustration_p2.json"])
    assert (facts["title"], facts["page_number"], facts["download_tag"]) == ("../空", 2, TAG)


async def test_an_ugoira_is_kept_as_archive_timing_and_gif_under_the_longest_names(world):
    work = world.pixiv.add_ugoira(title="a" * 300, tags=[TAG], delays=[30, 70])
    await world.start(keeper())

    await world.run()

    by_ending = {name.rpartition("a_u")[2]: content for name, content in tree(world).items()}
    assert {len(name.removeprefix("illustrations/")) for name in tree(world)} == {230}
    assert by_ending["goira.zip"] == work.archive()
    assert by_ending["goira.gif"].startswith(b"GIF89a")
    assert [f["delay"] for f in json.loads(by_ending["goira_frames.json"])["frames"]] == [30, 70]
    assert list(tree(world, "data/metadata")) == [f"{work.id}_illustration.json"]


async def test_two_novels_with_one_image_name_each_link_to_their_own(world):
    novels = [add_novel(world), add_novel(world)]
    await world.start(keeper(type="novel", limit=2))

    await world.run()

    files = tree(world, "downloads/novels")
    assert len(files) == 8
    for novel in novels:
        link = files[f"{novel.id}_山.md"].decode().partition("![](")[2].removesuffix(")")
        assert files[link] == novel.image("7")
        assert f"{novel.id}_novel.json" in tree(world, "data/metadata")


async def test_another_file_of_the_same_name_is_left_alone(world):
    work = world.add(title="t")
    stem = f"illustrations/{work.id}_t_1"
    write(world, f"{stem}.png", b"first")
    write(world, f"{stem}_1.png", b"second")
    await world.start(keeper())

    await world.run()

    others = {f"{stem}.png": b"first", f"{stem}_1.png": b"second"}
    assert tree(world) == others | {f"{stem}_2.png": work.page()}
    assert world.log.events(FilesStored)[0].parcel.keys == [f"{stem}_2.png"]


async def test_a_work_with_a_missing_page_leaves_nothing(world):
    work = world.add(pages=3)
    world.pixiv.inject(Fault.status(404), path=f"/{work.id}_p2", count=None)
    await world.start(keeper(), download={"concurrency": 1})

    await world.run()

    assert (world.fates(), tree(world)) == ({work.id: "unavailable"}, {})


def test_a_killed_download_shows_no_page_and_its_resume_leaves_only_the_pages(deployment, pixiv):
    work = pixiv.add_illust(title="t", pages=3)
    gate = pixiv.hold(path=f"/{work.id}_p2")
    only = {"id": "art", "type": "illustration", "tag": "landscape", "limit": 1}
    route = {"type": "httpMultipart", "url": f"{pixiv.url}/unused"}
    deployment.configure(route, targets=[only], download={"concurrency": 1})
    directory = deployment.directory / "downloads" / "illustrations"
    first = deployment.start("scheduler")
    deployment.trigger()
    gate.wait()

    first.kill()
    [hidden] = directory.iterdir()
    deployment.start("scheduler")
    deployment.wait_for(FilesStored)

    assert hidden.name.startswith(".")
    kept = {path.name: path.read_bytes() for path in directory.iterdir()}
    assert kept == {f"{work.id}_t_{n + 1}.png": work.page(n) for n in range(3)}


async def test_a_crash_between_the_renames_and_the_record_makes_no_twins(world, monkeypatch):
    async def crash(*_):
        raise LogUnavailable("NATS is away")

    add_novel(world)
    await world.start(keeper(type="novel"))
    await world.fire()
    with monkeypatch.context() as patch:
        patch.setattr(ClaimedCell, "store", crash)
        patch.setattr(time, "localtime", lambda *_: time.gmtime(10**9))  # dates a ZIP's members
        with pytest.raises(LogUnavailable):
            await world.consumers.drain()
    before = tree(world)

    await world.restart()
    await world.consumers.settle()

    assert tree(world) == before
    assert sorted(world.log.events(FilesStored)[0].parcel.keys) == sorted(before)


async def test_the_sweep_removes_only_what_was_staged_long_ago(world):
    old = write(world, "novels/.pixrelay-partial-novel-1-a/file", b"old")
    recent = write(world, "novels/.pixrelay-partial-novel-2-b/file", b"recent")
    kept = write(world, "novels/author/file", b"kept")
    for file, hours in ((old, 25), (recent, 1), (kept, 25)):
        os.utime(file.parent, (world.clock.now().timestamp() - hours * 3600,) * 2)
    await world.start(keeper())

    await world.scheduler.sweeper.sweep()

    assert sorted(tree(world).values()) == [b"kept", b"recent"]


@pytest.mark.parametrize(
    ("blocked", "setting"),
    [
        ("downloads", "storage.downloadDirectory"),
        (f"downloads/illustrations/{TAG}", "storage.downloadDirectory"),
        ("data/metadata", "storage.databasePath"),
        ("tmp", "TMPDIR"),
    ],
)
async def test_an_unwritable_directory_fails_the_target_and_the_work_is_not_done(
    world, monkeypatch, blocked, setting
):
    work = world.add(pages=2)
    obstacle = world.directory / blocked
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.touch()
    await world.start(keeper(), storage={"illustrationOrganization": "byTag"})
    with monkeypatch.context() as patch:
        if blocked == "tmp":
            patch.setattr(tempfile, "tempdir", str(obstacle))
        failure = (await world.run()).targets[0].failure
    obstacle.unlink()

    assert (failure.reason, tree(world)) == ("configuration_error", {})
    assert setting in failure.remedy
    await world.run()
    assert list(tree(world).values()).count(work.page(1)) == 1


async def test_a_full_disk_fails_a_delivering_target_too(world):
    world.add(page_bytes=9 * 2**20)
    await world.start()

    with files_limited_to(8 * 2**20):
        failure = (await world.run()).targets[0].failure

    assert failure.reason == "configuration_error"
    assert "temporary directory" in failure.detail
    assert failure.remedy.startswith("Free some space")
