"""Keeps a route's `minSendIntervalMs` between its works. A work that waits holds no worker."""

from datetime import datetime, timedelta

from pixrelay_shared.deliveries.decider import LONGEST_WAIT
from pixrelay_shared.eventlog.clock import Clock

# A work this late for its turn was discarded, or went to another replica.
_OVERDUE = timedelta(seconds=2)
_SHORTEST_WAIT = timedelta(milliseconds=20)
# So that a shorter interval in a reloaded config soon takes effect.
_LONGEST_WAIT = timedelta(seconds=30)


class Pacer:
    """Gives the works of one lane their turns, oldest first."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last_send: datetime | None = None
        self._turns: dict[int, datetime] = {}

    def wait(self, seq: int, interval_ms: int) -> datetime | None:
        """Return when the request at `seq` should ask again, or None to send it now."""
        now = self._clock.now()
        interval = timedelta(seconds=min(interval_ms / 1000, LONGEST_WAIT.total_seconds()))
        self._turns = {
            other: at for other, at in self._turns.items() if other != seq and now < at + _OVERDUE
        }
        ahead = sum(other < seq for other in self._turns)
        rest = self._last_send + interval - now if self._last_send else timedelta()
        if not interval or (not ahead and rest <= timedelta()):
            self.restart()
            return None
        self._turns[seq] = now + min(max(rest, _SHORTEST_WAIT) + ahead * interval, _LONGEST_WAIT)
        return self._turns[seq]

    def restart(self) -> None:
        """Count the interval from now. A request can reach its receiver late in its attempt."""
        self._last_send = self._clock.now()
