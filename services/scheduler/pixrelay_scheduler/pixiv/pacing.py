"""Spaces out an account's API requests, and holds them all back after a rate limit."""

import asyncio
import random
from datetime import timedelta

import structlog

from pixrelay_shared.eventlog.clock import Clock

log = structlog.get_logger()

_FIRST_PAUSE = 60.0
_LONGEST_PAUSE = 15 * 60.0


class Pacer:
    """Requests start `gap` seconds apart, plus up to 25%.

    A rate limit pauses them for 60 s, doubling to 15 min until a request gets through.
    """

    def __init__(self, clock: Clock, *, gap: float) -> None:
        self._clock = clock
        self._gap = gap
        self._queue = asyncio.Lock()
        self._not_before = clock.now()
        self._longest_wait = 0.0  # bounds a wait even if the system's clock is set back
        self._next_pause = _FIRST_PAUSE
        self._pauses = 0

    async def take_turn(self) -> int:
        """Wait until a request may start. Returns the number of the latest pause, for reports."""
        async with self._queue:
            pause = None
            while pause != self._pauses:  # a request in flight may start a pause meanwhile
                pause = self._pauses
                due_in = (self._not_before - self._clock.now()).total_seconds()
                if (wait := min(due_in, self._longest_wait)) > 0:
                    await self._clock.sleep(wait)
            self._hold(self._gap * random.uniform(1, 1.25))
            return self._pauses

    def limited(self, pause: int) -> None:
        if pause != self._pauses:
            return  # it left before the latest pause began, so that pause answers it too
        log.warning("pixiv_rate_limited", pause_seconds=self._next_pause)
        self._hold(max(self._next_pause, self._gap))
        self._pauses += 1
        self._next_pause = min(self._next_pause * 2, _LONGEST_PAUSE)

    def got_through(self, pause: int) -> None:
        if pause == self._pauses:
            self._next_pause = _FIRST_PAUSE

    def _hold(self, seconds: float) -> None:
        self._not_before = self._clock.now() + timedelta(seconds=seconds)
        self._longest_wait = seconds
