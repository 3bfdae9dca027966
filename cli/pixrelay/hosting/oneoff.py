"""Follows the slots that a command opens, and starts any service that they need."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta

from pixrelay.hosting.host import Host
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.background import cancel, result_of
from pixrelay_shared.config import Schedule
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.deliveries.subscriptions import delivery_of, is_for
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.actors import Actor, acting
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import delivery, request
from pixrelay_shared.events.delivery import Ending
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.values import DeliveryId
from pixrelay_shared.jetstream.presence import Service, processes

_CHECK_S = 0.5
# A pause from an earlier run is probed at once, and may be over by then.
_PROBE_TIME = timedelta(seconds=4)
# A subscriber's events are kept for the next service, so a run waits only briefly for one.
_SUBSCRIBER_TIME = timedelta(seconds=10)


class OneOff:
    """Follows slots until each has an outcome and nothing is left to send."""

    def __init__(
        self,
        host: Host,
        on_event: Callable[[Record], None],
        on_pause: Callable[[delivery.RoutePaused], None],
    ) -> None:
        self._host = host
        self._log, self._clock = host.runtime.log, host.runtime.clock
        self._on_event, self._on_pause = on_event, on_pause
        self._not_started: dict[Service, Callable[[], Awaitable[object]]] = {
            "delivery": host.start_delivery,
            "scheduler": host.start_scheduler,
        }
        self._unsent: dict[DeliveryId, datetime] = {}
        self._part_posted: dict[DeliveryId, datetime] = {}
        self._reported: set[delivery.RoutePaused] = set()
        self._outcomes: dict[str, SlotOutcome | None] = {}

    async def run(self, schedule: Schedule, actor: Actor) -> SlotOutcome:
        head = await self._log.head()  # first, since a service may at once post an earlier work
        await self._start_missing_services()
        with acting(actor):  # no further, since what the services then do is not the actor's
            opened = await Triggers(self._host.runtime, Slots(self._log)).one_off(schedule)
        [outcome] = await self.follow([opened.slot_id], after=head)
        return outcome

    async def follow(self, slot_ids: Sequence[str], *, after: int) -> list[SlotOutcome]:
        """Return the outcomes of slots that were opened past the sequence `after`."""
        self._outcomes = dict.fromkeys(slot_ids)
        following = asyncio.create_task(self._read(after), name="the task that follows the slot")
        try:
            while not (await asyncio.wait([following], timeout=_CHECK_S))[0]:
                await self._start_missing_services()
                await self._check_pauses()
                await self._leave_paused_chats()
                self._leave_slow_subscribers()
                if self._is_over:
                    break
            else:
                result_of(following)
        finally:
            await cancel(following)
        return list(filter(None, self._outcomes.values()))

    @property
    def _is_over(self) -> bool:
        # To stop its own delivery service now would leave part of some slot's work in a chat.
        is_posting = self._part_posted and "delivery" not in self._not_started
        return all(self._outcomes.values()) and not self._unsent and not is_posting

    async def _read(self, after: int) -> None:
        async with aclosing(self._log.batches(after=after, follow=True)) as batches:
            while not self._is_over:
                for record in await anext(batches):
                    self._track_messages(record)
                    if record.correlation_id in self._outcomes:
                        self._on_event(record)
                        self._track(record)

    def _track(self, record: Record) -> None:
        for subscription in self._host.runtime.config.subscriptions:
            if is_for(subscription, record):
                self._unsent[delivery_of(subscription.id, record)] = self._clock.now()
        match event := record.event:
            case request.DeliveryRequested() | request.NotificationRequested():
                self._unsent[event.delivery] = self._clock.now()
            case delivery.AttemptFailed() if event.delivery.lane != "work" and event.spent:
                # The slot has its outcome. A notice's retries are for the next service to make.
                if event.retry_at - self._clock.now() > _PROBE_TIME:
                    self._unsent.pop(event.delivery, None)
            case _ if isinstance(event, Ending):
                self._unsent.pop(event.delivery, None)
            case SlotOutcome():
                self._outcomes[event.slot_id] = event

    def _track_messages(self, record: Record) -> None:
        event = record.event
        if isinstance(event, delivery.MessageStarted | delivery.MessagePosted):
            self._part_posted[event.delivery] = self._clock.now()
        elif isinstance(event, Ending | delivery.AttemptFailed):
            self._part_posted.pop(event.delivery, None)

    async def _start_missing_services(self) -> None:
        """Start each service that does not answer, even one that stops during the run.

        A replica beside a slow service does no harm, while a frozen one would never finish.
        """
        backend = self._host.backend
        for service in list(self._not_started):
            if not await processes(backend.nats, backend.settings.namespace, service, most=1):
                await self._not_started.pop(service)()

    async def _check_pauses(self) -> None:
        probed_by = self._clock.now() - _PROBE_TIME
        for waiting in [each for each, since in self._unsent.items() if since <= probed_by]:
            pause = await paused(self._log, waiting.route, waiting.lane)
            if pause is None:
                continue
            if waiting.lane == "work" and pause.cause in ("unauthorized", "misconfigured"):
                raise PixrelayError(
                    pause.problem,
                    remedy=f"{pause.remedy}\nThe delivery is kept, and `pixrelay up` will send it.",
                )
            if pause not in self._reported:
                self._reported.add(pause)
                self._on_pause(pause)
            if waiting.lane != "work":
                self._unsent.pop(waiting, None)

    async def _leave_paused_chats(self) -> None:
        for waiting, since in list(self._part_posted.items()):
            is_stalled = since + _PROBE_TIME < self._clock.now()
            if is_stalled and await paused(self._log, waiting.route, waiting.lane):
                self._part_posted.pop(waiting, None)

    def _leave_slow_subscribers(self) -> None:
        for waiting, since in list(self._unsent.items()):
            if waiting.lane == "event" and since + _SUBSCRIBER_TIME < self._clock.now():
                del self._unsent[waiting]
