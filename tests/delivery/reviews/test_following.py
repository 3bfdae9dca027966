"""From a confirmed submission to its one verdict."""

from datetime import timedelta

import nats
import pytest

from pixrelay_shared.config import load_config
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import SLOTS, review_consumer
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from tests.support.receiver import CUT, Reply, error

REVIEW = "/api/v1/reviews/1"
HOUR, DAY = 3600, 86400


async def submit(world, **following):
    route = world.receiver.route(followReviews={"enabled": True} | following)
    await world.start(routes={"bot": route})
    work = world.add()
    await world.fire()
    await world.consumers.drain()
    return work


async def follow(world, seconds=30 * DAY):
    await world.consumers.settle(within=seconds, reviews=True)
    return world.log.events(ReviewOutcome)


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        ("published", "published"),
        ("deleted", "published"),
        ("rejected", "rejected"),
        ("expired", "expired"),
        ("superseded", "refetched"),
    ],
)
async def test_a_final_status_is_recorded_once(world, status, verdict):
    work = await submit(world)
    world.receiver.reviews[0]["status"] = status

    await follow(world)
    world.consumers.queues.clear()  # every message comes again
    await world.restart()
    [outcome] = await follow(world)

    assert (outcome.verdict, outcome.review_id, outcome.work.id) == (verdict, "1", work.id)
    assert len(world.receiver.to(REVIEW)) == 1


async def test_nothing_is_followed_by_default(world):
    await world.start()
    world.add()
    await world.run()

    assert await follow(world) == []
    assert world.receiver.to(REVIEW) == []


async def test_looks_back_off_and_a_restart_costs_one_more(world):
    await submit(world)
    start, looks = world.clock.now(), []

    def note(request):
        looks.append((world.clock.now() - start).total_seconds())
        return world.receiver.like_telepost(request)

    async def redeliver():
        for queue in world.consumers.queues.values():
            queue.due = dict.fromkeys(queue.due, world.clock.now())
        await world.consumers.drain()

    world.receiver.always(note, REVIEW)
    await follow(world, 1.5 * HOUR)
    written = len(world.log.records)
    await redeliver()
    assert looks == [5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, HOUR]

    await world.restart()
    await redeliver()
    await follow(world, 2 * HOUR)
    assert looks[11:] == [1.5 * HOUR, 2 * HOUR, 3 * HOUR]
    assert len(world.log.records) == written


@pytest.mark.parametrize("status", ["pending", "failed"])
async def test_an_undecided_review_is_given_up_at_the_limit(world, status):
    await submit(world, maxDays=1)
    world.receiver.reviews[0]["status"] = status

    [outcome] = await follow(world)

    assert (outcome.verdict, outcome.detail) == ("given_up", f"still {status} after 1 day")
    assert outcome.seen_at - outcome.submitted_at == timedelta(days=1)


@pytest.mark.parametrize("reply", [CUT, error(401, "invalid_token"), Reply(404, b"<html>")])
async def test_an_outage_across_the_limit_only_delays_the_verdict(world, reply):
    await submit(world, maxDays=1)
    world.receiver.reviews[0]["status"] = "rejected"
    world.receiver.always(reply, REVIEW)
    assert await follow(world, 1.5 * DAY) == []

    world.receiver.always(None, REVIEW)

    assert [each.verdict for each in await follow(world)] == ["rejected"]


@pytest.mark.parametrize(
    ("reply", "after"),
    [(error(404, "review_not_found"), timedelta(seconds=5)), (CUT, timedelta(days=2))],
)
async def test_a_lost_review_or_an_endless_outage_ends_the_following(world, reply, after):
    await submit(world, maxDays=1)
    world.receiver.always(reply, REVIEW)

    [outcome] = await follow(world)

    assert (outcome.verdict, outcome.seen_at - outcome.submitted_at) == ("given_up", after)


async def test_a_followed_review_is_neither_work_nor_backlog(world):
    await submit(world)

    await world.consumers.settle()

    assert await world.consumers.idle()
    assert not await world.consumers.has_unread_requests()
    assert [each.verdict for each in await follow(world)] == ["given_up"]


async def test_on_nats_too_a_followed_review_leaves_the_host_idle(nats_url, namespace):
    async with await nats.connect(nats_url) as client:
        js = client.jetstream()
        await js.add_stream(name=namespace, subjects=[f"{namespace}.>"])
        consumers = JetStreamConsumers(None, client, None, namespace, SystemClock())
        await consumers.declare(review_consumer("bot"))
        await consumers.declare(SLOTS)

        await js.publish(f"{namespace}.settled.bot.slot", b"")
        await js.publish(f"{namespace}.slot.daily", b"")
        while not all(info.num_pending for info in await consumers.infos()):
            pass  # the server counts a moment after it has stored
        assert not await consumers.idle()
        await js.delete_consumer(namespace, SLOTS.name)
        assert await consumers.idle()
        assert not await consumers.has_unread_requests()


@pytest.mark.parametrize(("path", "warns"), [("/api/v1/submissions", False), ("/upload", True)])
def test_following_another_kind_of_receiver_draws_a_warning(world, path, warns):
    url = world.receiver.base_url + path
    world.configure(routes={"bot": world.receiver.route(url=url, followReviews={"enabled": True})})

    loaded = load_config(world.directory / "config.json", world.env)

    assert ("followReviews" in str(loaded.warnings)) == warns
