"""Topic mode against the simulator: what it picks, and what that costs."""

from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.events.findings import TagsDiscovered
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import FallbackAdvanced
from tests.support.ports import free_port
from tests.support.seasons import RELATED
from tests.support.world import TAG, target

DAY = 86400
SPARING = {"relatedTags": "when_seed_insufficient"}


def topic(**keys):
    return target(**{"mode": "topic", "topic": TAG, "tag": None} | keys)


def reserving(strategy=None, inventory=(), **keys):
    inventory = {"enabled": True} | dict(inventory)
    return topic(
        topicProfile={"primary": [TAG], "strategy": strategy, "inventory": inventory}, **keys
    )


def add(world, days_ago=1, **details):
    return world.add(created=world.clock.now() - timedelta(days=days_ago), **details)


def busy_topic(world, days, **details):
    """200 works a day. Each has three of the 11 related tags, so every tag needs two pages."""
    for day in range(1, days + 1):
        for n in range(200):
            tags = [TAG, *(RELATED[(n + step) % 11] for step in (0, 1, 5))]
            add(world, day, tags=tags, bookmarks=n, **details)


async def cost_of_a_run(world):
    before = len(world.pixiv.api_requests)
    outcome = await world.run()
    requests = world.pixiv.api_requests[before:]
    assert outcome.pixiv_requests == len(requests)
    return [(request.path, *sorted(request.query.items())) for request in requests]


async def test_a_new_day_of_a_topic_costs_one_search_for_each_tag_and_page_kept(world):
    busy_topic(world, days=1)
    await world.start(topic())
    await world.run()
    world.clock.advance(DAY)
    busy_topic(world, days=1)

    requests = await cost_of_a_run(world)

    assert {dict(query)["word"] for _, *query in requests} == {TAG, *RELATED}
    assert len(requests) == len(set(requests)) == 12 * 2


async def test_a_topic_that_supplies_enough_by_itself_costs_two_requests(world):
    busy_topic(world, days=1)
    await world.start(topic(topicDiscovery=SPARING))
    await world.run()
    world.clock.advance(DAY)
    busy_topic(world, days=1)

    assert len(await cost_of_a_run(world)) == 2
    assert len(set(world.reviewed)) == 2


async def test_an_exhausted_topic_with_a_week_of_lookback_costs_under_130_requests(world):
    busy_topic(world, days=8, ai_type=2)
    await world.start(topic(excludeAI=True, noMatchPolicy={"lookbackDays": 7}))

    requests = await cost_of_a_run(world)

    assert len(world.log.events(FallbackAdvanced)) == 2
    assert len(requests) == len(set(requests)) == 121


async def test_related_tags_are_searched_once_the_topic_has_nothing_new(world):
    own = add(world, tags=[TAG, "空"])
    related = add(world, tags=["空"], bookmarks=999)
    await world.start(topic(topicDiscovery=SPARING))

    await world.run()
    await world.run()

    assert world.reviewed == [own.id, related.id]


async def test_with_no_related_tags_only_the_topic_is_searched(world):
    add(world, tags=[TAG, "空"])
    await world.start(topic(topicDiscovery={"relatedTags": "never"}))

    await world.run()

    assert [request.query["word"] for request in world.pixiv.api_requests] == [TAG]


async def test_the_tag_space_expires_and_a_stale_one_serves_when_pixiv_fails(world):
    add(world, tags=[TAG, "空"])
    await world.start(topic(topicDiscovery={"cacheDays": 2}), network={"retries": 0})
    await world.run()
    world.clock.advance(3 * DAY)
    related = add(world, tags=["空"])
    world.pixiv.inject(Fault.status(500), path="/v1/search")

    await world.run()
    assert (world.reviewed[-1], len(world.log.events(TagsDiscovered))) == (related.id, 1)

    await world.run()
    assert len(world.log.events(TagsDiscovered)) == 2


async def test_lookback_stops_at_the_first_day_that_yields(world):
    nearest, _ = add(world, 3), add(world, 4, bookmarks=999)
    await world.start(topic(noMatchPolicy={"lookbackDays": 7}))

    await world.run()

    assert world.reviewed == [nearest.id]
    assert len(world.log.events(CandidatesScanned)) == 3


async def test_a_failed_tag_search_is_a_failure_and_not_an_empty_day(world):
    world.pixiv.inject(Fault.status(500), query={"start_date": "2026-01-04"}, count=None)
    await world.start(topic())

    outcome = await world.run()

    assert outcome.targets[0].failure.reason == "remote_http_error"


