"""Tells since when this process has been running without a break."""

from datetime import datetime, timedelta

from pixrelay_shared.eventlog.clock import Clock

BEAT_S = 1
_LONGEST_GAP = timedelta(seconds=5)


class Uptime:
    """The time of this process's last break. Slots' time limits count from it.

    A gap between two beats shows a break of any kind: a suspended machine, a paused container, a
    stopped process. The monotonic clock would show only the first.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._since = clock.now()
        self._last_beat: datetime | None = None

    async def beat(self) -> None:
        """Call it every `BEAT_S`. Until the first call, only the start counts as a break."""
        self._since, self._last_beat = self.since, self._clock.now()

    @property
    def since(self) -> datetime:
        # On waking, a handler may ask before the next beat has run.
        now = self._clock.now()
        return now if self._last_beat and now - self._last_beat > _LONGEST_GAP else self._since
