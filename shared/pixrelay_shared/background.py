"""Loops that outlive the errors of one round, and how to stop a task for certain.

A cancellation can get lost: Python 3.11's `wait_for` drops one that arrives together with its
result, and both nats-py and psycopg wait that way.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import structlog

from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

_CANCEL_AGAIN_S = 0.5


async def repeat(
    step: Callable[[], Awaitable[float | None]],
    *,
    every: float,
    fatal: tuple[type[Exception], ...] = (),
) -> NoReturn:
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
        await asyncio.sleep(every if wait is None else wait)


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