async def test_the_summary_reports_the_supply(world):
    add(world, tags=[TAG, "空"], bookmarks=9, pages=3)
    add(world, tags=[TAG, "空"], bookmarks=5)
    add(world, ai_type=2)
    add(world, tags=["空想"])
    await world.start(topic(excludeAI=True, maxPageCount=1))

    await world.run()

    report = world.receiver.outcomes[0]["targets"][0]["candidate_report"]
    counts = {reason["code"]: reason["count"] for reason in report.pop("reasons")}
    assert report == {"fetched": 6, "selected": 1, "rejected": 5}
    assert counts == {"duplicate": 2, "ai_filtered": 1, "metadata_filtered": 1, "filtered": 1}


async def test_after_a_crash_a_slot_resumes_at_its_stored_stage(world):
    for n in range(5):
        add(world, bookmarks=100 + n, pages=3)
    good = add(world, bookmarks=1)
    await world.start(topic(maxPageCount=1))
    world.crash_after(FallbackAdvanced)
    await world.fire()
    with pytest.raises(SystemError):
        await world.consumers.settle()
    await world.restart()
    await world.consumers.settle()

    assert [scan.stage for scan in world.log.events(CandidatesScanned)] == [0, 1]
    assert world.reviewed == [good.id]


async def fill_reserve(world, count, **keys):
    """Run a day of `count` works, most popular first, and move on to a day with none."""
    works = [add(world, bookmarks=100 - n) for n in range(count)]
    await world.start(reserving(**keys))
    await world.run()
    world.clock.advance(DAY)
    return works


async def test_an_empty_window_delivers_from_the_reserve_until_that_is_empty(world):
    works = await fill_reserve(world, 3)

    outcomes = [await world.run() for _ in range(3)]

    assert world.reviewed == [work.id for work in works]
    assert [outcome.status for outcome in outcomes] == ["success", "success", "failed"]
    inventory = world.receiver.outcomes[-1]["targets"][0]["candidate_report"]["inventory"]
    assert inventory == {
        "pendingCount": 0,
        "reserveSize": 20,
        "maxAgeDays": 30,
        "oldestSeenDate": None,
    }


@pytest.mark.parametrize("spoil", ["delete", "hide"])
async def test_a_reserved_work_that_is_gone_costs_one_request_ever(world, spoil):
    _, gone, good = await fill_reserve(world, 3)
    world.pixiv.remove(gone.id) if spoil == "delete" else setattr(gone, "visible", False)

    await world.run()
    await world.run()

    assert world.reviewed[1:] == [good.id]
    assert sum(r.query.get("illust_id") == str(gone.id) for r in world.pixiv.api_requests) == 1


async def test_a_reserved_work_that_failed_for_a_while_stays(world):
    _, flaky = await fill_reserve(world, 2)
    world.pixiv.inject(Fault.status(500), path="/v1/illust/detail", count=None)
    assert (await world.run()).alertable

    world.pixiv.clear_faults()
    await world.run()

    assert world.reviewed[1:] == [flaky.id]


async def test_works_beyond_the_reserves_size_are_gone_for_good(world):
    works = await fill_reserve(world, 9, inventory={"reserveSize": 3})

    for _ in range(5):
        await world.run()

    assert world.reviewed == [work.id for work in works[:4]]


async def test_the_reserve_keeps_only_its_size_and_forgets_old_works(world):
    await fill_reserve(world, 9, inventory={"reserveSize": 3, "maxAgeDays": 2, "fallback": False})

    held = (await world.run()).targets[0].supply.inventory
    world.clock.advance(DAY)
    expired = (await world.run()).targets[0].supply.inventory

    assert (held.pending_count, str(held.oldest_seen_date)) == (3, "2026-01-04")
    assert expired.pending_count == 0


@pytest.mark.parametrize(
    ("strategy", "winner"),
    [
        (None, "old"),
        ({"freshnessWeight": 1, "popularityWeight": 0}, "new"),
        ({"freshnessWeight": 0.1, "popularityWeight": 1}, "liked"),
    ],
)
async def test_the_strategy_orders_the_reserve(world, strategy, winner):
    await world.start(reserving(strategy))
    spare = {}
    for name, bookmarks in (("old", 10), ("liked", 90), ("new", 10)):
        add(world, bookmarks=100)
        spare[name] = add(world, bookmarks=bookmarks)
        await world.run()
        world.clock.advance(DAY)

    await world.run()

    assert world.reviewed[-1] == spare[winner].id


async def test_with_postgres_down_a_day_delivers_and_the_reserve_is_an_outage(world):
    world.projector = Projector(Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log)
    await fill_reserve(world, 2)

    outcome = await world.run()

    assert len(world.reviewed) == 1
    assert (outcome.business_status, outcome.targets[0].failure.reason) == (
        "failed",
        "network_error",
    )
