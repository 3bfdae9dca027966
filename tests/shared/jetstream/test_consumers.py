"""Which consumers count as stopped, and how they heal, on a real nats-server."""

import asyncio
from datetime import timedelta

import httpx
import nats.errors
import pytest
from msgspec.structs import replace
from nats.js import JetStreamContext

from pixrelay_delivery.web.app import create_app
from pixrelay_shared.background import cancel
from pixrelay_shared.eventlog.consumers import DONE, SLOTS, Later, run_queue
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.slot import PassEnded, RunRequested
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.stalls import PATIENCE, Crew, Worker
from pixrelay_shared.web.monitor import NotConsuming
from tests.support.api import monitor_of
from tests.support.clock import FakeClock
from tests.support.relay import Relay
from tests.support.waiting import eventually


class Rig:
    """The workers' connection goes through `relay`, and the log's does not."""

    def __init__(self, client, log, consumers, clock, relay):
        self.client, self.js = client, client.jetstream()
        self.log, self.consumers, self.clock, self.relay = log, consumers, clock, relay
        self.handled = []

    async def handle(self, record):
        self.handled.append(record.subject)
        return DONE

    async def append(self, *subjects):
        for subject in subjects:
            event = RunRequested(slot_id="slot", pass_number=1)
            if subject.startswith("slot."):
                event = PassEnded(pass_number=1, at=self.clock.now())
            await self.log.append(subject, event, after=0, cause=Cause("slot"))

    def workers(self, consumer):
        return self.consumers._served[consumer.name].workers

    async def stalls_much_later(self, consumer):
        """As if that long had passed, in which the idle workers went on asking."""
        await self.consumers.stalls()
        self.clock.advance(PATIENCE.total_seconds())
        for worker in self.workers(consumer):
            worker._active_at = self.clock.now()
        return await self.consumers.stalls()


@pytest.fixture
async def rig(nats_url, namespace):
    clock = FakeClock()
    with Relay(nats_url) as relay:
        async with connect(nats_url) as client:
            log = await JetStreamLog.open(client, namespace, clock)
            async with JetStreamConsumers.open(relay.url, client, log, namespace, clock) as running:
                yield Rig(client, log, running, clock, relay)


async def test_a_deleted_consumer_is_reported_and_heals_from_where_it_was(rig, namespace):
    await rig.consumers.serve(SLOTS, rig.handle)
    await rig.append("slot.a")
    await eventually(rig.consumers.idle)
    await rig.consumers.heal()

    await rig.js.delete_consumer(namespace, SLOTS.name)
    await rig.append("slot.b")
    assert await rig.consumers.stalls() == {"pixrelay-slots": "deleted"}
    await rig.consumers.heal()

    await eventually(rig.consumers.idle)
    assert (rig.handled, await rig.consumers.stalls()) == (["slot.a", "slot.b"], {})


async def test_no_consumer_is_declared_again_on_a_log_that_was_replaced(rig, namespace):
    await rig.consumers.serve(SLOTS, rig.handle)
    await rig.append("slot.a")
    await rig.consumers.heal()
    await rig.js.delete_stream(namespace)
    await JetStreamLog.open(rig.client, namespace, rig.clock)
    await rig.append("slot.a")

    with pytest.raises(LogRewound):
        await rig.consumers.heal()

    assert await rig.consumers.infos() == []


async def test_workers_beyond_the_first_four_start_once_those_have_all_been_busy(rig):
    turns = asyncio.Semaphore(0)

    async def wait_for_a_turn(record):
        await rig.handle(record)
        await turns.acquire()
        return DONE

    await rig.consumers.serve(SLOTS, wait_for_a_turn, workers=8)
    await rig.append(*(f"slot.{number}" for number in range(12)))
    await eventually(lambda: len(rig.handled) == 4)
    assert len(rig.workers(SLOTS)) == 4

    turns.release()

    await eventually(lambda: len(rig.handled) == 1 + 8)
    assert (len(rig.workers(SLOTS)), await rig.consumers.stalls()) == (8, {})
    for _ in range(11):
        turns.release()
    await eventually(rig.consumers.idle)


