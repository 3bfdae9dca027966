"""With real consumers, workers and files."""

import os
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pixrelay_shared.config import Subscription
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import route_consumer
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.audit import LogSealed
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.runtime import Runtime
from tests.delivery.bench import Bench, config_with
from tests.support.ports import free_port
from tests.support.receiver import WEBHOOK
from tests.support.subscriber import SECRET
from tests.support.waiting import eventually


@pytest.fixture
async def bench(nats_url, namespace, receiver):
    clock = SystemClock()
    async with connect(nats_url) as client:
        log = await JetStreamLog.open(client, namespace, clock)
        files = await JetStreamFiles.open(client, namespace)
        async with JetStreamConsumers.open(nats_url, client, log, namespace, clock) as consumers:
            bench = Bench(Runtime(log, files, consumers, clock, config_with(receiver.route()), {}))
            await bench.restart()
            yield bench
        await bench.service.close()


async def test_works_wait_out_an_outage_and_each_arrives_once(bench, receiver):
    page = os.urandom(1_500_000)
    receiver.stop()
    for _ in range(8):
        await bench.work({"page.png": page})
    withdrawn = await bench.work(withdrawable=True)
    await eventually(bench.pause)
    await bench.withdraw(withdrawn)

    receiver.start()
    await eventually(bench.consumers.idle)

    assert (await bench.pause(), await bench.status(withdrawn)) == (None, "discarded")
    assert [sent.files[0].content == page for sent in receiver.submissions] == [True] * 8
    assert len(receiver.reviews) == 8


async def test_four_workers_post_a_jobs_events_in_order(bench, receiver):
    for number in range(4):
        await bench.notice("job_event", {"number": number}, receiver.base_url + WEBHOOK)

    await eventually(bench.consumers.idle)

    assert [hook.json["number"] for hook in receiver.hooks] == [0, 1, 2, 3]


async def test_a_subscriber_that_is_down_keeps_no_host_awake(bench):
    subscription = Subscription(id="crm", url=f"http://127.0.0.1:{free_port()}", secret=(SECRET,))
    bench.runtime.config = replace(bench.runtime.config, subscriptions=(subscription,))
    await bench.service.start()
    seal = LogSealed(day=bench.clock.now().date(), through=0, digest="", seal="")
    await bench.log.append(subjects.SEALS, seal, after=0, cause=Cause("seal"))

    await bench.service.request_events()

    await eventually(lambda: paused(bench.log, "crm", "event"))
    assert await bench.consumers.idle()


@pytest.mark.parametrize(("lane", "counts"), [("work", True), ("event", False)])
async def test_a_subscribers_unread_request_holds_no_drain(bench, lane, counts):
    async def is_pending():  # the server tells a consumer only after it has answered the append
        return any(info.num_pending for info in await bench.consumers.infos())

    await bench.consumers.declare(route_consumer("unserved", lane))
    anything = LogSealed(day=bench.clock.now().date(), through=0, digest="", seal="")

    await bench.log.append(f"request.unserved.{lane}.a.b.c", anything, after=0, cause=Cause(""))

    await eventually(is_pending)
    assert await bench.consumers.has_unread_requests() is counts


async def test_a_removed_routes_consumers_go_and_resume_when_it_returns(bench, receiver):
    async def has_no_consumers():
        await bench.service.sync_routes()
        return await bench.consumers.positions() == {}

    await bench.work()
    await eventually(lambda: receiver.submissions)
    bench.reload(None)
    await bench.restart(linger=timedelta())
    await eventually(has_no_consumers)

    second = await bench.work()
    bench.reload(receiver.route())
    await bench.service.sync_routes()

    await eventually(bench.consumers.idle)
    delivered = sum(info.delivered.consumer_seq for info in await bench.consumers.infos())
    assert (await bench.status(second), delivered, len(receiver.submissions)) == ("confirmed", 1, 2)
