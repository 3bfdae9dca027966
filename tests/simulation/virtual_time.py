"""An event loop that never waits: when nothing is ready, its time jumps to the next timer."""

import asyncio
from datetime import UTC, datetime, timedelta

START = datetime(2026, 1, 5, 2, 0, 30, tzinfo=UTC)


class VirtualLoop(asyncio.BaseEventLoop):
    """It overrides private methods of asyncio's, since no public hook replaces the selector."""

    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._selector = self

    def time(self):
        return self._now

    def select(self, timeout):
        assert timeout is not None, "every task waits, and no timer is set"
        self._now += timeout
        return []

    def run_in_executor(self, _executor, work, *args):
        """Run it here: virtual time would rush on while a real thread works."""

        async def run():
            return work(*args)

        return self.create_task(run())

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


class VirtualClock:
    """The services' clock, which shows the loop's time."""

    def __init__(self, loop):
        self._loop = loop

    def now(self):
        return START + timedelta(seconds=self._loop.time())

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)
