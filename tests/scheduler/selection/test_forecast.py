import re
from datetime import timedelta

import pytest

from pixrelay_scheduler.selection.forecast_inputs import forecasts
from pixrelay_shared.events.supply import SupplyRanLow, SupplyRecovered
from tests.support.api import api_client
from tests.support.world import TAG, target

DAY = 86400
WARN = {"notifyUnderDays": 5}
QUIET = {"relatedTags": "never"}


def topic(reserve_size=None, **keys):
    inventory = {"enabled": bool(reserve_size), "reserveSize": reserve_size or 20}
    profile = {"primary": [TAG], "inventory": inventory}
    return target(mode="topic", tag=None, topicProfile=profile, topicDiscovery=QUIET, **keys)


async def live_through(world, daily, **details):
    """One slot a day, each after a day with that many works. Returns who was warned when."""
    days = []
    for works in daily:
        for _ in range(works):
            world.add(created=world.clock.now() - timedelta(days=1), **details)
        outcome = await world.run()
        days.append((outcome.status, len(world.receiver.notices)))
        world.clock.advance(DAY - 64)
    return days


async def outlook(world):
    config = world.runtime.config
    [found] = await forecasts(
        config, config.targets_of(None), world.log, world.history, world.clock.now()
    )
    return found


@pytest.mark.parametrize(
    ("reserve_size", "daily"),
    [
        (None, [8, 8, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0]),
        (6, [5, 6, 5, 6, 5, 0, 0, 0, 0, 0, 0, 0, 0]),
        (10, [4, 5, 3, 4, 2, 3, 1, 2, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
    ],
    ids=["a steady fall", "a sudden stop", "a noisy fall"],
)
async def test_one_warning_comes_days_before_the_first_empty_slot(world, reserve_size, daily):
    await world.start(topic(reserve_size), supplyForecast=WARN)

    days = await live_through(world, daily)

    first_empty = [status for status, _ in days].index("failed")
    assert days[first_empty - 3][1] == 1
    assert (days[3][1], days[-1][1]) == (0, 1)
    assert world.receiver.notices[0]["idempotency_key"].endswith(":art:supply-low")


async def test_a_supply_that_has_recovered_can_warn_again(world):
    await world.start(topic(), supplyForecast=WARN)

    await live_through(world, [0, *[9] * 3, *[0] * 4])

    kinds = [type(event) for event in world.log.events(SupplyRanLow | SupplyRecovered)]
    assert kinds == [SupplyRanLow, SupplyRecovered, SupplyRanLow]


async def test_without_the_key_nothing_is_told(world):
    await world.start(topic())

    await live_through(world, [0, 0])

    assert (world.receiver.notices, world.log.events(SupplyRanLow)) == ([], [])


async def test_a_steady_topic_shows_its_supply_demand_reserve_and_top_filter(world):
    await world.start(topic(20, excludeAI=True, minBookmarks=1), schedule={"cron": "0 10,22 * * *"})
    for _ in range(3):
        yesterday = world.clock.now() - timedelta(days=1)
        for details in ({"ai_type": 2}, {"ai_type": 2}, {"bookmarks": 0}):
            world.add(**{"bookmarks": 5} | details, created=yesterday)
        await live_through(world, [4], bookmarks=5)

    found = await outlook(world)

    assert [day.usable for day in found.days] == [4, 4, 4]
    assert (found.demand_per_day, found.reserve, found.days_until_dry) == (2, 9, None)
    assert (found.top_filter, found.removed) == ("excludeAI", {"excludeAI": 6, "minBookmarks": 3})


async def test_a_search_lives_on_its_backlog(world):
    for _ in range(6):
        world.add(created=world.clock.now() - timedelta(days=40))
    await world.start()
    await world.run()

    found = await outlook(world)

    assert (found.supply_per_day, found.reserve, found.days_until_dry) == (0, 5, 6)


async def test_untried_works_count_as_often_as_tried_ones_pass(world):
    yesterday = world.clock.now() - timedelta(days=1)
    for n in range(12):
        world.add(created=yesterday, bookmarks=100 - n, pages=1 if n == 3 else 2)
    await world.start(topic(maxPageCount=1))
    await world.run()

    assert (await outlook(world)).supply_per_day == 1 + 8 / 4


async def test_a_target_that_has_not_run_has_no_forecast(world):
    await world.start()

    found = await outlook(world)

    assert (found.supply_per_day, found.days_until_dry, found.outlook) == (
        None,
        None,
        "no scans yet",
    )


async def test_the_dashboard_charts_each_day_and_marks_those_under_the_demand(world):
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start(topic())
    await live_through(world, [4, 2, 0])

    async with api_client(world, "admin-token") as client:
        page = (await client.get("/dashboard/supply")).text

    assert re.findall(r'<rect class="(\w+)".*?: (\d) usable', page) == [
        ("open", "4"),
        ("open", "2"),
        ("bad", "0"),
    ]
    assert "Runs dry: tomorrow" in page
