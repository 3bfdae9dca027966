"""Lets the real services live through the past weeks, on a clock that skips the waiting."""

from collections.abc import Callable, Iterator
from contextlib import aclosing
from datetime import UTC, datetime, time, timedelta
from random import Random
from typing import cast
from zoneinfo import ZoneInfo

from pixrelay.demo import channel
from pixrelay.demo.reviewers import Reviewers
from pixrelay.hosting.backend import Backend
from pixrelay.hosting.host import hosting
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import Consumer, Handled, Handler, Later, follows_reviews
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.outcome import DeliveryOutcome
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.jetstream.consumers import JetStreamConsumers

# What goes wrong, by the number of fires that are still to come.
_REFUSED = {3}
_DOWN = {9, 10, 11}
_NOTHING_POSTED = {5, 6, 17, 18}
_UNDECIDED = 2  # the reviewers have not got round to the latest yet


class PastClock(SystemClock):
    """Runs at the usual pace, some time behind. It can only be moved forwards."""

    def __init__(self, behind: timedelta) -> None:
        self._behind = behind

    def now(self) -> datetime:
        return super().now() - self._behind

    def skip_to(self, moment: datetime) -> None:
        self._behind = min(self._behind, max(super().now() - moment, timedelta()))


async def live_through(
    backend: Backend,
    clock: PastClock,
    pixiv: PixivSimulator,
    reviewers: Reviewers,
    on_progress: Callable[[float], None],
) -> None:
    """Fire each schedule at each of its times up to the present, and report the share done."""
    fires, random = list(_fires(clock.now())), Random(1)
    async with hosting(backend) as host:
        cast(JetStreamConsumers, host.runtime.consumers).wrap = _impatient
        await host.start_delivery()
        ticker = (await host.start_scheduler()).ticker
        await ticker.tick()
        for done, fire in enumerate(fires, 1):
            if (left := len(fires) - done) in _DOWN:
                continue
            clock.skip_to(fire)
            _post_for(fire, pixiv, random, is_quiet=left in _NOTHING_POSTED)
            reviewers.refuses_next = left in _REFUSED
            reviewers.delay = timedelta(days=left < _UNDECIDED)
            head = await backend.log.head()
            await ticker.tick()
            confirmed = await _slots_finished(backend.log, after=head)
            if not reviewers.delay:
                clock.skip_to(fire + timedelta(minutes=random.randrange(10, 200)))
                await _verdicts_given(backend.log, confirmed, after=head)
            on_progress(done / len(fires))
    clock.skip_to(datetime.now(UTC) + timedelta(days=1))
    reviewers.delay = timedelta(seconds=15)
    for tag in ("風景", "星空", "旅行記"):  # for those who trigger a slot or backfill
        channel.post_works(pixiv, tag, 8, random)


def _fires(start: datetime) -> Iterator[datetime]:
    zone, end = ZoneInfo(channel.ZONE), datetime.now(UTC)
    for day in range((end - start).days + 2):
        date = start.astimezone(zone).date() + timedelta(days=day)
        times = (datetime.combine(date, time(hour), zone) for hour in channel.HOURS.values())
        yield from (each for each in times if start < each <= end)


def _post_for(fire: datetime, pixiv: PixivSimulator, random: Random, *, is_quiet: bool) -> None:
    if fire.hour == channel.HOURS["morning"]:
        channel.post_works(pixiv, "風景", random.randint(2, 4), random)
        return
    channel.post_works(pixiv, "星空", 0 if is_quiet else 1, random)
    if fire.isoweekday() == 7:
        channel.post_works(pixiv, "旅行記", 2, random)


def _impatient(consumer: Consumer, handler: Handler) -> Handler:
    """Make a review's message return at once, since NATS would time its wait by the real clock."""

    async def handle(record: Record) -> Handled:
        result = await handler(record)
        return Later(record.time) if isinstance(result, Later) else result

    return handle if follows_reviews(consumer.name) else handler


async def _slots_finished(log: EventLog, *, after: int) -> int:
    """Wait for the slots that opened after a sequence. Return how many works they delivered."""
    slots = await log.read("slot.>", after=after)
    waiting = {each.correlation_id for each in slots if isinstance(each.event, SlotOpened)}
    async with aclosing(log.batches("outcome.>", after=after, follow=True)) as batches:
        while waiting:
            waiting -= {each.correlation_id for each in await anext(batches)}
    settled = [each.event for each in await log.read("settled.>", after=after)]
    return sum(isinstance(e, DeliveryOutcome) and e.result == "confirmed" for e in settled)


async def _verdicts_given(log: EventLog, number: int, *, after: int) -> None:
    async with aclosing(log.batches("verdict.>", after=after, follow=True)) as batches:
        while number > 0:
            number -= len(await anext(batches))
