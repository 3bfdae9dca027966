"""Decides what to tell one alert URL, and when to try again. No I/O.

A message is the difference between what is wrong now and what the URL has been told. So a repeat
is harmless, and whatever gathers while the alert service is down becomes one message.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from pixrelay.alerts.faults import Sighting
from pixrelay_shared.events.alert import (
    AlertClaimed,
    AlertEvent,
    AlertFailed,
    AlertSent,
    News,
    Told,
)

SEND_TIMEOUT = timedelta(seconds=45)
LEASE = SEND_TIMEOUT + timedelta(seconds=15)
_FIRST_RETRY_S, _LONGEST_RETRY_S = 5, 900
# No message has room for more, and an event must stay small.
_MOST_EXPLAINED = 10


@dataclass(frozen=True)
class Pace:
    """The waits that follow from `alerts.afterMs`. Each comment gives the default."""

    after: timedelta  # 5 minutes

    @classmethod
    def of(cls, after_ms: int) -> "Pace":
        return cls(timedelta(milliseconds=after_ms))

    @property
    def round(self) -> timedelta:  # 5 seconds
        """Between two looks."""
        return _within(self.after / 10, 0.5, 5)

    @property
    def quiet(self) -> timedelta:  # 30 seconds
        """How long news must stay the same before it is sent, so that a flood is one message."""
        return _within(self.after / 10, 2, 30)

    @property
    def longest_hold(self) -> timedelta:  # 2 minutes
        return 4 * self.quiet

    @property
    def again(self) -> timedelta:  # an hour
        """Between two messages about a fault that recurs while it stands."""
        return 12 * _within(self.after, 2.5, 300)

    @property
    def heartbeat(self) -> timedelta:  # a minute
        return _within(self.after, 1, 60)


def _within(time: timedelta, least_s: float, most_s: float) -> timedelta:
    return min(max(time, timedelta(seconds=least_s)), timedelta(seconds=most_s))


def told_by(last: AlertEvent | None) -> Told:
    return last.told if last else Told()


def news_for(
    told: Told, sightings: Iterable[Sighting], gone: Collection[str], now: datetime, pace: Pace
) -> News:
    """Compare what is worth telling, and what is `gone`, with what has been told."""

    def is_news(seen: Sighting) -> bool:
        key = seen.fault.key
        has_recurred = seen.fault.mark > told.marks.get(key, 0)
        if key not in told.standing:
            return has_recurred or not seen.is_over
        return has_recurred and (key in gone or now >= told.standing[key] + pace.again)

    started = tuple(each.fault for each in sightings if is_news(each))
    ended = set(gone) & told.standing.keys() - {fault.key for fault in started}
    return News(started, tuple(sorted(ended)))


def claim(last: AlertEvent | None, news: News, now: datetime) -> AlertClaimed:
    """Take on the news, together with a message that has not been sent."""
    told = told_by(last)
    standing = {key: at for key, at in told.standing.items() if key not in news.ended}
    standing |= {fault.key: now for fault in news.started}
    marks = {f.key: max(f.mark, told.marks.get(f.key, 0)) for f in news.started if f.mark}
    unsent = last if isinstance(last, AlertClaimed | AlertFailed) else None
    return AlertClaimed(
        told=Told(standing, told.marks | marks),
        news=_merged(unsent.news if unsent else News(), news),
        attempt=unsent.attempt + 1 if unsent else 1,
        due_at=now + LEASE,
    )


def result(claimed: AlertClaimed, why_not: str | None, now: datetime) -> AlertSent | AlertFailed:
    """Record a send. The wait after a failure doubles from 5 seconds to 15 minutes."""
    if why_not is None:
        return AlertSent(told=claimed.told)
    wait_s = min(_FIRST_RETRY_S << min(claimed.attempt - 1, 16), _LONGEST_RETRY_S)
    return AlertFailed(
        told=claimed.told,
        news=claimed.news,
        attempt=claimed.attempt,
        due_at=now + timedelta(seconds=wait_s),
        why=why_not,
    )


def _merged(old: News, new: News) -> News:
    started = list({fault.key: fault for fault in (*old.started, *new.started)}.values())
    started[_MOST_EXPLAINED:] = [
        replace(f, problem="", remedy="") for f in started[_MOST_EXPLAINED:]
    ]
    still_over = set(old.ended) - {fault.key for fault in new.started}
    return News(tuple(started), tuple(sorted(still_over | set(new.ended))))
