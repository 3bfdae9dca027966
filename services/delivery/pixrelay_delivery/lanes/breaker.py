"""Pauses a lane when its route is at fault, and resumes it when the fault has gone."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from msgspec.structs import replace

from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.results import Blocked
from pixrelay_shared.eventlog.consumers import Later
from pixrelay_shared.eventlog.log import update_last
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import RouteEvent, RoutePaused, RouteResumed, recipient_name
from pixrelay_shared.events.values import Lane
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

_FIRST_DELAY_S = 1
_LONGEST_PROBE_DELAY_S = 30
# A trial costs an upload and two events, where a probe costs one small request.
_LONGEST_TRIAL_DELAY_S = 300
_TRUSTED_FOR = timedelta(seconds=2)
# NATS cannot redeliver a delayed message early, so it returns this often to notice a reload.
_RECHECK_S = 5
_RECHECKS_PER_S = 20
_SPACING_S = 0.02
# A lane has nothing waiting once every request is this late in coming back.
_OVERDUE = timedelta(seconds=10)
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

Probe = Callable[[bool], Awaitable[Blocked | None]]
"""Its argument says whether the lane is paused."""


@dataclass(frozen=True)
class Permit:
    """Allows one request to be sent."""

    trial: bool = False
    """The lane is paused, and this one request finds out whether it need be."""


class CircuitBreaker:
    """Lets all requests through, or while the lane is paused one probe or trial at a time.

    The log says whether the lane is paused. The timing is kept only in memory, so a probe writes
    no event, and a restart probes at once.
    """

    def __init__(self, runtime: Runtime, route: str, lane: Lane, probing: asyncio.Lock) -> None:
        self._runtime = runtime
        self.route, self.lane = route, lane
        self._subject = subjects.route(route, lane)
        self._name = recipient_name(route, lane)
        self._probing = probing
        self._config = runtime.config
        self._trusted_until = self._next_try = self._not_before = _LONG_AGO
        self._delay_s = 0
        self._probe_failed = self._on_trial = False
        self._waiting: list[int] = []
        self._expected_at = runtime.clock.now()

    @asynccontextmanager
    async def enter(self, record: Record, probe: Probe) -> AsyncIterator[Permit | Later]:
        """Yield a permit to send the request, or the time at which to ask again."""
        async with self._probing:
            admission = await self._admit(record, probe)
        try:
            yield admission
        finally:
            if admission == Permit(trial=True):
                self._on_trial = False

    async def hold_back(self, record: Record, fault: Blocked) -> Later:
        """Pause the lane for a fault that is known without asking the receiver."""

        async def probe(_is_paused: bool) -> Blocked:
            return fault

        self.require_probe()
        async with self.enter(record, probe):
            return self.wait(record)

    async def blocked(self, record: Record, fault: Blocked, permit: Permit) -> None:
        """Pause the lane, because a permitted request met a fault of the route."""
        # Requests that were under way together count as one.
        if permit.trial or self._next_try <= self._runtime.clock.now():
            self._back_off(_LONGEST_TRIAL_DELAY_S)
        await self._pause(record, fault, until=self._honour(fault))

    async def answered(self, record: Record, permit: Permit) -> None:
        """Resume the lane if the request, which met no fault of the route, was its trial."""
        # Any other request began before the pause, and says nothing about it.
        if permit.trial:
            await self._resume(record)

    def require_probe(self) -> None:
        self._trusted_until = _LONG_AGO

    def wait(self, record: Record) -> Later:
        """Say when to come back: just after the next probe, behind the older requests."""
        place = bisect_left(self._waiting, record.seq)
        if self._waiting[place : place + 1] != [record.seq]:
            self._waiting.insert(place, record.seq)
        now = self._runtime.clock.now()
        turn = self._next_try if self._next_try > now else now + timedelta(seconds=_FIRST_DELAY_S)
        recheck = now + timedelta(seconds=max(_RECHECK_S, len(self._waiting) / _RECHECKS_PER_S))
        until = turn + timedelta(seconds=place * _SPACING_S) if turn <= recheck else recheck
        self._expected_at = max(self._expected_at, until)
        return Later(until)

    async def probe_if_idle(self, probe: Callable[[], Awaitable[Blocked | None]]) -> None:
        """Probe a paused lane that has no waiting request to do so, or it would never resume."""
        async with self._probing:
            if self._on_trial or self._runtime.clock.now() < self._expected_at + _OVERDUE:
                return
            last = await self._runtime.log.last(self._subject)
            if last is None or not isinstance(last.readable(), RoutePaused):
                return
            if self._runtime.clock.now() < self._asked_until(last.event):
                return
            if fault := await probe():
                self._honour(fault)
                self._probe_failed = True
                await self._pause(last, fault)
            else:
                await self._resume(last)
                self._trust()

    async def _admit(self, record: Record, probe: Probe) -> Permit | Later:
        now = self._runtime.clock.now()
        if self._config is not self._runtime.config:
            self._config = self._runtime.config
            self._trusted_until = self._next_try = _LONG_AGO
            self._delay_s = 0
        if now < self._trusted_until:
            return Permit()
        pause = await paused(self._runtime.log, self.route, self.lane)
        is_paused = pause is not None
        self._next_try = max(self._next_try, self._asked_until(pause))
        if is_paused and (self._on_trial or now < self._next_try):
            return self.wait(record)
        if fault := await probe(is_paused):
            self._back_off(_LONGEST_PROBE_DELAY_S)
            self._honour(fault)
            self._probe_failed = True
            await self._pause(record, fault)
            return self.wait(record)
        # Some faults, such as a blocked token, show only in the answer to a real request.
        if is_paused and not self._probe_failed:
            self._on_trial = True
            return Permit(trial=True)
        if is_paused:
            await self._resume(record)
        self._trust()
        return Permit()

    def _back_off(self, longest_s: int) -> None:
        self._delay_s = min(max(2 * self._delay_s, _FIRST_DELAY_S), longest_s)
        self._next_try = self._runtime.clock.now() + timedelta(seconds=self._delay_s)

    def _honour(self, fault: Blocked) -> datetime | None:
        """Note the end of the wait that the receiver asked for, if it did, and return it."""
        if not fault.answer.retry_after_s:
            return None
        until = self._runtime.clock.now() + timedelta(seconds=fault.answer.retry_after_s)
        self._next_try = self._not_before = max(self._not_before, until)
        return until

    def _asked_until(self, pause: object) -> datetime:
        """The log carries a receiver's wish to other replicas, and across a restart."""
        stored = pause.until if isinstance(pause, RoutePaused) else None
        return max(self._not_before, stored or _LONG_AGO)

    def _trust(self) -> None:
        self._trusted_until = self._runtime.clock.now() + _TRUSTED_FOR
        self._next_try, self._delay_s, self._probe_failed = _LONG_AGO, 0, False
        self._waiting.clear()

    async def _pause(self, record: Record, fault: Blocked, until: datetime | None = None) -> None:
        self.require_probe()
        event = RoutePaused(
            route=self.route,
            lane=self.lane,
            cause=fault.cause,
            problem=f"{self._name} is paused: {fault.problem}",
            remedy=fault.remedy,
            at=self._runtime.clock.now(),
            until=until,
        )
        if await self._append(record, event):
            logger.error(event.problem, remedy=event.remedy, route=self.route, lane=self.lane)

    async def _resume(self, record: Record) -> None:
        if await self._append(record, RouteResumed(route=self.route, lane=self.lane)):
            logger.info(f"{self._name} is resumed", route=self.route, lane=self.lane)

    async def _append(self, record: Record, event: RouteEvent) -> bool:
        async def if_changed(last: Record | None) -> RouteEvent | None:
            known = last.readable() if last else None
            return event if _changes(event, known) else _prolonged(event, known)

        old, new = await update_last(self._runtime.log, self._subject, if_changed, record.as_cause)
        return new is not old and _changes(event, old and old.event)


def _changes(event: RouteEvent, last: object) -> bool:
    if not isinstance(last, RoutePaused):
        return isinstance(event, RoutePaused)
    if isinstance(event, RouteResumed) or last.cause != event.cause:
        return True
    # An outage's changing symptoms are not recorded, but each config mistake has its own remedy.
    return event.cause == "misconfigured" and last.problem != event.problem


def _prolonged(event: RouteEvent, last: object) -> RoutePaused | None:
    """Return the pause that stands with its new `until`, if the receiver has named a later one."""
    if isinstance(event, RoutePaused) and isinstance(last, RoutePaused):
        is_later = (event.until or _LONG_AGO) > (last.until or _LONG_AGO)
        return replace(event, at=last.at) if is_later else None
    return None
