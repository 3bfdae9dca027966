"""Tells a consumer that has stopped from one that is only busy, or has nothing to do."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal

import nats.errors
from nats.aio.msg import Msg
from nats.js import JetStreamContext

from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.consumers import Consumer, Handler
from pixrelay_shared.jetstream.positions import ConsumerState

Stall = Literal["deleted", "not_pulling", "backlog_not_taken"]

# After one pull that brought nothing, an idle worker asks this often.
_LONG_PULL_S = 20
_PULL_ARRIVES_S = 1
PATIENCE = timedelta(seconds=30)
_LEAST_FAILED_PULL_S = 1


class Crew:
    """The workers of one consumer in one process. While no message comes, only one of them asks."""

    def __init__(self) -> None:
        self.pulling: set[Worker] = set()
        self.resting: set[Worker] = set()
        self._called = asyncio.Event()

    async def rest(self, worker: "Worker") -> None:
        self._called.clear()
        self.resting.add(worker)
        try:
            await self._called.wait()
        finally:
            self.resting.discard(worker)

    def wake(self) -> None:
        self._called.set()


class Worker:
    """Wraps the subscription of one FastStream pull loop, to watch and to pace that loop."""

    subscriber: Any
    subscription: JetStreamContext.PullSubscription

    def __init__(self, clock: Clock, crew: Crew) -> None:
        self._clock = clock
        self._crew = crew
        self._found_nothing = False
        self._pull: tuple[float, asyncio.Timeout] | None = None
        self._active_at = clock.now()
        self._pull_loop: asyncio.Task[object] | None = None
        self.is_busy = False

    def take_over(self, subscriber: Any) -> None:
        # FastStream has no hook in its pull loop, and does not document `subscription`.
        # test_a_pull_loop_that_has_died_is_replaced guards it.
        self.subscriber, self.subscription = subscriber, subscriber.subscription
        subscriber.subscription = self

    async def fetch(self, batch: int, timeout: float) -> list[Msg]:  # noqa: ASYNC109 - nats-py's
        crew, self._pull_loop = self._crew, asyncio.current_task()
        if self._found_nothing and crew.pulling:
            await crew.rest(self)
        elif self._found_nothing:
            timeout = _LONG_PULL_S
        self._active_at, started = self._clock.now(), time.monotonic()
        self._found_nothing = True
        crew.pulling.add(self)
        try:
            messages = await self._ask(batch, timeout)
        except Exception:
            # A pull on a deleted consumer can fail at once, and FastStream repeats it at once.
            await asyncio.sleep(started + _LEAST_FAILED_PULL_S - time.monotonic())
            raise
        finally:
            crew.pulling.discard(self)
        self._found_nothing = False
        crew.wake()
        return messages

    async def _ask(self, batch: int, wait_s: float) -> list[Msg]:
        try:
            async with asyncio.timeout(None) as deadline:
                self._pull = time.monotonic(), deadline
                return await self.subscription.fetch(batch, wait_s)
        except TimeoutError:
            raise nats.errors.TimeoutError from None  # the one that FastStream expects
        finally:
            self._pull = None

    def give_up_pull(self, *, sent_before: float) -> None:
        """End a pull that the server does not know, so that the worker asks again."""
        if self._pull and self._pull[0] < sent_before and not self._pull[1].expired():
            self._pull[1].reschedule(0)

    async def unsubscribe(self) -> None:
        await self.subscription.unsubscribe()

    @contextmanager
    def busy(self) -> Iterator[None]:
        self.is_busy = True
        try:
            yield
        finally:
            self.is_busy, self._active_at = False, self._clock.now()

    @property
    def has_died(self) -> bool:
        return self._pull_loop is not None and self._pull_loop.done()

    def is_alive(self, now: datetime) -> bool:
        is_excused = self.is_busy or self in self._crew.resting
        return not self.has_died and (is_excused or now - self._active_at < PATIENCE)


@dataclass
class ServedConsumer:
    """A consumer that this process has workers for."""

    consumer: Consumer
    handler: Handler
    wanted_workers: int = 0
    most_workers: int = 0
    workers: list[Worker] = field(default_factory=list)
    crew: Crew = field(default_factory=Crew)
    handled_through: int = 0
    stalled_rounds: int = 0
    """How many rounds of healing in a row have found it stalled."""
    _delivered: int = 0
    _backlog_since: datetime | None = None

    def examine(self, info: ConsumerState | None, now: datetime) -> Stall | None:
        if info is None:
            return "deleted"
        self.handled_through = info.handled_through
        delivered = info.delivered.consumer_seq
        if not self._could_take(info):
            self._backlog_since = None
        elif self._backlog_since is None or delivered != self._delivered:
            self._backlog_since = now
        self._delivered = delivered
        if sum(worker.is_alive(now) for worker in self.workers) < self.wanted_workers:
            return "not_pulling"
        if self._backlog_since and now - self._backlog_since >= PATIENCE:
            return "backlog_not_taken"
        return None

    @property
    def needs_more_workers(self) -> bool:
        may_grow = 0 < self.wanted_workers < self.most_workers
        return may_grow and all(worker.is_busy for worker in self.workers)

    def renew_lost_pulls(self, info: ConsumerState | None, listed_at: float) -> None:
        """Ask again if the server had no pull at that monotonic time, as when a leader dies."""
        if info is None or not info.num_waiting:
            for worker in self.workers:
                worker.give_up_pull(sent_before=listed_at - _PULL_ARRIVES_S)

    def workers_to_replace(self) -> list[Worker]:
        """Return the dead workers, and the idle ones too if the stall has lasted.

        One round is not enough, since every worker looks late after a suspend.
        """
        has_lasted = self.stalled_rounds > 1
        return [w for w in self.workers if w.has_died or (has_lasted and not w.is_busy)]

    def _could_take(self, info: ConsumerState) -> bool:
        """Whether an idle worker could take a message. A delayed one does not count."""
        is_full = 0 < info.config.max_ack_pending <= info.num_ack_pending
        has_idle_worker = not all(worker.is_busy for worker in self.workers)
        return bool(info.num_pending) and has_idle_worker and not is_full
