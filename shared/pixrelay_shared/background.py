"""Runs loops that outlive the errors of one round, watches tasks, and stops them for certain.

A cancellation can get lost: Python 3.11's `wait_for` drops one that arrives together with its
result, and both nats-py and psycopg wait that way.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, NoReturn, TypeVar

import structlog

from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

T = TypeVar("T")
Step = Callable[[], Awaitable[float | None]]

_CANCEL_AGAIN_S = 0.5
_TICK_S = 1
# Every wait for a server has a far shorter timeout, so an outage alone never gets here.
LONGEST_STEP_S = 600.0


class TaskDied(PixrelayError):
    """A task that the process cannot do without has ended."""

    def __init__(self, task: asyncio.Task[Any]) -> None:
        super().__init__(
            f"{task.get_name()} stopped unexpectedly",
            remedy="Start pixrelay again. Unfinished work resumes by itself.",
        )


class Supervisor:
    """Watches tasks that must run until they are stopped, and fails when one of them ends."""

    def __init__(self, fatal: tuple[type[Exception], ...] = ()) -> None:
        self._fatal = fatal
        self._tasks: list[asyncio.Task[Any]] = []
        self._running: dict[object, tuple[str, float]] = {}
        self._ended: asyncio.Future[asyncio.Task[Any]] = asyncio.get_running_loop().create_future()

    def watch(self, task: asyncio.Task[Any]) -> None:
        self._tasks.append(task)
        task.add_done_callback(self._note_the_end)

    def repeat(self, step: Step, *, every: float, within: float | None = None) -> None:
        """Run `step` in a watched loop, which only a `fatal` error ends.

        A round counts as hung after `within` seconds, by default ten minutes.
        """
        name = f"the loop {step.__qualname__}"

        async def timed() -> float | None:
            self._running[timed] = name, time.monotonic() + (within or LONGEST_STEP_S)
            try:
                return await step()
            finally:
                del self._running[timed]

        self.watch(asyncio.create_task(repeat(timed, every=every, fatal=self._fatal), name=name))

    @property
    def hung(self) -> list[str]:
        """The names of the loops whose current round has outlasted its time."""
        now = time.monotonic()
        return [name for name, deadline in self._running.values() if now > deadline]

    def _note_the_end(self, task: asyncio.Task[Any]) -> None:
        if not self._ended.done():
            self._ended.set_result(task)

    async def until(self, work: Coroutine[Any, Any, T]) -> T:
        """Await `work`, unless a watched task ends first, even one that is added meanwhile."""
        task = asyncio.create_task(work, name="the main task")
        try:
            awaited: list[asyncio.Future[Any]] = [task, self._ended]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
            if not self._ended.done():
                return result_of(task)
            ended = self._ended.result()
            result_of(ended)
            raise TaskDied(ended)
        finally:
            await cancel(task)

    async def stop(self) -> None:
        await cancel(*self._tasks)


def result_of(task: asyncio.Task[T]) -> T:
    """Return a finished task's result.

    A cancellation becomes an error, because it would otherwise pass for an orderly stop.
    """
    if task.cancelled():
        raise TaskDied(task)
    return task.result()


async def repeat(step: Step, *, every: float, fatal: tuple[type[Exception], ...] = ()) -> NoReturn:
    """Run `step`, wait `every` seconds or as long as it asks, and run it again.

    A problem that persists is logged once, not once a round.
    """
    reported = None
    while True:
        wait = None
        try:
            wait, reported = await step(), None
        except fatal:
            raise
        except PixrelayError as error:
            if reported != error.problem:
                logger.error(error.problem, remedy=error.remedy)
            reported = error.problem
        except Exception as error:
            if reported != repr(error):
                logger.exception("a background task failed and will run again")
            reported = repr(error)
        await asyncio.sleep(_towards_a_tick(every if wait is None else wait))


def _towards_a_tick(wait_s: float) -> float:
    """Shorten a wait by up to a tenth, so that all loops come to wake at the same moments.

    Waking costs an idle process more than the rounds of its loops do.
    """
    if not _TICK_S <= wait_s < inf:
        return wait_s
    return wait_s - min((asyncio.get_running_loop().time() + wait_s) % _TICK_S, wait_s / 10)


async def cancel(*tasks: asyncio.Task[object]) -> None:
    """Cancel the tasks until they have ended. Their results and errors are dropped."""
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        await asyncio.wait(running, timeout=_CANCEL_AGAIN_S)
    await asyncio.gather(*tasks, return_exceptions=True)


@contextmanager
def cancellable() -> Iterator[None]:
    """Raise at the end of the block a cancellation that was lost inside it."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    except Exception:
        if task.cancelling() <= before:
            raise
    if task.cancelling() > before:
        raise asyncio.CancelledError
