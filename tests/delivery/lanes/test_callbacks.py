import asyncio
import threading

import pytest

from pixrelay_shared.eventlog.consumers import DONE, Later, route_consumer
from pixrelay_shared.events.delivery import RouteEvent
from tests.support.api import api_client
from tests.support.receiver import CUT, WEBHOOK, Receiver, Reply
from tests.support.waiting import LIMIT_S, eventually


@pytest.fixture
def caller():
    with Receiver() as running:
        yield running


def callback(bench, to, **details):
    return bench.notice("job_event", {"type": "job.accepted"}, to.base_url + WEBHOOK, **details)


async def handle(bench, delivery):
    """As one of several workers does."""
    handler = bench.consumers.queues[route_consumer("bot", "notice").name].handler
    return await handler(await bench.log.last(delivery.request_subject))


async def test_the_routes_headers_go_only_to_the_routes_origin(bench, receiver, caller):
    await callback(bench, receiver)
    await callback(bench, caller)

    await bench.run()

    [own], [other] = receiver.hooks, caller.hooks
    assert own.headers["authorization"] == f"Bearer {receiver.token}"
    assert "authorization" not in other.headers
    assert other.json == {"type": "job.accepted"}
    assert other.headers["x-pixivflow-delivery"] == "job-event"
    assert other.headers["x-idempotency-key"] == "key-job_event-102"


async def test_a_callers_url_is_no_template(start, receiver, caller):
    bench = await start(receiver.route(), env={"SECRET": "hidden"})
    await bench.notice("job_event", url=caller.base_url + "/${SECRET}")

    await bench.run()

    assert [request.path for request in caller.requests] == ["/$%7BSECRET%7D"]


@pytest.mark.parametrize(
    ("reply", "status", "attempts"),
    [
        (Reply(200, b""), "confirmed", 1),
        (Reply(409), "confirmed", 1),
        (Reply(401), "dead", 1),
        (Reply(404), "dead", 1),
        (Reply(429), "dead", 8),
        (Reply(503), "dead", 8),
        (CUT, "dead", 8),
    ],
)
async def test_the_status_decides_and_no_answer_pauses_the_route(
    bench, receiver, reply, status, attempts
):
    receiver.always(reply, path=WEBHOOK)
    delivery = await callback(bench, receiver)

    await bench.run(86400)

    assert (await bench.status(delivery), len(receiver.hooks)) == (status, attempts)
    assert bench.log.events(RouteEvent) == []


async def test_a_caller_that_is_down_holds_back_no_verdict(bench, receiver, caller):
    caller.stop()
    delivery = await callback(bench, caller)
    verdict = await bench.notice("verdict", {"disposition": "failed"})

    await bench.run()

    assert ((await bench.state(delivery)).spent, await bench.status(verdict)) == (1, "confirmed")
    assert await bench.pause("notice") is None


async def test_a_paused_lane_holds_back_only_callbacks_to_its_own_origin(bench, receiver, caller):
    receiver.stop()
    await bench.notice()
    own, other = await callback(bench, receiver, slot="a"), await callback(bench, caller, slot="b")
    await bench.run(60)
    assert (await bench.story(own), await bench.status(other)) == ([], "confirmed")

    receiver.start()
    await bench.run(40)

    assert await bench.status(own) == "confirmed"


async def test_an_event_waits_for_the_first_attempt_of_the_one_before(bench, caller):
    release = threading.Event()
    caller.answer(lambda _: release.wait(LIMIT_S) and Reply(503), path=WEBHOOK)
    first, second = await callback(bench, caller), await callback(bench, caller)
    assert isinstance(await handle(bench, second), Later)
    sending = asyncio.create_task(handle(bench, first))
    await eventually(lambda: caller.hooks)
    assert isinstance(await handle(bench, second), Later)

    release.set()
    await sending

    assert (await handle(bench, second), len(caller.hooks)) == (DONE, 2)


async def test_callbacks_that_hang_take_at_most_two_workers(bench, caller):
    release = threading.Event()
    caller.always(lambda _: release.wait(LIMIT_S) and Reply(200), path=WEBHOOK)
    *two, third = [await callback(bench, caller, slot=f"job-{n}") for n in range(3)]
    hanging = asyncio.gather(*(handle(bench, delivery) for delivery in two))
    await eventually(lambda: len(caller.hooks) == 2)

    assert isinstance(await handle(bench, third), Later)

    release.set()
    await hanging
    assert await handle(bench, third) == DONE


async def test_a_jobs_events_reach_its_callback_url_as_its_pages_show_them(world, caller):
    await world.start(schedulerRuntime={"mode": "external"})
    world.add()
    task = {"protocol_version": "1", "job_type": "candidate_search", "idempotency_key": "猫"}
    task |= {"params": {"target_id": "art"}, "callback_url": caller.base_url + WEBHOOK}

    async with api_client(world, "manual-token") as client:
        job = (await client.post("/jobs", json=task)).json()["job"]
        await world.consumers.settle()
        events = (await client.get(job["events_url"])).json()["events"]

    assert [hook.json for hook in caller.hooks] == events
    assert [event["type"] for event in events] == ["job.accepted", "job.started", "job.succeeded"]
