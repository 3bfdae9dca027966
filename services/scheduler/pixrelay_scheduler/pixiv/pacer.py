"""Gives API requests their turns: within the pace, the pause and the budget of the whole account.

It follows the pace of a chat, where a fence on shared state gives each turn to one replica. But a
gap is timed from when this process learns of the last turn, so no two clocks need to agree on it.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import partial
from random import Random

import structlog
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import BudgetExhausted
from pixrelay_shared.config import Network
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.pacing.usage import Usage, counted, day_of, got_through, limited
from pixrelay_shared.pacing.usage_store import UsageStore

log = structlog.get_logger()

_JITTER = 1.25
# Behind another process, one that looked only once in a gap would seldom be first.
_LOOKS_PER_GAP = 10


class Pacer:
    """Starts API requests `requestPacingMs` apart, plus up to 25%.

    A rate limit pauses them for 60 s, doubling to 15 min until a request gets through. With no
    pace and no budget a turn writes nothing, and `save` stores the count later.
    """

    def __init__(
        self, clock: Clock, store: UsageStore, network: Callable[[], Network], random: Random
    ) -> None:
        self.on_pause: Callable[[float], None] = lambda _: None
        """Gets the seconds that remain of each pause, whichever process began it."""
        self._clock, self._store, self._network = clock, store, network
        self._random = random
        self._queue, self._saving = asyncio.Lock(), asyncio.Lock()
        self._seen = Usage()
        self._looked_at: datetime | None = None
        self._is_behind_another = False
        self._not_before = clock.now()
        self._longest_wait = 0.0  # bounds a wait even if the system's clock is set back
        self._unsaved_requests: Counter[date] = Counter()
        self._unsaved_limit: Callable[[Usage], Usage] | None = None

    async def take_turn(self, *, counts: bool = True) -> int:
        """Wait until a request may start, and return the number of pauses so far.

        One that `counts` raises `BudgetExhausted` instead if the day has no request left.
        """
        async with self._queue:
            while not await self._try_turn(counts):
                await self._sleep()
            return self._seen.pauses

    async def limited(self, pauses: int) -> None:
        """Pause the account. If NATS is away, that is stored before this process's next turn."""
        self._unsaved_limit = partial(limited, pauses=pauses, at=self._clock.now())
        await self.save()

    async def got_through(self, pauses: int) -> None:
        decide = partial(got_through, pauses=pauses, at=self._clock.now())
        if decide(self._seen) != self._seen:
            with suppress(LogUnavailable):  # the reply is good, and the next one tries again
                await self._store.update(decide)

    async def save(self) -> None:
        """Store what only this process knows so far."""
        async with self._saving:
            if limit := self._unsaved_limit:
                self._notice(await self._store.update(limit))
                if self._unsaved_limit is limit:
                    self._unsaved_limit = None
            if requests := self._unsaved_requests.copy():
                await self._store.update(partial(counted, requests=requests))
                self._unsaved_requests -= requests

    async def _try_turn(self, counts: bool) -> bool:
        budget = self._network().daily_request_budget
        is_stored = bool(self._gap or budget)
        if is_stored or self._unsaved_limit:
            await self.save()
        is_free = False

        def decide(usage: Usage) -> Usage:
            nonlocal is_free
            now = self._clock.now()
            if counts and budget and usage.is_over_budget(budget, now):
                raise BudgetExhausted(budget)
            self._notice(usage)
            is_free = self._wait <= 0
            if not (is_free and is_stored):
                return usage
            return counted(replace(usage, turns=usage.turns + 1), {day_of(now): int(counts)})

        usage = await self._store.update(decide)
        # A request in flight may have met a rate limit while the turn was being stored.
        if not is_free or self._unsaved_limit or self._wait > 0:
            return False
        if not is_stored:
            self._unsaved_requests[day_of(self._clock.now())] += counts
        self._seen, self._is_behind_another = usage, False
        self._hold(self._gap * self._random.uniform(1, _JITTER))
        return True

    async def _sleep(self) -> None:
        wait, not_before = max(self._wait, 0), self._not_before
        if self._is_behind_another and wait <= self._gap * _JITTER:
            wait = min(wait, self._gap / _LOOKS_PER_GAP)
        await self._clock.sleep(wait)
        if self._not_before is not_before:  # or a request in flight has begun a pause meanwhile
            self._longest_wait -= wait

    def _notice(self, usage: Usage) -> None:
        """Wait for the turns and the pause that are new to this process."""
        now, seen = self._clock.now(), self._seen
        if usage.turns != seen.turns:
            self._is_behind_another = True
            self._hold(self._gap * self._random.uniform(1, _JITTER))
        if (pause := usage.pause) and pause != seen.pause:
            left = pause.left_at(now)
            if self._looked_at:  # it began since then, however far ahead this clock is
                left = max(left, replace(pause, at=self._looked_at).left_at(now))
            if left:
                log.warning("pixiv_rate_limited", pause_seconds=round(left))
                self.on_pause(left)
                self._hold(left)
        self._seen, self._looked_at = usage, now

    def _hold(self, seconds: float) -> None:
        self._longest_wait = max(seconds, self._wait)
        self._not_before = self._clock.now() + timedelta(seconds=self._longest_wait)

    @property
    def _wait(self) -> float:
        return min((self._not_before - self._clock.now()).total_seconds(), self._longest_wait)

    @property
    def _gap(self) -> float:
        return self._network().request_pacing_ms / 1000