async def test_a_pull_that_fails_at_once_is_not_repeated_at_once():
    class Deleted:
        async def fetch(self, batch, timeout):  # noqa: ASYNC109
            raise nats.errors.NoRespondersError

    worker = Worker(FakeClock(), Crew())
    worker.subscription = Deleted()

    pull = asyncio.create_task(worker.fetch(1, 5))

    assert not (await asyncio.wait([pull], timeout=0.1))[0]
    with pytest.raises(nats.errors.NoRespondersError):
        await pull


async def test_a_pull_loop_that_has_died_is_a_stall_and_one_that_asks_is_not(rig):
    before = asyncio.all_tasks()
    await rig.consumers.serve(SLOTS, rig.handle)
    await rig.append("slot.a")
    await eventually(rig.consumers.idle)
    [loop] = [t for t in asyncio.all_tasks() - before if "_consume_pull" in repr(t.get_coro())]
    loop.cancel()
    await rig.consumers.serve(run_queue(1), rig.handle)
    await rig.append("run.a.1")
    await eventually(rig.consumers.idle)

    rig.clock.advance(PATIENCE.total_seconds())
    await rig.append("run.a.2")
    await eventually(rig.consumers.idle)

    assert await rig.consumers.stalls() == {"pixrelay-slots": "not_pulling"}


async def test_a_pull_loop_that_has_died_is_replaced(rig):
    before = asyncio.all_tasks()
    await rig.consumers.serve(SLOTS, rig.handle)
    await rig.append("slot.a")
    await eventually(rig.consumers.idle)
    await cancel(*(t for t in asyncio.all_tasks() - before if "_consume_pull" in repr(t)))

    await rig.consumers.heal()

    await rig.append("slot.b")
    await eventually(lambda: rig.handled == ["slot.a", "slot.b"])
    assert await rig.consumers.stalls() == {}


async def test_a_worker_that_looks_late_is_replaced_only_if_it_stays_so(rig):
    await rig.consumers.serve(SLOTS, rig.handle)
    await rig.append("slot.a")
    await eventually(rig.consumers.idle)
    [first] = rig.workers(SLOTS)
    rig.clock.advance(PATIENCE.total_seconds())

    await rig.consumers.heal()
    assert rig.workers(SLOTS) == [first]
    await rig.consumers.heal()

    assert rig.workers(SLOTS) != [first]
    assert await rig.consumers.stalls() == {}


@pytest.mark.parametrize("mended_by", ["serving again", "healing"])
async def test_a_subscribe_that_failed_once_is_made_again(rig, monkeypatch, mended_by):
    async def time_out(*_, **__):
        raise nats.errors.TimeoutError

    with monkeypatch.context() as patch:
        patch.setattr(JetStreamContext, "pull_subscribe", time_out)
        with pytest.raises(LogUnavailable, match="starting a consumer"):
            await rig.consumers.serve(SLOTS, rig.handle)

    if mended_by == "healing":
        await rig.consumers.heal()
    else:
        await rig.consumers.serve(SLOTS, rig.handle)

    await rig.append("slot.a")
    await eventually(lambda: rig.handled == ["slot.a"])


async def test_a_backlog_that_idle_workers_do_not_get_is_a_stall(rig, namespace):
    await rig.consumers.serve(SLOTS, rig.handle)
    rig.relay.down()
    await rig.js.delete_consumer(namespace, SLOTS.name)  # and with it any pull still waiting
    await rig.consumers.declare(SLOTS)
    await rig.append("slot.a")

    assert await rig.consumers.stalls() == {}
    assert await rig.stalls_much_later(SLOTS) == {"pixrelay-slots": "backlog_not_taken"}


@pytest.mark.parametrize(
    ("consumer", "kind", "workers"),
    [(SLOTS, "slot", 1), (run_queue(1), "run", 2)],
    ids=["every worker is busy", "the limit is reached"],
)
async def test_a_backlog_behind_a_long_download_is_no_stall(rig, consumer, kind, workers):
    started, finished = asyncio.Event(), asyncio.Event()

    async def download(_):
        started.set()
        await finished.wait()
        return DONE

    await rig.consumers.serve(consumer, download, workers=workers)
    await rig.append(f"{kind}.a", f"{kind}.b")
    await started.wait()

    stalls, [info] = await rig.stalls_much_later(consumer), await rig.consumers.infos()
    finished.set()

    assert (stalls, info.num_pending) == ({}, 1)


