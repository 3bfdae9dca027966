"""What a slot spares by remembering earlier slots' lists, and what it must still notice."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from pixrelay.simulator import Fault
from pixrelay_scheduler.reports.explain import explain_work
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.events.scan import CandidatesScanned
from tests.scheduler.selection.test_topics import DAY, add, busy_topic, cost_of_a_run, topic
from tests.support.world import TAG, target

HOUR = 3600
ALONE = {"relatedTags": "never"}
WEEK = {"lookbackDays": 7}


def paths(requests):
    return [path.rpartition("/")[2] for path, *_ in requests]


def two_pages(world, days_ago=1, **details):
    """40 works, of which the last ten are on the second page. The later, the more bookmarks."""
    return [add(world, days_ago + n / 1000, **{"bookmarks": 100 + n} | details) for n in range(40)]


BOTH = [TAG, "空"]
DEEP = {
    "topicDiscovery": ALONE,
    "topicProfile": {"primary": BOTH},
    "candidateCollection": {"maxPerTag": 100},
}
FIRST_PAGES = ["illust"] * len(BOTH)


def many_pages(world, days_ago=1, **details):
    """Too many to read again for one pick. The best ten are the last."""
    for n in range(60):
        add(world, days_ago - 0.01 - n / 10_000, bookmarks=1, tags=BOTH)
    return two_pages(world, days_ago, tags=BOTH, **details)


async def after_one_slot(world, **keys):
    """The best of `many_pages` is sent. The next best are known, and only remembered."""
    works = many_pages(world)
    await world.start(topic(**DEEP, **keys))
    await world.run()
    assert world.reviewed == [works[-1].id]
    world.clock.advance(HOUR)
    return works[:-1]


async def test_an_exhausted_topic_costs_one_request_that_day_and_26_the_next(world):
    busy_topic(world, days=8, ai_type=2)
    await world.start(topic(excludeAI=True, noMatchPolicy=WEEK))
    await world.run()
    await world.restart()
    world.clock.advance(8 * HOUR)

    assert len(await cost_of_a_run(world)) == 1

    world.clock.advance(16 * HOUR)
    busy_topic(world, days=1, ai_type=2)

    assert len(await cost_of_a_run(world)) == 24 + 2


@pytest.mark.parametrize(("remembers", "cost"), [(True, 3), (False, 24)])
async def test_a_second_slot_on_one_day_costs_three_requests_and_picks_the_same(
    world, remembers, cost
):
    busy_topic(world, days=1)
    await world.start(topic(), network={"requestPacingMs": 0, "rememberListings": remembers})
    await world.run()
    world.clock.advance(8 * HOUR)

    assert len(await cost_of_a_run(world)) == cost
    assert [world.pixiv.find(id, novel=False).bookmarks for id in world.reviewed] == [199, 198]


async def test_a_rival_that_has_overtaken_the_remembered_best_is_picked(world):
    *_, rival, _best = await after_one_slot(world)
    rival.bookmarks = 140

    assert paths(await cost_of_a_run(world)) == [*FIRST_PAGES, "detail", "detail"]
    assert world.reviewed[-1] == rival.id


async def test_a_work_that_cannot_have_caught_up_costs_no_request(world):
    works = many_pages(world)
    works[-1].bookmarks, works[-2].bookmarks = 2000, 1000
    await world.start(topic(**DEEP))
    await world.run()

    assert paths(await cost_of_a_run(world)) == [*FIRST_PAGES, "detail"]
    assert world.reviewed[-1] == works[-2].id


CHANGES = {
    "R-18": {"x_restrict": 1},
    "AI": {"ai_type": 2},
    "blocked tag": {"tags": [TAG, "spam"]},
    "off the topic": {"tags": ["other"]},
    "hidden": {"visible": False},
    "deleted": None,
}


@pytest.mark.parametrize("change", CHANGES)
async def test_remembered_works_that_have_changed_are_not_sent(world, change):
    """The first two are met by the refresh, and the others by their attempts."""
    works = await after_one_slot(world, excludeAI=True, blocklist={"tags": ["spam"]})
    for work in works[-4:]:
        if CHANGES[change] is None:
            world.pixiv.remove(work.id)
        else:
            vars(work).update(CHANGES[change])

    await world.run()

    assert world.reviewed[1:] == [works[-5].id]
    await world.run()
    assert world.reviewed[2:] == [works[-6].id]


@pytest.mark.parametrize("limit", [1, 5])
async def test_a_day_of_few_pages_is_read_again_rather_than_its_best_works(world, limit):
    two_pages(world)
    await world.start(topic(topicDiscovery=ALONE, limit=limit))
    await world.run()

    assert paths(await cost_of_a_run(world)) == ["illust", "illust"]


@pytest.mark.parametrize("keys", [{}, {"random": True}])
@pytest.mark.parametrize("fault", [Fault.status(403), Fault.status(404), Fault.raw("{}")])
async def test_details_that_are_refused_make_no_empty_day(world, fault, keys):
    many_pages(world)
    await world.start(topic(**DEEP, **keys))
    await world.run()
    world.pixiv.inject(fault, path="/detail", count=None)

    await world.run()

    assert len(world.reviewed) == 2


@pytest.mark.parametrize("seen", ["never", "by a clock that ran a year ahead"])
async def test_a_list_whose_works_are_not_known_is_read_again(world, seen):
    works, stored = await after_one_slot(world), world.lists.works
    for key in list(stored):
        work = stored.pop(key)
        if seen != "never":
            stored[key] = replace(work, bookmarks=0, seen_at=work.seen_at + timedelta(days=365))

    await world.run()

    assert world.reviewed[-1] == works[-1].id


async def test_a_remembered_work_is_sent_as_it_is_now(world):
    *_, best = await after_one_slot(world)
    best.title, best.revision = "改題", 1

    await world.run()

    assert world.receiver.reviews[-1]["request"].fields["title"] == "改題"


async def test_a_work_of_an_earlier_day_is_found_when_it_reaches_min_bookmarks(world):
    works = many_pages(world, days_ago=3, bookmarks=5)
    works[35].bookmarks = 95
    await world.start(topic(**DEEP, minBookmarks=100, noMatchPolicy=WEEK))
    await world.run()
    world.clock.advance(8 * HOUR)
    works[35].bookmarks = 100

    assert paths(await cost_of_a_run(world)) == [*FIRST_PAGES, "detail"]
    assert world.reviewed == [works[35].id]


@pytest.mark.parametrize(("days_ago", "hours_later"), [(1, 0), (2, 48), (3, 72)])
async def test_a_work_that_is_tagged_late_is_found_when_its_day_is_twice_as_old(
    world, days_ago, hours_later
):
    work = add(world, days_ago, tags=["other"])
    await world.start(topic(topicDiscovery=ALONE, noMatchPolicy=WEEK))
    await world.run()
    work.tags = [TAG]
    world.clock.advance(hours_later * HOUR)

    await world.run()

    assert world.reviewed == [work.id]


async def test_a_day_that_had_not_ended_is_read_again(world):
    add(world, 0.1, tags=[TAG, "空"])
    await world.start(topic(date="TODAY"))
    await world.run()
    later = add(world, 0, tags=["空"])

    await world.run()

    assert world.reviewed[-1] == later.id


async def test_a_list_that_could_not_be_read_is_not_remembered_as_empty(world):
    work = add(world, 2, raw_overrides={"id": ...})
    await world.start(topic(topicDiscovery=ALONE, noMatchPolicy=WEEK))
    await world.run()
    work.raw_overrides = {}

    await world.run()

    assert world.reviewed == [work.id]


async def test_an_outage_of_pixiv_is_no_empty_day_although_every_list_is_known(world):
    two_pages(world, ai_type=2)
    await world.start(topic(topicDiscovery=ALONE, excludeAI=True))
    assert (await world.run()).targets[0].status == "no_candidate"
    world.pixiv.inject(Fault.status(503), count=None)

    assert (await world.run()).targets[0].status == "failed"


async def test_a_missing_file_is_told_from_an_outage_by_a_remembered_work(world):
    two_pages(world, ai_type=2)
    await world.start(topic(topicDiscovery=ALONE, minBookmarks=1000))
    await world.run()
    broken = add(world, 0.99, bookmarks=1000)
    world.pixiv.inject(Fault.status(403), path=f"/{broken.id}_", count=None)

    assert (await world.run()).targets[0].status == "no_candidate"


async def test_with_the_store_away_a_slot_reads_pixiv(world):
    works = await after_one_slot(world)
    world.lists.is_away = True

    assert paths(await cost_of_a_run(world)) == ["illust"] * 8
    assert world.reviewed[-1] == works[-1].id


async def test_explain_says_when_a_remembered_work_was_seen(world):
    works = await after_one_slot(world)
    slot = await Slots(world.log).load((await world.run()).slot_id)

    async def reason(work):
        return (await explain_work(world.log, slot, "art", work.id)).turns[0].reason

    assert (await reason(works[30])).endswith("; judged as Pixiv listed it at 2026-01-05 02:00 UTC")
    assert "judged as" not in await reason(works[-1])


def old_works(world, count, **details):
    return [add(world, 5 + n / 1000, **details) for n in range(count)]


async def test_a_search_stops_at_works_that_are_known_and_records_the_same(world):
    old_works(world, 100, x_restrict=1)
    await world.start(target())
    assert len(await cost_of_a_run(world)) == 4
    old_works(world, 1, x_restrict=1)[0].created = world.clock.now()

    assert len(await cost_of_a_run(world)) == 1
    assert len(world.log.events(CandidatesScanned)[-1].candidates) == 101


async def test_a_search_reads_a_known_page_again_for_a_work_that_it_can_use(world):
    works = old_works(world, 100, x_restrict=1)
    works[70].x_restrict = works[71].x_restrict = 0
    await world.start(target())
    await world.run()

    assert paths(await cost_of_a_run(world)) == ["illust"] * 3
    assert world.reviewed == [works[70].id, works[71].id]


@pytest.mark.parametrize(("days_old", "days_later"), [(1, 0), (5, 10)])
async def test_a_search_finds_a_late_tag_at_once_among_young_works_and_else_in_ten_days(
    world, days_old, days_later
):
    works = two_pages(world, days_old, x_restrict=1)
    works[35].tags, works[35].x_restrict = ["other"], 0
    await world.start(target())
    await world.run()
    works[35].tags = [TAG]
    world.clock.advance(days_later * DAY)

    await world.run()

    assert world.reviewed == [works[35].id]


async def test_a_quiet_day_of_bookmarks_costs_one_request_and_a_burst_loses_none(world):
    def bookmark(works):
        for work in works:
            world.pixiv.bookmark(work)

    bookmark(old_works(world, 100, x_restrict=1))
    await world.start(target(mode="bookmarks", tag=None, userId=1000))
    await world.run()

    assert len(await cost_of_a_run(world)) == 1

    wanted = add(world)
    bookmark([wanted, *old_works(world, 40, x_restrict=1)])

    assert len(await cost_of_a_run(world)) == 2
    assert world.reviewed == [wanted.id]


async def test_a_work_that_is_bookmarked_again_hides_none_behind_it(world):
    known = old_works(world, 60, x_restrict=1)
    for work in known:
        world.pixiv.bookmark(work)
    await world.start(target(mode="bookmarks", tag=None, userId=1000))
    await world.run()
    wanted = add(world)
    for work in (wanted, known[10], *old_works(world, 29, x_restrict=1)):
        world.pixiv.bookmark(work)

    await world.run()

    assert world.reviewed == [wanted.id]
