import asyncio
from datetime import UTC, datetime, timedelta


class FakeClock:
    """A clock that moves only when told to, or when someone sleeps on it."""

    def __init__(self, now=datetime(2026, 1, 5, 2, 0, tzinfo=UTC)):
        self._now = now
        self.sleeps = []

    def now(self):
        return self._now

    def advance(self, seconds):
        self._now += timedelta(seconds=seconds)

    async def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.advance(max(seconds, 0))
        await asyncio.sleep(0)
