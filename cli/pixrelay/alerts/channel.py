"""Sends the messages of one alert URL: claim, send, record.

The claim is fenced, so one of any number of processes sends. It is also a lease: if its process
dies before recording the result, another sends the message. That may repeat a message, which is
better than losing one.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime, timedelta

import structlog

from pixrelay.alerts import decider
from pixrelay.alerts.decider import Pace
from pixrelay.alerts.stores import Entry, Store
from pixrelay_shared.background import cancel
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.eventlog.log import Conflict, LogUnavailable
from pixrelay_shared.events.alert import AlertClaimed, AlertFailed, AlertSent, News

logger = structlog.get_logger()

Send = Callable[[News], Awaitable[str | None]]
"""Returns None if the message was taken, else why not."""

# After an outage of NATS, a claim's owner gets this long to record that it has sent the message.
_TIME_TO_RECORD = timedelta(seconds=15)
_RECORD_AGAIN_S = 0.5
_LAST_SEND_S = 5


class Channel:
    """Holds news back until it has settled, and has at most one message under way."""

    def __init__(self, name: str, store: Store, clock: Clock) -> None:
        self.store = store
        self._name, self._clock = name, clock
        self._sending: asyncio.Task[None] | None = None
        self._held: tuple[object, ...] = ()
        self._held_since = self._changed_at = clock.now()
        self._watching_since: datetime | None = None
        self._is_hurried = True

    async def offer(self, entry: Entry, news: News, send: Send, pace: Pace) -> None:
        """Send the news if it is time. Load `entry` before looking for the faults.

        The fence then refuses a view that is older than another process's message.
        """
        now, (last, fence) = self._clock.now(), entry
        self._watching_since = self._watching_since or now
        has_settled = self._has_settled(news, now, pace)
        if self._sending:
            if not self._sending.done():
                return
            finished, self._sending = self._sending, None
            finished.result()
        match last:
            case AlertClaimed():
                is_due = now >= max(last.due_at, self._watching_since + _TIME_TO_RECORD)
            case AlertFailed():
                is_due = self._is_hurried or now >= last.due_at
            case _:
                is_due = has_settled
        self._is_hurried = False
        if not is_due:
            return
        # A fault that has only just gone may be back in a moment.
        claimed = decider.claim(last, news if has_settled else News(news.started), now)
        with suppress(Conflict):
            fence = await self.store.append(claimed, after=fence)
            self._sending = asyncio.create_task(self._deliver(claimed, fence, send))

    def hurry(self) -> None:
        """Try a failed message again at once, as after a start, since its URL may be mended."""
        self._is_hurried = True

    def interrupt(self) -> None:
        """Start the waits afresh, since this process could not look for a while."""
        self._held, self._watching_since = (), None

    async def flush(self) -> None:
        """Wait for the message that is under way."""
        if self._sending:
            await asyncio.wait([self._sending])

    async def close(self) -> None:
        """Give a message under way a moment to finish, or the next process would repeat it."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_SEND_S):
                await self.flush()
        if self._sending:
            await cancel(self._sending)

    def _has_settled(self, news: News, now: datetime, pace: Pace) -> bool:
        content = (*((fault.key, fault.mark) for fault in news.started), *news.ended)
        if content != self._held:
            self._held_since = self._held_since if self._held else now
            self._held, self._changed_at = content, now
        due = min(self._changed_at + pace.quiet, self._held_since + pace.longest_hold)
        return bool(content) and now >= due

    async def _deliver(self, claimed: AlertClaimed, fence: int, send: Send) -> None:
        result = decider.result(claimed, await send(claimed.news), self._clock.now())
        if isinstance(result, AlertSent):
            started = [fault.key for fault in claimed.news.started]
            logger.info(f"alerted {self._name}", started=started, ended=claimed.news.ended)
        else:
            remedy = "pixrelay keeps trying. Check the URL with `pixrelay alerts test`."
            logger.error(f"cannot alert {self._name}: {result.why}", remedy=remedy)
        self._held = ()
        with suppress(Conflict):  # another process has taken the message over
            while True:
                try:
                    await self.store.append(result, after=fence)
                    return
                except LogUnavailable:
                    await asyncio.sleep(_RECORD_AGAIN_S)
