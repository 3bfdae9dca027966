"""Runs handlers on durable pull consumers, with FastStream.

Several of FastStream's defaults lose messages, so this module sets them all: manual acks, one
subscriber per worker, no stream declaration, and a connection that never gives up.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, Self

import msgspec
import nats.errors
import structlog
from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker, PullSub
from faststream.nats.message import NatsBatchMessage
from msgspec.structs import replace
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError

from pixrelay_shared.background import cancel
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.consumers import (
    Consumer,
    Done,
    Handled,
    Handler,
    Later,
    follows_reviews,
    posts_events,
)
from pixrelay_shared.eventlog.integrity import LogRewound
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.values import Lane
from pixrelay_shared.jetstream.connection import PersistentClient, connect
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.positions import ConsumerState, own_consumers
from pixrelay_shared.jetstream.stalls import ServedConsumer, Stall, Worker

logger = structlog.get_logger()

# A dead worker's message returns ACK_WAIT_S after its last beat.
ACK_WAIT_S = 10
_BEAT_S = 3
_SHUTDOWN_GRACE_S = 3
# A worker costs 35 KiB and a request to start, so any beyond these wait until they are needed.
_FIRST_WORKERS = 4
HEAL_S = 5
_ROUNDS_TO_HEAL = 12


class _Broker(NatsBroker):
    """A broker on our client, since FastStream's own closes for good on most server errors."""

    def __init__(self, client: PersistentClient) -> None:
        options: dict[str, Any] = {"apply_types": False, "serializer": None, "logger": None}
        super().__init__(servers=(), graceful_timeout=1, decoder=_undecoded, **options)
        self.client = client

    async def _connect(self) -> Client:
        # FastStream has no public way to take a client.
        # test_the_run_queue_holds_its_limit_across_workers guards this one.
        self.config.connect(self.client)
        return self.client


