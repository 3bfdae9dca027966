"""What has broken other Pixiv clients, each through a whole slot."""

from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest

from pixrelay.simulator import Fault
from pixrelay_shared.events.slot import FilesStored, WorkLocked
from tests.support.telepost import TelePost
from tests.support.waiting import eventually
from tests.support.world import TAG, target


def offsets(world):
    return [each.query.get("offset", "0") for each in world.pixiv.api_requests]


def token_calls(world):
    return sum(each.path == "/auth/token" for each in world.pixiv.requests)


async def test_a_token_refused_with_400_is_refreshed_once_and_the_call_repeated(world):
    works = [world.add(), world.add()]
    await world.start()
    await world.run()
    world.pixiv.expire_tokens()

    outcome = await world.run()

    assert world.reviewed == [work.id for work in works]
    assert (token_calls(world), outcome.pixiv_requests) == (2, 2)


@pytest.mark.parametrize("status", [403, 429])
async def test_a_rate_limit_in_a_listing_pauses_and_resumes_at_that_page(world, status):
    *_, wanted = [world.add(x_restrict=int(n < 30)) for n in range(31)]
    world.pixiv.inject(Fault.rate_limit(status), query={"offset": 30})
    await world.start()

    await world.run()

    assert (world.reviewed, offsets(world)) == ([wanted.id], ["0", "30", "30"])
    assert max(world.clock.sleeps) >= 60


@pytest.mark.parametrize("offset", [5010, 30])
async def test_a_listing_that_ends_at_the_offset_limit_keeps_what_was_read(world, offset):
    work = world.add()
    beyond = f"https://app-api.pixiv.net/v1/search/illust?word={TAG}&offset={offset}"
    refusal = Fault.status(400, message='{"offset":["Offset must be no more than 5000"]}')
    world.pixiv.inject(refusal, query={"offset": offset}, count=None)
    world.pixiv.inject(Fault.override(next_url=beyond))
    await world.start(target(limit=2))

    outcome = await world.run()

    assert (world.reviewed, outcome.targets[0].failure) == ([work.id], None)
    assert "5010" not in offsets(world)


async def test_a_placeholder_is_skipped_and_its_work_is_sent_once_it_shows(world):
    work = world.add(visible=False)
    await world.start()
    await world.run()
    assert (world.fates(), world.log.events(WorkLocked)) == ({work.id: "access_denied"}, [])

    work.visible = True
    await world.run()

    assert world.reviewed == [work.id]
    assert not any("limit_" in each.path for each in world.pixiv.requests)


@pytest.mark.parametrize(
    ("fault", "fate"),
    [
        (Fault.status(404, user_message="Page not found"), "deleted"),
        (Fault.override(ugoira_metadata={"frames": []}), "unavailable"),
    ],
)
async def test_an_ugoira_without_metadata_is_skipped_alone(world, fault, fate):
    others = [world.pixiv.add_ugoira(tags=[TAG]), world.add()]
    lost = world.pixiv.add_ugoira(tags=[TAG])
    world.pixiv.inject(fault, path="/ugoira/", query={"illust_id": lost.id}, count=None)
    await world.start(target(limit=2))

    await world.run()

    assert world.fates()[lost.id] == fate
    assert sorted(world.reviewed) == [work.id for work in others]


async def test_a_ranking_that_is_empty_before_noon_is_asked_for_again_after_it(world):
    world.clock.advance(-2 * 3600)  # 09:00 in Japan
    older = world.add(created=datetime(2026, 1, 3, tzinfo=UTC), bookmarks=5)
    newer = world.add(created=datetime(2026, 1, 4, tzinfo=UTC), bookmarks=900)
    await world.start(target(mode="ranking", rankingDate="YESTERDAY"))
    await world.run()

    world.clock.advance(timedelta(hours=4).total_seconds())
    await world.run()

    days = [each.parcel.variables["rankingDate"] for each in world.log.events(FilesStored)]
    assert (world.reviewed, days) == ([older.id, newer.id], ["2026-01-03", "2026-01-04"])


@pytest.mark.parametrize("fault", [Fault.status(500), Fault.cut()], ids=["500", "cut"])
async def test_an_original_that_always_fails_gives_way_to_its_copy(world, fault):
    work = world.add(pages=2)
    world.pixiv.inject(fault, path=work.page_path(1), count=None)
    await world.start()

    await world.run()

    sent = [part.content for part in world.receiver.submissions[0].files]
    assert sent == [work.page(0), work.preview(1)]
    assert sum(each.path == work.page_path(1) for each in world.pixiv.requests) == 3
    assert "page 2" in world.log.events(FilesStored)[0].parcel.remarks[0]


