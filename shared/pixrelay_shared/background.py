"""Loops that outlive the errors of one round."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NoReturn

import structlog

from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()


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
