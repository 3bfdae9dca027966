"""The consumers of a route that has left the config go, and come back when they are needed."""

from pixrelay_delivery.lanes.leftovers import LINGER
from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.consumers import review_consumer, route_consumer
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.routes import ConsumerRetired
from tests.support.receiver import error
from tests.support.subscriber import Subscriber
from tests.support.world import target

WORK = route_consumer("bot", "work").name


async def linger(rig, service):
    for _ in range(2):
        await service.sync_routes()
        rig.clock.advance(LINGER.total_seconds())


async def remove_the_route(bench):
    bench.reload(None)
    await linger(bench, bench.service)


async def test_a_drained_route_lingers_then_goes_and_no_restart_brings_it_back(bench):
    await bench.work()
    await bench.run()
    bench.reload(None)
    await bench.service.sync_routes()
    assert WORK in bench.consumers.queues

    await linger(bench, bench.service)
    events = len(bench.log.records)
    await bench.restart()
    await bench.service.sync_routes()

    assert (bench.consumers.queues, len(bench.log.records)) == ({}, events)
    assert [(each.duty, each.through) for each in bench.log.events(ConsumerRetired)] == [
        ("notice", 0),
        ("work", bench.requests[0].seq),
    ]


async def test_a_route_of_the_config_stays_however_long_it_is_idle(bench):
    await linger(bench, bench.service)

    assert await bench.consumers.declared_routes() == {("bot", "work"), ("bot", "notice")}


async def test_a_lane_stays_while_a_delivery_waits_and_leaves_no_pause_behind(bench):
    bench.reload(None)
    delivery = await bench.work()
    await bench.run(10)
    await linger(bench, bench.service)
    assert await bench.consumers.declared_routes() == {("bot", "work")}

    await actions.discard(bench.log, delivery, "unwanted", bench.clock.now())
    await bench.run(60)
    bench.clock.advance(LINGER.total_seconds())
    await linger(bench, bench.service)

    assert (bench.consumers.queues, await bench.pause()) == ({}, None)


async def test_a_request_from_an_older_config_brings_the_lane_back_and_is_reported(bench):
    await remove_the_route(bench)

    await bench.work()
    await bench.service.sync_routes()
    await bench.run(10)

    assert "no such route" in (await bench.pause()).problem


async def test_a_request_that_comes_during_the_deletion_is_not_lost(bench, monkeypatch):
    remove = bench.consumers.remove

    async def request_and_remove(consumer):
        if consumer.name == WORK:
            await bench.work()
        await remove(consumer)

    monkeypatch.setattr(bench.consumers, "remove", request_and_remove)
    await remove_the_route(bench)
    assert bench.consumers.queues == {}

    await bench.restart()

    assert await bench.consumers.has_unread_requests()


async def test_a_route_that_returns_goes_on_where_it_stopped(bench, receiver):
    await bench.work()
    await bench.run()
    await remove_the_route(bench)
    await bench.work()

    bench.reload(receiver.route())
    await bench.restart()

    assert (await bench.consumers.positions())[WORK] == bench.requests[1].seq - 1
    await bench.run()
    assert len(receiver.submissions) == 2


async def test_a_dead_letter_of_a_former_name_can_still_be_retried(world):
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start()
    await world.run()
    await world.start(target(delivery={"target": "main"}), routes={"main": world.receiver.route()})
    await linger(world, world.delivery)
    assert WORK not in world.consumers.queues

    await actions.retry(world.log, world.log.events(DeliveryDeadLettered)[0].delivery)
    await world.delivery.sync_routes()
    await world.consumers.settle()
    await linger(world, world.delivery)

    assert (len(world.receiver.reviews), WORK in world.consumers.queues) == (1, False)


async def test_an_open_review_is_followed_again_when_its_route_is(world):
    followed = {"bot": world.receiver.route(followReviews={"enabled": True})}
    world.add()
    await world.start(routes=followed)
    await world.run()
    world.configure()
    await linger(world, world.delivery)
    assert review_consumer("bot").name not in world.consumers.queues
    world.receiver.reviews[0]["status"] = "published"

    await world.start(routes=followed)
    await world.consumers.settle(reviews=True)

    assert [each.verdict for each in world.log.events(ReviewOutcome)] == ["published"]


async def test_a_removed_subscriptions_lane_goes_too(world):
    with Subscriber(world.clock.now) as subscriber:
        await world.start(subscriptions=[subscriber.subscription()])
    assert "event" in {lane for _, lane in await world.consumers.declared_routes()}

    await world.start()
    await linger(world, world.delivery)

    assert await world.consumers.declared_routes() == {("bot", "work"), ("bot", "notice")}
