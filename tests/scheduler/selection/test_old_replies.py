"""A slot that goes on much later sends no work as it was back then, and keeps its progress."""

import pytest

from pixrelay.simulator import Fault
from tests.support.budget import budget, days_pass
from tests.support.world import target

THREE_TAGS = target(tag="a b c", tagRelation="or")


async def begin(world, *targets, requests):
    """Run a slot until it has used the budget up."""
    await world.start(*targets, network=budget(requests))
    slot_id = await world.fire()
    await world.consumers.settle(within=60)
    assert len(world.pixiv.api_requests) == requests
    return slot_id


@pytest.mark.parametrize("remembers", [True, False])
async def test_a_work_that_was_listed_yesterday_meets_the_filters_again(world, remembers):
    changed, other = world.add(tags=["a"]), world.add(tags=["b"])
    await begin(world, THREE_TAGS, requests=2)
    changed.x_restrict = 1
    network = budget(10) | {"rememberListings": remembers}
    world.clock.advance(7200)

    world.configure(THREE_TAGS, network=network)
    await world.consumers.settle(within=60)

    assert (world.reviewed, world.fates()[changed.id]) == ([other.id], "filtered")


async def test_a_work_that_was_fetched_yesterday_is_fetched_again(world):
    work = world.pixiv.add_ugoira()
    await begin(world, target(tag=None, illustId=work.id), requests=1)
    work.title = "renamed"
    world.clock.advance(7200)

    world.configure(network=budget(10))
    await world.consumers.settle(within=60)

    assert "renamed" in str(world.receiver.reviews[0]["request"].fields)


async def test_slots_that_only_join_the_line_cost_the_first_none_of_its_replies(world):
    work = world.add(tags=["c"])
    slot_id = await begin(world, THREE_TAGS, requests=2)
    for _ in range(5):
        await world.fire()
        await world.consumers.settle(within=61)

    await days_pass(world, 1)

    assert (world.outcome(slot_id).pixiv_requests, world.reviewed) == (4, [work.id])


async def test_a_slot_that_was_held_up_otherwise_reads_its_lists_again(world):
    changed, other = world.add(tags=["a"]), world.add(tags=["b"])
    network, an_hour_and_more = {"requestPacingMs": 0, "retries": 0}, {"retryDelay": 300_000}
    await world.start(THREE_TAGS, network=network, download=an_hour_and_more)
    world.pixiv.inject(Fault.status(500), path="/v1/search/illust", after=2)
    await world.fire()
    await world.consumers.drain()
    assert (len(world.pixiv.api_requests), world.reviewed) == (3, [])
    changed.x_restrict = 1

    world.clock.advance(15 * 300)
    await world.consumers.settle()

    assert world.reviewed == [other.id]