async def test_messages_that_a_paused_route_puts_off_are_no_stall(rig):
    async def put_off(record):
        await rig.handle(record)
        return Later(rig.clock.now() + timedelta(hours=1))

    await rig.consumers.serve(SLOTS, put_off)
    await rig.append("slot.a", "slot.b")
    await eventually(lambda: len(rig.handled) == 2)

    assert await rig.stalls_much_later(SLOTS) == {}


async def test_readiness_names_the_consumer():
    async def check():
        raise NotConsuming({"pixrelay-slots": "deleted"})

    app = create_app(monitor_of(check))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        answer = await client.get("http://127.0.0.1/ready")

    assert answer.status_code == 503
    assert answer.json() == {"status": "not_ready", "stalled": {"pixrelay-slots": "deleted"}}


@pytest.fixture
def short_first_pulls(monkeypatch):
    """The first pull of each worker comes back empty at once, as it would after 5 s."""
    fetch, asked = JetStreamContext.PullSubscription.fetch, set()

    async def fetch_briefly(self, batch, wait_s):
        is_first = self not in asked
        asked.add(self)
        return await fetch(self, batch, 0.01 if is_first else wait_s)

    monkeypatch.setattr(JetStreamContext.PullSubscription, "fetch", fetch_briefly)


async def test_one_idle_worker_asks_and_a_message_brings_all_back(rig, short_first_pulls):
    together = asyncio.Barrier(3)

    async def meet(record):
        await together.wait()
        return await rig.handle(record)

    await rig.consumers.serve(SLOTS, meet, workers=3)
    crew = rig.consumers._served[SLOTS.name].crew
    await eventually(lambda: (len(crew.pulling), len(crew.resting)) == (1, 2))
    rig.clock.advance(PATIENCE.total_seconds())
    next(iter(crew.pulling))._active_at = rig.clock.now()
    assert "not_pulling" not in (await rig.consumers.stalls()).values()

    await rig.append("slot.a", "slot.b", "slot.c")

    await eventually(lambda: len(rig.handled) == 3)


async def test_a_long_pull_that_the_server_has_lost_is_made_again(rig, monkeypatch):
    fetch, lost = JetStreamContext.PullSubscription.fetch, asyncio.Event()

    async def lose_the_first(self, *arguments):
        if not lost.is_set():
            lost.set()
            await asyncio.Event().wait()
        return await fetch(self, *arguments)

    async def has_healed():
        await rig.consumers.heal()
        return rig.handled

    monkeypatch.setattr(JetStreamContext.PullSubscription, "fetch", lose_the_first)
    await rig.consumers.serve(SLOTS, rig.handle)
    await lost.wait()
    await rig.append("slot.a")

    assert await eventually(has_healed) == ["slot.a"]


async def test_a_consumer_is_deleted_only_when_no_process_serves_it(rig, nats_url, namespace):
    async def is_gone():
        await other.remove(SLOTS)
        return await other.positions() == {}

    async def is_pulled():
        return all(each.num_waiting for each in await other.infos())

    opening = JetStreamConsumers.open(nats_url, rig.client, rig.log, namespace, rig.clock)
    async with opening as other:
        await other.serve(SLOTS, rig.handle)
        await rig.append("slot.a")
        await eventually(other.idle)
        await eventually(is_pulled)
        await rig.consumers.serve(SLOTS, rig.handle)

        await rig.consumers.remove(SLOTS)
        assert (rig.consumers.served, await other.positions()) == ([], {SLOTS.name: 1})
        await eventually(is_gone)

        await other.heal()
        assert await other.positions() == {}


async def test_a_consumer_with_a_busy_handler_is_not_removed(rig):
    started, finished = asyncio.Event(), asyncio.Event()

    async def upload(_):
        started.set()
        await finished.wait()
        return DONE

    await rig.consumers.serve(SLOTS, upload)
    await rig.append("slot.a")
    await started.wait()

    await rig.consumers.remove(SLOTS)

    assert (rig.consumers.served, await rig.consumers.positions()) == ([SLOTS], {SLOTS.name: 0})
    finished.set()


async def test_a_new_consumer_starts_past_its_given_sequence(rig):
    await rig.append("slot.a", "slot.b")

    await rig.consumers.serve(replace(SLOTS, after=1), rig.handle)

    await eventually(rig.consumers.idle)
    assert rig.handled == ["slot.b"]
