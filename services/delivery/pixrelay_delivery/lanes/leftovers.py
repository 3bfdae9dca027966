"""Decides which consumers that the config has no use for are still served, and retires the rest."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from pixrelay_shared.deliveries.retirements import Retirements
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import RouteResumed
from pixrelay_shared.events.routes import Duty
from pixrelay_shared.runtime import Runtime

Key = tuple[str, Duty]

# Slots that began under the old config still make requests for a while.
LINGER = timedelta(minutes=5)


class Leftovers:
    """The consumers of former routes, names and subscriptions, and of reviews no longer followed.

    The log has a consumer's position before it is deleted. So whatever comes later, even during
    the deletion, lies past that position, and brings the consumer back.
    """

    def __init__(self, runtime: Runtime, retirements: Retirements, linger: timedelta) -> None:
        self._log, self._consumers, self._clock = runtime.log, runtime.consumers, runtime.clock
        self._retirements = retirements
        self._linger = linger
        self._needed_at: dict[Key, datetime] = {}
        self._gone_at: dict[Key, int] = {}
        """The log's head when a deleted consumer was last found to have nothing to do."""

    async def sift(self, leftovers: Iterable[Key]) -> tuple[set[Key], dict[Key, int]]:
        """Return those to serve, and the positions of those to retire."""
        head, positions = await self._log.head(), await self._consumers.positions()
        now, needed_at, spent = self._clock.now(), {}, {}
        for key in sorted(leftovers):
            consumer = self._retirements.consumer(*key)
            position = positions.get(consumer.name, consumer.after)
            is_absent = consumer.name not in positions
            # One that is absent but was never retired is new, from a replica with a newer config.
            is_gone = is_absent and key in self._retirements.positions
            if is_absent and (key[1] == "reviews" or self._gone_at.get(key) == head):
                continue
            last = await self._log.last(consumer.subject)
            newest = last.seq if last else 0
            if await self._has_work(key, is_behind=newest > position):
                needed_at[key] = now
            elif is_gone:
                self._gone_at[key] = head
            else:
                needed_at[key] = self._needed_at.get(key, now)
                if now - needed_at[key] >= self._linger:
                    spent[key] = min(position, newest)
        self._needed_at = needed_at
        return needed_at.keys() - spent.keys(), spent

    async def retire(self, key: Key, position: int) -> None:
        await self._retirements.record(*key, position)
        await self._consumers.remove(self._retirements.consumer(*key))

    async def _has_work(self, key: Key, *, is_behind: bool) -> bool:
        route, duty = key
        if duty == "reviews":  # open ones wait in the log until they are followed again
            return False
        if is_behind:
            return True
        pause = await self._log.last(subjects.route(route, duty))  # only its handler can end it
        return pause is not None and not isinstance(pause.event, RouteResumed)