class JetStreamConsumers:
    """The `Consumers` of one process, which it also watches and heals."""

    def __init__(
        self, broker: _Broker, client: Client, log: JetStreamLog, namespace: str, clock: Clock
    ) -> None:
        self._broker = broker
        self._client = client
        self._log = log
        self._stream = namespace
        self._clock = clock
        self._served: dict[str, ServedConsumer] = {}
        self._last_seen: Record | None = None
        self._handling: set[asyncio.Task[Handled]] = set()
        self._stopping = False
        self._starting = asyncio.Lock()
        self.wrap: Callable[[Consumer, Handler], Handler] = lambda _, handler: handler
        """Is applied to each handler that is served from now on."""

    @classmethod
    @asynccontextmanager
    async def open(
        cls, url: str, client: PersistentClient, log: JetStreamLog, namespace: str, clock: Clock
    ) -> AsyncIterator[Self]:
        """Open a second connection for the workers. `client` manages the consumers."""
        async with connect(url, env=client.access.env, name="pixrelay-consumers") as second:
            broker = _Broker(second)
            await broker.start()
            consumers = cls(broker, client, log, namespace, clock)
            try:
                yield consumers
            finally:
                await consumers.stop()
                # `broker.stop` would also drain, which ends in a traceback on a silent connection.
                await asyncio.gather(*(_shut_down(each.stop()) for each in broker.subscribers))
                await _shut_down(second.flush())  # the last acks

    @property
    def connection(self) -> PersistentClient:
        return self._broker.client

    async def stop(self) -> None:
        """Let handlers finish for a moment, then hand their messages back."""
        self._stopping = True
        if self._handling:
            _, unfinished = await asyncio.wait(self._handling, timeout=_SHUTDOWN_GRACE_S)
            await cancel(*unfinished)

    async def declare(self, consumer: Consumer) -> None:
        config = api.ConsumerConfig(
            durable_name=consumer.name,
            description=msgspec.json.encode(consumer.route).decode() if consumer.route else None,
            filter_subject=f"{self._stream}.{consumer.subject}",
            ack_policy=api.AckPolicy.EXPLICIT,
            ack_wait=ACK_WAIT_S,
            max_ack_pending=consumer.max_in_flight,
            max_deliver=-1,
        )
        if consumer.after:
            config.deliver_policy = api.DeliverPolicy.BY_START_SEQUENCE
            config.opt_start_seq = consumer.after + 1
        js = self._client.jetstream()
        with nats_errors("declaring a consumer"):
            with suppress(NotFoundError):  # the start of one that exists cannot change
                known = (await js.consumer_info(self._stream, consumer.name)).config
                config.deliver_policy = known.deliver_policy
                config.opt_start_seq = known.opt_start_seq
            await js.add_consumer(self._stream, config)

    async def serve(self, consumer: Consumer, handler: Handler, *, workers: int = 1) -> None:
        await self.declare(consumer)
        served = self._served.setdefault(consumer.name, ServedConsumer(consumer, handler))
        served.consumer, served.handler = consumer, self.wrap(consumer, handler)
        served.most_workers = max(served.most_workers, workers)
        first = min(workers, max(_FIRST_WORKERS, consumer.max_in_flight))
        served.wanted_workers = max(served.wanted_workers, first)
        await self._start_workers(served)

    async def _start_workers(self, served: ServedConsumer) -> None:
        """Start the workers that are missing. One counts only once it has subscribed."""
        async with self._starting:
            # FastStream's `max_workers` would lease messages that then wait with no beat.
            while len(served.workers) < served.wanted_workers and not self._stopping:
                worker = Worker(self._clock, served.crew)
                subscriber = self._broker.subscriber(
                    f"{self._stream}.{served.consumer.subject}",
                    stream=JStream(self._stream, declare=False),
                    durable=served.consumer.name,
                    # As a batch of one, a message is spared a task group of its own.
                    pull_sub=PullSub(batch_size=1, timeout=5, batch=True),
                    ack_policy=AckPolicy.MANUAL,
                    no_reply=True,
                    persistent=False,  # the worker holds it, so the broker forgets a replaced one
                )
                subscriber(self._receiver(worker, served))
                with nats_errors("starting a consumer"):
                    await subscriber.start()
                    worker.take_over(subscriber)
                    served.workers.append(worker)

    async def remove(self, consumer: Consumer) -> None:
        async with self._starting:
            if served := self._served.get(consumer.name):
                if any(worker.is_busy for worker in served.workers):
                    return
                del self._served[consumer.name]
                served.wanted_workers = 0
                await asyncio.gather(*(_shut_down(w.subscriber.stop()) for w in served.workers))
        js = self._client.jetstream()
        with nats_errors("deleting a consumer"), suppress(NotFoundError):
            info = await js.consumer_info(self._stream, consumer.name)
            is_handling = info.num_ack_pending and not follows_reviews(consumer.name)
            # A process that serves it is pulling or handling. Were it away, it would heal this.
            if not (info.num_waiting or is_handling):
                await js.delete_consumer(self._stream, consumer.name)

    async def positions(self) -> dict[str, int]:
        return {info.name: info.handled_through for info in await self.infos()}

    async def stalls(self) -> dict[str, Stall]:
        """The consumers that this process serves but that do not consume, by name."""
        served = dict(self._served)  # one that is added meanwhile may be missing from the list
        listed_at, infos = time.monotonic(), {info.name: info for info in await self.infos()}
        async with self._starting:  # a worker that is subscribing now is not missing
            served = {name: each for name, each in served.items() if each.wanted_workers}
            for name in served.keys() & infos.keys():
                served[name].renew_lost_pulls(infos[name], listed_at)
            now = self._clock.now()
            found = {name: each.examine(infos.get(name), now) for name, each in served.items()}
        return {name: stall for name, stall in found.items() if stall}

    @property
    def served(self) -> list[Consumer]:
        return [each.consumer for each in self._served.values()]

    @property
    def beyond_healing(self) -> list[str]:
        """The consumers that a minute of healing has not brought back, while NATS answered."""
        served = self._served.items()
        return [name for name, each in served if each.stalled_rounds >= _ROUNDS_TO_HEAL]

    async def heal(self) -> None:
        """Declare deleted consumers again, and replace workers that have stopped."""
        newest = self._log.newest_seen
        stalls = await self.stalls()
        for name, served in self._served.items():
            served.stalled_rounds = served.stalled_rounds + 1 if name in stalls else 0
        if deleted := [name for name, stall in stalls.items() if stall == "deleted"]:
            await self._declare_again(deleted)
            return
        self._last_seen = newest
        for name, stall in stalls.items():
            if name in self._served:
                await self._replace_workers(self._served[name], stall)

    async def _replace_workers(self, served: ServedConsumer, stall: Stall) -> None:
        if served.stalled_rounds == 1:
            logger.warning("a consumer has stopped", consumer=served.consumer.name, cause=stall)
        stopped = served.workers_to_replace()
        served.workers = [worker for worker in served.workers if worker not in stopped]
        await asyncio.gather(*(_shut_down(worker.subscriber.stop()) for worker in stopped))
        await self._start_workers(served)

    async def _declare_again(self, deleted: list[str]) -> None:
        """Declare each consumer from where it was last seen, unless the log was replaced."""
        if (seen := self._last_seen) and await self._log.get(seen.seq) != seen:
            raise LogRewound(
                f"the event log has lost its consumers and event {seen.seq}: "
                "the NATS data was lost or replaced",
                remedy="Running on would send works again. Refill the log with "
                "`pixrelay restore BACKUP` or `--from-postgres`.",
            )
        for name in deleted:
            if (served := self._served.get(name)) is None:  # it was removed meanwhile
                continue
            after = min(served.handled_through, seen.seq if seen else 0)
            await self.declare(replace(served.consumer, after=after))
            served.renew_lost_pulls(None, time.monotonic())
            logger.warning("a deleted consumer was declared again", consumer=name)

    async def declared_routes(self) -> set[tuple[str, Lane]]:
        return {
            msgspec.json.decode(info.config.description, type=tuple[str, Lane])
            for info in await self.infos()
            if info.config.description
        }

    async def has_unread_requests(self) -> bool:
        lanes = (info for info in await self.infos() if info.config.description)
        return any(info.num_pending for info in lanes if not posts_events(info.name))

    async def idle(self) -> bool:
        infos = [info for info in await self.infos() if not follows_reviews(info.name)]
        return not any(
            info.num_pending or (info.num_ack_pending and not posts_events(info.name))
            for info in infos
        )

    async def infos(self) -> list[ConsumerState]:
        return await own_consumers(self._client, self._stream)

    def _receiver(self, worker: Worker, served: ServedConsumer) -> Callable[[Msg], Awaitable[None]]:
        async def receive(message: Msg) -> None:
            with worker.busy():
                await self._receive(message, served)
                if served.needs_more_workers:
                    served.wanted_workers = served.most_workers
                    with suppress(PixrelayError):  # healing starts those that are missing
                        await self._start_workers(served)

        return receive

    async def _receive(self, message: Msg, served: ServedConsumer) -> None:
        with suppress(nats.errors.Error):  # with no answer from us, the message returns
            if self._stopping:
                await message.nak(delay=1)
                return
            task = asyncio.create_task(self._handle(message, served))
            self._handling.add(task)
            task.add_done_callback(self._handling.discard)
            while not (await asyncio.wait([task], timeout=_BEAT_S))[0]:
                with suppress(nats.errors.Error):
                    await message.in_progress()
            match Later(self._clock.now()) if task.cancelled() else task.result():
                case Done():
                    await message.ack()
                case Later(at):
                    wait = (at - self._clock.now()).total_seconds()
                    await message.nak(delay=min(max(wait, 0.01), served.consumer.longest_wait_s))

    async def _handle(self, message: Msg, served: ServedConsumer) -> Handled:
        record = self._log.record_of(message)
        try:
            # An unreadable event waits, but not under a limit, where it would block the rest.
            if served.consumer.max_in_flight < 0:
                record.readable()
            return await served.handler(record)
        except PixrelayError as error:
            logger.error(error.problem, remedy=error.remedy, subject=record.subject)
        except Exception:
            logger.exception("a handler failed; its message will return", subject=record.subject)
        backoff = 2 ** min(message.metadata.num_delivered - 1, 5)
        return Later(self._clock.now() + timedelta(seconds=backoff))


async def _undecoded(message: NatsBatchMessage) -> Msg:
    """Pass the raw message on, since FastStream skips the handler if it fails to decode one."""
    return message.raw_message[0]


async def _shut_down(stopping: Coroutine[Any, Any, None]) -> None:
    """Give one step of stopping a moment to finish. Its errors no longer matter."""
    task = asyncio.create_task(stopping)
    try:
        await asyncio.wait([task], timeout=_SHUTDOWN_GRACE_S)
    finally:
        await cancel(task)
