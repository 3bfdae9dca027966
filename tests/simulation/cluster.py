"""Processes that crash and freeze, and a broker that leases messages as JetStream does."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from pixrelay_shared.eventlog.consumers import Done, Later
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events import subjects

ACK_WAIT_S = 10


class Chance:
    """Decides every fault, and notes those that happen. They cease when `calm` is set."""

    def __init__(self, random, clock, log):
        self.random, self.calm, self.faults = random, False, []
        self._clock, self._log = clock, log
        # Some seeds are quiet and some wild, and each leaves out some kinds of fault.
        self._intensity = random.choice([0.3, 1, 1, 2])
        self._weights = {}

    def of(self, fault, probability, where=""):
        weight = self._weights.setdefault(fault, self.random.choice([0, 1, 1, 3]))
        if self.calm or self.random.random() >= probability * weight * self._intensity:
            return False
        self.faults.append((self._clock.now(), len(self._log.records), f"{fault}: {where}"))
        return True


@dataclass
class _Queue:
    """The messages and workers of one consumer."""

    consumer: object
    unread: list = field(default_factory=list)
    due: dict = field(default_factory=dict)
    """Delivered and not acknowledged: when each returns."""
    holder: dict = field(default_factory=dict)
    workers: list = field(default_factory=list)
    """Those that wait for a message."""
    crews: Counter = field(default_factory=Counter)
    """How many workers each process has."""


class Broker:
    """Leases messages to workers, and delivers them again when a lease ends."""

    def __init__(self, log, chance):
        self._log, self._chance = log, chance
        self._loop = asyncio.get_running_loop()
        self.queues = {}
        self._deleted = {}

    def declare(self, consumer):
        if consumer.name not in self.queues:
            records = self._log.records[consumer.after :]
            wanted = (r.seq for r in records if subjects.matches(consumer.subject, r.subject))
            self._deleted.pop(consumer.name, None)
            self.queues[consumer.name] = _Queue(consumer, list(wanted))
        return self.queues[consumer.name]

    def delete(self, name):
        """Its later messages are still noted, so that the run waits for them."""
        queue = self.queues.pop(name)
        self._deleted[name] = _Queue(queue.consumer, queue.unread)

    @property
    def _all_queues(self):
        return [*self.queues.values(), *self._deleted.values()]

    def published(self, record):
        for queue in self._all_queues:
            if subjects.matches(queue.consumer.subject, record.subject):
                queue.unread.append(record.seq)
                self.dispatch(queue)

    @property
    def is_idle(self):
        return not any(queue.unread or queue.due for queue in self._all_queues)

    def dispatch(self, queue):
        now, limit = self._loop.time() + 1e-6, queue.consumer.max_in_flight
        while workers := [each for each in queue.workers if each.process.can_receive]:
            seq = next((seq for seq, at in queue.due.items() if at <= now), None)
            if seq is None and queue.unread and (limit < 0 or len(queue.due) < limit):
                seq = queue.unread.pop(0)
            if seq is None:
                return
            worker = self._chance.random.choice(workers)
            queue.workers.remove(worker)
            queue.due[seq], queue.holder[seq] = float("inf"), worker
            worker.receive(self._log.records[seq - 1])
            if self._chance.of("redelivery under a live lease", 0.005, queue.consumer.name):
                self.put_off(queue, seq, self._chance.random.random() / 20)

    def put_off(self, queue, seq, seconds):
        """Like a nak or a lease that runs out. Whoever held the message, it counts."""
        if seq in queue.due:
            queue.due[seq] = self._loop.time() + seconds
            self._loop.call_later(seconds, self.dispatch, queue)

    def stop_heartbeats(self, process, for_seconds=float("inf")):
        if for_seconds > ACK_WAIT_S:
            for queue in self.queues.values():
                for seq, worker in queue.holder.items():
                    if worker.process is process and queue.due.get(seq) == float("inf"):
                        self.put_off(queue, seq, ACK_WAIT_S)

    def answer(self, queue, seq, worker, handled, clock):
        is_holder = queue.holder.get(seq) is worker
        if not isinstance(handled, Done | Later) or self._chance.of(
            "lost ack", 0.01, queue.consumer.name
        ):
            if is_holder:
                self.put_off(queue, seq, ACK_WAIT_S)
        elif isinstance(handled, Later):
            wait = (handled.at - clock.now()).total_seconds()
            self.put_off(queue, seq, min(max(wait, 0.01), queue.consumer.longest_wait_s))
        else:
            queue.due.pop(seq, None)
            queue.holder.pop(seq, None)


class _Worker:
    """Handles one message at a time in a process."""

    def __init__(self, process, queue, handler):
        self.process, self._queue, self._handler = process, queue, handler

    def receive(self, record):
        self.process.spawn(self._handle(record))

    def wait_for_a_message(self):
        self._queue.workers.append(self)
        self.process.broker.dispatch(self._queue)

    async def _handle(self, record):
        process = self.process
        try:
            handled = await self._handler(record)
        except LogUnavailable:
            handled = Later(process.clock.now())
        await process.checkpoint()
        process.broker.answer(self._queue, record.seq, self, handled, process.clock)
        self.wait_for_a_message()


class Process:
    """One service. It is its own log, file store and consumers, so that each call can fail."""

    def __init__(self, name, world, on_death):
        self.name, self.clock, self.broker = name, world.clock, world.broker
        self._world, self._on_death = world, on_death
        self._log, self._chance = world.log, world.chance
        self._loop = asyncio.get_running_loop()
        self._tasks = {}  # in order, since a set would cancel them by their addresses
        self.is_alive, self._frozen_until = True, 0

    @property
    def can_receive(self):
        return self.is_alive and self._loop.time() + 1e-6 >= self._frozen_until

    def spawn(self, coroutine):
        task = self._loop.create_task(coroutine)
        self._tasks[task] = None
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task):
        del self._tasks[task]
        if not task.cancelled() and task.exception():
            self._world.bugs.append(f"{self.name} raised {task.exception()!r}")

    def stop(self):
        self.is_alive = False
        for task in self._tasks:
            task.cancel()

    async def checkpoint(self):
        """Wait while the process is frozen, and raise if it is dead."""
        while self.is_alive and not self.can_receive:  # noqa: ASYNC110 (it sleeps to the thaw)
            await asyncio.sleep(self._frozen_until - self._loop.time())
        if not self.is_alive:
            raise asyncio.CancelledError

    async def hazard(self, where, times=1):
        await self.checkpoint()
        if self._chance.of("crash", 0.008 * times, f"{self.name} {where}"):
            self.stop()
            self.broker.stop_heartbeats(self)
            self._on_death()
        elif self._chance.of("freeze", 0.006 * times, f"{self.name} {where}"):
            self.freeze(self._chance.random.choice([5, 15, 40]))
        await self.checkpoint()

    def freeze(self, seconds):
        self._frozen_until = max(self._frozen_until, self._loop.time() + seconds)
        self.broker.stop_heartbeats(self, seconds)
        for queue in self.broker.queues.values():
            self._loop.call_later(seconds, self.broker.dispatch, queue)

    async def append(self, subject, event, *, after, cause):
        name = type(event).__name__
        # So that writers interleave. Without fences, a longer wait shows the harm in fewer seeds.
        await asyncio.sleep(self._chance.random.random() / (100 if self._world.has_fences else 1))
        await self.hazard(f"before {name}")
        if not self._world.has_fences:
            last = await self._log.last(subject)
            after = last.seq if last else 0
        record = await self._log.append(subject, event, after=after, cause=cause)
        self.broker.published(record)
        await self.hazard(f"after {name}")
        if self._chance.of("append stored but not acknowledged", 0.005, name):
            raise LogUnavailable("no answer")
        return record

    async def read(self, subject, *, after=0):
        await self.checkpoint()
        return await self.answer(await self._log.read(subject, after=after), subject)

    async def last(self, subject):
        await self.checkpoint()
        return await self.answer(await self._log.last(subject), subject)

    async def get(self, seq):
        await self.checkpoint()
        return await self._log.get(seq)

    async def head(self):
        await self.checkpoint()
        return await self._log.head()

    async def answer(self, found, subject):
        """Sometimes delay an answer, so that it is stale and arrives after those to later reads."""
        if self._chance.of("a read's answer is late", 0.02, f"{self.name} {subject}"):
            await asyncio.sleep(self._chance.random.random())
            await self.checkpoint()
        return found

    def batches(self, subject=">", **options):
        return self._log.batches(subject, **options)

    async def declare(self, consumer):
        self.broker.declare(consumer)

    async def serve(self, consumer, handler, *, workers=1):
        queue = self.broker.declare(consumer)
        while queue.crews[self] < workers:
            queue.crews[self] += 1
            _Worker(self, queue, handler).wait_for_a_message()

    async def remove(self, consumer):
        await self.hazard(f"before removing {consumer.name}")
        if (queue := self.broker.queues.get(consumer.name)) is None:
            return
        others = [each for each in queue.workers if each.process is not self]
        if len(queue.workers) - len(others) == queue.crews[self]:
            queue.workers = others
            del queue.crews[self]
            if not (queue.due or any(process.is_alive for process in queue.crews)):
                self.broker.delete(consumer.name)

    async def positions(self):
        head, queues = await self.head(), self.broker.queues.items()
        return {name: min([*q.unread, *q.due], default=head + 1) - 1 for name, q in queues}

    async def declared_routes(self):
        return {q.consumer.route for q in self.broker.queues.values() if q.consumer.route}

    async def keep_calling(self, step, every=1):
        while True:
            await self.checkpoint()
            wait = 1
            with suppress(LogUnavailable):
                wait = await step() or every
            await asyncio.sleep(wait + 0.001)
