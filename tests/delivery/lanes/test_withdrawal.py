import asyncio
import threading
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from pixrelay_shared.eventlog.consumers import Later, route_consumer
from tests.support.api import api_client
from tests.support.receiver import error
from tests.support.waiting import LIMIT_S, eventually

KEY = "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"


async def test_a_withdrawal_may_come_before_its_request(bench, receiver):
    earlier = await bench.work()
    await bench.withdraw(replace(earlier, item="illustration-102"))
    await bench.run()

    delivery = await bench.work(withdrawable=True)
    await bench.run()

    assert await bench.story(delivery) == ["DeliveryDiscarded"]
    assert len(receiver.submissions) == 1
    assert await bench.consumers.idle()


async def test_only_a_withdrawable_request_is_withdrawn(bench):
    delivery = await bench.work()
    await bench.withdraw(delivery)

    await bench.run()

    assert await bench.status(delivery) == "confirmed"


@pytest.mark.parametrize(("status", "may_have_arrived"), [(503, True), (400, False)])
async def test_a_waiting_or_dead_delivery_is_discarded_at_once(
    bench, receiver, status, may_have_arrived
):
    receiver.answer(error(status, "trouble"))
    delivery = await bench.work(withdrawable=True)
    await bench.run()

    await bench.withdraw(delivery)
    await bench.run()

    assert await bench.status(delivery) == "discarded"
    assert (await bench.last(delivery)).may_have_arrived == may_have_arrived


async def test_a_withdrawal_during_the_probe_stops_the_attempt(bench, receiver):
    release = threading.Event()
    receiver.answer(
        lambda ask: release.wait(LIMIT_S) and receiver.like_telepost(ask), path="/ready"
    )
    delivery = await bench.work(withdrawable=True)
    probing = asyncio.create_task(bench.consumers.step())
    await eventually(lambda: receiver.requests)

    await bench.withdraw(delivery)
    release.set()
    await probing

    assert await bench.story(delivery) == ["DeliveryDiscarded"]


@pytest.mark.parametrize(("reply", "status"), [(None, "confirmed"), (error(503, ""), "discarded")])
async def test_an_attempt_under_way_ends_first(bench, receiver, reply, status):
    release = threading.Event()
    receiver.answer(lambda sent: release.wait(LIMIT_S) and (reply or receiver.like_telepost(sent)))
    delivery = await bench.work(withdrawable=True)
    sending = asyncio.create_task(bench.consumers.step())
    await eventually(lambda: receiver.submissions)

    await bench.withdraw(delivery)
    handler = bench.consumers.queues[route_consumer("bot", "work").name].handler
    assert isinstance(await handler(await bench.log.last(delivery.withdrawal_subject)), Later)
    release.set()
    await sending
    await bench.run()

    assert (await bench.status(delivery), len(receiver.submissions)) == (status, 1)


async def test_a_cancelled_job_sends_nothing_and_frees_its_work_and_files(world):
    await world.start(schedulerRuntime={"mode": "external"})
    work, world.receiver.ready = world.add(), False
    task = {"protocol_version": "1", "job_type": "candidate_search", "idempotency_key": KEY}
    async with api_client(world, "manual-token") as client:
        accepted = await client.post("/jobs", json=task | {"params": {"target_id": "art"}})
        await world.consumers.settle(within=60)
        assert world.files.contents

        await client.post(f"/jobs/{quote(accepted.json()['job']['job_id'])}/cancel")
    world.receiver.ready = True
    await world.consumers.settle()

    assert (world.receiver.submissions, world.files.contents) == ([], {})
    assert (await world.run()).status == "success"
    assert world.reviewed == [work.id]
