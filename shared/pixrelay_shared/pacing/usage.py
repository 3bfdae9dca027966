"""What all processes have lately asked of the Pixiv account, and what follows from it. No I/O."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_shared.config import TOKYO

FIRST_PAUSE_S = 60
LONGEST_PAUSE_S = 15 * 60
DAYS_KEPT = 40
SHORT_DAYS = 3


class Pause(Struct, frozen=True):
    """The wait that follows a rate limit. They are numbered from 1."""

    number: int
    at: datetime
    seconds: int

    def left_at(self, now: datetime) -> float:
        """Return the seconds that remain. A clock that is behind gets no more than all of them."""
        return min(max(self.seconds - (now - self.at).total_seconds(), 0), self.seconds)


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The account's shared state. It is stored, so a new field needs a default."""

    turns: int = 0
    """Grows with each paced request. It orders them where the processes' clocks would not."""
    pause: Pause | None = None
    """The latest, which may be long over."""
    next_pause_s: int = FIRST_PAUSE_S
    requests: dict[date, int] = {}

    @property
    def pauses(self) -> int:
        return self.pause.number if self.pause else 0

    def paused_until(self, now: datetime) -> datetime | None:
        left = self.pause.left_at(now) if self.pause else 0
        return now + timedelta(seconds=left) if left else None

    def used_on(self, now: datetime) -> int:
        return self.requests.get(day_of(now), 0)

    def is_over_budget(self, budget: int | None, now: datetime) -> bool:
        """Tell whether one more request would exceed the day's budget."""
        return budget is not None and self.used_on(now) >= budget

    def is_always_short(self, budget: int | None, now: datetime) -> bool:
        """Tell whether three days in a row have reached the budget. Today may be still to come."""
        last = now if self.is_over_budget(budget, now) else now - timedelta(days=1)
        days = (last - timedelta(days=ago) for ago in range(SHORT_DAYS))
        return all(self.is_over_budget(budget, day) for day in days)


def day_of(moment: datetime) -> date:
    """Return the day in Japan. It is Pixiv's, and the same for every schedule and replica."""
    return moment.astimezone(TOKYO).date()


def next_day(moment: datetime) -> datetime:
    """Return when the budget is next renewed."""
    return datetime.combine(day_of(moment) + timedelta(days=1), time(), TOKYO).astimezone(UTC)


def counted(usage: Usage, requests: Mapping[date, int]) -> Usage:
    """Add requests to their days. Those days always stay, whatever a wrong clock has left."""
    totals = Counter(usage.requests) + Counter(requests)
    kept = sorted(totals, key=lambda day: (day in requests, day))[-DAYS_KEPT:]
    return replace(usage, requests={day: totals[day] for day in sorted(kept)})


def limited(usage: Usage, pauses: int, at: datetime) -> Usage:
    """Begin a pause for a request that was refused, and that left after that many pauses."""
    if pauses != usage.pauses:
        return usage  # it left before the latest pause began, so that pause answers it too
    pause = Pause(pauses + 1, at, usage.next_pause_s)
    return replace(usage, pause=pause, next_pause_s=min(2 * pause.seconds, LONGEST_PAUSE_S))


def got_through(usage: Usage, pauses: int, at: datetime) -> Usage:
    """End the doubling, unless the request left before the latest pause."""
    if pauses != usage.pauses:
        return usage
    if usage.pause and usage.paused_until(at):  # it was waited out, but dated by a clock ahead
        usage = replace(usage, pause=replace(usage.pause, seconds=0))
    return replace(usage, next_pause_s=FIRST_PAUSE_S)