async def test_a_cut_page_preview_or_archive_is_discarded_and_fetched_again(world):
    ugoira, work = world.pixiv.add_ugoira(tags=[TAG]), world.add()
    for path in ("/img-original/", "/img-master/", "/img-zip-ugoira/"):
        world.pixiv.inject(Fault.cut(), path=path)
    await world.start(target(limit=2))

    await world.run()

    sent = world.receiver.submissions[world.reviewed.index(work.id)]
    assert (sent.files[0].content, sent.previews[0].content) == (work.page(), work.preview())
    assert ugoira.id in world.reviewed
    assert [each.parcel.remarks for each in world.log.events(FilesStored)] == [(), ()]


async def test_a_work_whose_every_download_is_cut_is_never_sent(world):
    work = world.add()
    world.pixiv.inject(Fault.cut(), path="/img-", count=None)
    await world.start()

    await world.run()

    assert (world.fates(), world.reviewed) == ({work.id: "unavailable"}, [])


async def test_ai_works_are_filtered_on_their_field(world):
    _, unknown, drawn = (world.add(ai_type=kind) for kind in (2, 0, 1))
    await world.start(target(excludeAI=True, limit=3))

    await world.run()

    assert sorted(world.reviewed) == [unknown.id, drawn.id]


@pytest.mark.parametrize("title", ['a"\r\nb; filename="c', "{{link}} ../\\ \u202e", "🎨" * 200, ""])
async def test_any_title_stays_text_and_makes_distinct_names(world, title):
    work = world.add(title=title, pages=2, raw_overrides={"total_view": ..., "new": {"key": []}})
    await world.start()

    await world.run()

    [sent] = world.receiver.submissions
    assert sent.fields["title"] == title
    assert [part.filename[-6:] for part in sent.files] == ["_1.png", "_2.png"]
    for part in sent.files + sent.previews:
        assert part.filename.startswith(f"{work.id}_")
        assert len(part.filename.encode()) < 200


@pytest.fixture(scope="module")
def telepost(tmp_path_factory):
    with TelePost(tmp_path_factory.mktemp("telepost")) as running:
        yield running


async def through(world, telepost):
    """The files that one slot puts in the review chat, and then in the channel."""

    def files(chat):
        return [message["file"] for message in telepost.messages(chat) if message["file"]]

    reviewed, published = len(files("review")), len(files("channel"))
    earlier_calls = len(telepost.calls())
    await world.start(routes={"bot": telepost.route()})
    assert (await world.run()).status == "success"
    in_review = files("review")[reviewed:]
    telepost.press("approve", review_id=telepost.cards()[-1]["review_id"])
    await eventually(lambda: len(files("channel")) - published >= len(in_review))
    assert [call for call in telepost.calls()[earlier_calls:] if call["error"]] == []
    return in_review, files("channel")[published:]


@pytest.mark.parametrize(
    ("id", "size", "length", "has_previews"),
    [
        (1, (9000, 1100), 0, True),
        (2, (9000, 1100), 0, False),
        (3, (100, 2100), 0, True),
        (4, (320, 240), 11 * 2**20, True),
    ],
    ids=["over-10000", "over-10000-without-previews", "ratio-21", "over-10-MiB"],
)
async def test_an_oversized_later_page_costs_no_album(
    world, telepost, has_previews, id, size, length
):
    work = world.add(id=id, pages=3, page_sizes={1: size})
    work.page_bytes = [work.page(0), work.page(1) + bytes(length), work.page(2)]
    if not has_previews:
        world.pixiv.inject(Fault.status(404), path="/img-master/", count=None)

    in_review, published = await through(world, telepost)

    originals = {sha256(page).hexdigest() for page in work.page_bytes}
    for files in (in_review, published):
        assert originals <= {file["sha256"] for file in files}


async def test_an_ugoira_is_reviewed_and_published_as_an_animation(world, telepost):
    world.pixiv.add_ugoira(tags=[TAG])

    in_review, published = await through(world, telepost)

    assert [file["kind"] for file in in_review + published] == ["animation", "animation"]
