"""Bookmarks, related works, series and a user's newest, and what placeholders do to a scan."""

from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay.simulator.bodies import work_body
from pixrelay_scheduler.selection.observations import count
from pixrelay_shared.events.scan import CandidatesScanned
from tests.support.world import target


def source(**keys):
    return target(tag=None, **keys)


async def statuses(world, runs):
    return [(await world.run()).targets[0].status for _ in range(runs)]


async def test_bookmarks_go_latest_first_and_then_wait_for_new_ones(world):
    works = [world.add(x_restrict=int(0 < n < 35)) for n in range(36)]
    for work in works:
        world.pixiv.bookmark(work, user_id=7, labels=["空"])
    world.pixiv.bookmark(world.add(), user_id=7)
    await world.start(source(mode="bookmarks", userId=7, bookmarkLabel="空"))

    assert await statuses(world, 3) == ["submitted", "submitted", "nothing_new"]
    world.pixiv.bookmark(old := world.add(), user_id=7, labels=["空"])
    await world.run()

    assert world.reviewed == [works[35].id, works[0].id, old.id]


async def test_private_bookmarks_are_read_on_request_and_a_refusal_is_no_quiet_day(world):
    world.pixiv.bookmark(secret := world.add(), private=True)
    world.pixiv.bookmark(world.add())
    await world.start(source(mode="bookmarks", userId=1000, privateBookmarks=True))

    await world.run()
    world.pixiv.remove_user(1000)

    assert (world.reviewed, await statuses(world, 1)) == ([secret.id], ["failed"])


async def test_named_works_take_turns_by_the_day_and_a_deleted_one_is_passed_over(world):
    seeds = [world.add(tags=[tag]).id for tag in "山海"]
    related = {world.add(tags=[tag]).id: tag for tag in "山山山海海海"}
    await world.start(source(mode="related", relatedTo=seeds))

    for _ in range(2):
        await world.run()
        world.clock.advance(86_400)
    assert {related[id] for id in world.reviewed} == {"山", "海"}

    world.pixiv.remove(seeds[0])
    await world.run()
    world.clock.advance(86_400)
    await world.run()
    assert [related[id] for id in world.reviewed[2:]] == ["海", "海"]

    world.pixiv.remove(seeds[1])
    assert await statuses(world, 1) == ["failed"]


async def test_related_works_start_from_what_the_reviewers_published(world):
    world.add(tags=["風景", "山"]), world.add(tags=["風景", "海"])
    like_published, _ = world.add(tags=["山"]), world.add(tags=["海"], bookmarks=999)
    route = world.receiver.route(followReviews={"enabled": True})
    more = source(id="more", mode="related")
    await world.start(target(limit=2), more, routes={"bot": route})
    assert (await world.run()).targets[1].status == "nothing_new"

    for review, verdict in zip(world.receiver.reviews, ("published", "rejected"), strict=True):
        review["status"] = verdict
    await world.consumers.settle(within=86_400, reviews=True)
    world.configure(more | {"delivery": {"target": "renamed"}}, routes={"renamed": route})
    await world.restart()
    await world.run()

    assert world.reviewed[2:] == [like_published.id]


async def test_a_series_of_manga_goes_from_its_first_episode_and_waits_for_the_next(world):
    episodes = [world.pixiv.add_illust(series="旅", x_restrict=int(n > 2)) for n in range(32)]
    await world.start(source(mangaSeriesId=episodes[0].series_id, limit=2, includeManga=False))

    assert await statuses(world, 3) == ["submitted", "submitted", "nothing_new"]
    latest = world.pixiv.add_illust(series="旅")
    await world.run()

    assert world.reviewed == [work.id for work in (*episodes[:3], latest)]


async def test_a_list_that_does_not_exist_is_named_by_its_key(world):
    world.pixiv.remove_user(9)
    series = source(id="a", mangaSeriesId=9), source(id="b", type="novel", seriesId=9)
    await world.start(*series, source(id="c", userId=9), source(id="d", mode="bookmarks", userId=9))

    failures = [each.failure for each in (await world.run()).targets]

    for key, each in zip(("mangaSeriesId", "seriesId", "userId", "userId"), failures, strict=True):
        assert (f"{key} 9" in each.detail, key in each.remedy) == (True, True)


async def test_hidden_and_r18_works_crowd_no_users_newest_out(world):
    for n in range(32):
        world.add(author_id=7, visible=bool(n % 2), x_restrict=n % 2)
    newest, _ = world.add(author_id=7), world.add(author_id=7)
    await world.start(source(userId=7))

    assert await statuses(world, 2) == ["submitted", "no_candidate"]
    assert world.reviewed == [newest.id]


@pytest.mark.parametrize(("include_manga", "picked"), [(None, 0), (False, 1)])
async def test_a_users_manga_is_included_unless_the_target_says_no(world, include_manga, picked):
    works = [world.add(author_id=7, manga=True), world.add(author_id=7)]
    await world.start(source(userId=7, includeManga=include_manga))

    await world.run()

    assert world.reviewed == [works[picked].id]


async def test_without_premium_the_popular_preview_reaches_past_the_newest(world):
    for _ in range(210):
        world.add(bookmarks=5)
    best = world.add(bookmarks=99_999)
    await world.start(target(sort="popular_desc"))

    await world.run()
    assert world.reviewed == [best.id]

    world.pixiv.inject(Fault.status(404), path="popular-preview", count=None)
    assert await statuses(world, 1) == ["submitted"]


async def test_a_preview_that_ignores_the_dates_crowds_nothing_out(world):
    old = [
        world.add(bookmarks=999, created=world.clock.now() - timedelta(days=9)) for _ in range(30)
    ]
    new = world.add(bookmarks=5)
    world.pixiv.inject(Fault.override(illusts=list(map(work_body, old))), path="popular-preview")
    await world.start(target(sort="popular_desc", startDate="TODAY", limit=6))

    await world.run()

    assert world.reviewed == [new.id]


@pytest.mark.parametrize("keys", [{}, {"mode": "topic", "topic": "風景", "date": "TODAY"}])
async def test_a_placeholder_is_not_filtered_and_is_sent_once_it_is_real(world, keys):
    work = world.add(visible=False)
    await world.start(target(**keys))

    [cell] = (await world.run()).targets
    assert (cell.failure.reason, world.fates()) == ("no_candidate", {work.id: "access_denied"})
    assert not any(count(scan).removed for scan in world.log.events(CandidatesScanned))

    work.visible = True
    await world.run()
    assert world.reviewed == [work.id]


async def test_a_placeholder_enters_the_reserve_once_it_is_real(world):
    late = world.add(visible=False, bookmarks=1)
    profile = {"primary": ["風景"], "inventory": {"enabled": True}}
    await world.start(source(mode="topic", date="TODAY", topicProfile=profile))
    await world.run()

    late.visible, best = True, world.add()
    await world.run()
    world.clock.advance(86_400)
    await world.run()

    assert world.reviewed == [best.id, late.id]
