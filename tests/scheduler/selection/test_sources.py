from datetime import timedelta

from pixrelay.simulator import Fault
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.world import target


def searches(world):
    return [r.query["word"] for r in world.pixiv.api_requests if "/search/" in r.path]


async def test_an_or_search_merges_its_words_by_date_and_reads_one_page_of_each(world):
    both = world.add(tags=["猫", "空"])
    others = [world.add(tags=["猫" if n % 2 else "空"]) for n in range(80)]
    await world.start(target(tag="猫 空", tagRelation="or", limit=4))

    await world.run()

    assert world.reviewed == [work.id for work in (both, *others[:3])]
    assert searches(world) == ["猫", "空"]


async def test_an_or_search_by_popularity_ranks_across_its_words(world):
    _, best = world.add(tags=["猫"], bookmarks=10), world.add(tags=["空"], bookmarks=20)
    await world.start(target(tag="猫 空", tagRelation="or", sort="popular_desc"))

    await world.run()

    assert world.reviewed == [best.id]


async def test_random_draws_from_the_whole_window_and_never_repeats(world):
    works = [world.add().id for _ in range(50)]
    await world.start(target(random=True))

    for _ in range(6):
        await world.run()

    places = [works.index(id) for id in world.reviewed]
    assert len(set(places)) == 6
    assert max(places) >= 30


async def test_a_preferred_tag_outweighs_a_little_more_popularity(world):
    world.add(bookmarks=110)
    preferred = world.add(bookmarks=100, tags=["風景", "夜"])
    await world.start(target(sort="popular_desc", candidateSelection={"preferredTags": ["夜"]}))

    await world.run()

    assert world.reviewed == [preferred.id]


async def test_a_filter_tag_ranks_that_days_works_without_a_ranking_call(world):
    yesterday = world.clock.now() - timedelta(days=1)
    world.add(bookmarks=999)
    world.add(bookmarks=999, created=yesterday, tags=["猫"])
    _, best = (world.add(bookmarks=count, created=yesterday) for count in (5, 50))
    await world.start(target(mode="ranking", filterTag="風景", rankingDate="YESTERDAY"))

    await world.run()

    assert world.reviewed == [best.id]
    assert [request.path for request in world.pixiv.api_requests] == ["/v1/search/illust"]


async def test_a_rankings_duplicates_are_removed_before_it_is_cut(world):
    created = world.clock.now() - timedelta(days=2)
    ranked = [world.add(created=created, bookmarks=100 - n).id for n in range(7)]
    await world.start(target(mode="ranking", rankingDate="2026-01-03", limit=5))
    await world.run()

    outcome = await world.run()

    assert (world.reviewed, outcome.targets[0].stage) == (ranked, 0)


async def test_a_failed_weekly_ranking_falls_back_to_mondays(world):
    world.add(created=world.clock.now() - timedelta(days=14))
    world.pixiv.inject(Fault.status(404), query={"mode": "week"}, count=None)
    await world.start(target(mode="ranking", rankingMode="week", rankingDate="2026-01-01"))

    await world.run()

    asked = [(r.query["mode"], r.query["date"]) for r in world.pixiv.api_requests]
    assert asked == [("week", "2026-01-01"), ("week", "2025-12-29"), ("day", "2025-12-22")]
    [request] = world.log.events(DeliveryRequested)
    assert request.parcel.variables["rankingDate"] == "2025-12-22"


async def test_a_user_is_followed_and_not_dug_through(world):
    newest, _ = world.add(author_id=7), world.add(author_id=7)
    await world.start(target(userId="7"))
    await world.run()

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([newest.id], "duplicate_only")


async def test_a_named_work_skips_the_filters_and_is_asked_for_once_ever(world):
    work = world.add(bookmarks=0)
    await world.start(target(illustId=work.id, minBookmarks=10))

    await world.run()
    await world.run()

    assert world.reviewed == [work.id]
    assert len(world.pixiv.api_requests) == 1


async def test_a_named_work_that_is_gone_is_asked_for_once_in_all_stages(world):
    await world.start(target(illustId=404))

    outcome = await world.run()

    assert (world.fates(), outcome.targets[0].stage) == ({404: "deleted"}, 2)
    assert len(world.pixiv.api_requests) == 1
