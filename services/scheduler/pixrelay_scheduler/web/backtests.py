"""Runs backtests for the console and the API, inside a scheduler that has slots to run."""

import asyncio
import time
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.results import Backtest
from pixrelay_scheduler.backtest.run import backtest
from pixrelay_scheduler.web.long_work import LongWork, Progress, Unfinished
from pixrelay_shared.background import cancel
from pixrelay_shared.errors import UsageError
from pixrelay_shared.runtime import Runtime

USUAL_PERIOD = timedelta(days=30)
_LONGEST_WAIT_S = 60
_ABANDONED_AFTER_S = 10
_KEPT_S = 600
_MOST = 4
_OUTDATED = (
    "The log has grown since this backtest began, and its later events are left out. "
    "The same request gets this result for ten minutes, and after that a new one."
)


class _Run(LongWork[Backtest]):
    """One backtest, which begins when it has the turn."""

    def __init__(
        self,
        turn: asyncio.Lock,
        runtime: Runtime,
        texts: Sequence[str],
        since: datetime | None,
        target: str | None,
    ) -> None:
        self.config, self.progress = runtime.config, Progress()
        self.asked_at = time.monotonic()
        self.is_long = False
        self.expiry: asyncio.TimerHandle | None = None
        changes = read_changes(self.config, texts)
        start = since or runtime.clock.now() - USUAL_PERIOD

        async def work() -> Backtest:
            async with turn:
                return await backtest(
                    runtime.log, changes, since=start, target_id=target, on_progress=self._note
                )

        super().__init__(work())

    def _note(self, done: int, total: int) -> None:
        self.progress = Progress(done, total)


class Backtests:
    """Runs one at a time. It takes keys, never a file."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._turn = asyncio.Lock()
        self._runs: dict[Hashable, _Run] = {}

    async def run(
        self, runtime: Runtime, texts: Sequence[str], since: datetime | None, target: str | None
    ) -> Backtest:
        """Wait for a new backtest, for at most a minute with its wait for the turn."""
        run = _Run(self._turn, runtime, texts, since, target)
        self._drop_the_abandoned()
        try:
            if await run.ends_within(_LONGEST_WAIT_S):
                return run.result()
        finally:
            await cancel(run.task)
        raise UsageError(
            f"the backtest did not finish in {_LONGEST_WAIT_S} s",
            remedy="Add wait=false and ask until it has, or run `pixrelay backtest`.",
        )

    async def ask(
        self,
        key: Hashable,
        runtime: Runtime,
        texts: Sequence[str],
        since: datetime | None,
        target: str | None,
    ) -> Backtest:
        """Return the backtest of this key, or raise `Unfinished` while it runs on.

        The key is the request as it was spelt, since a time such as `7d` moves. A result that took
        more than a moment is kept for ten minutes, so that turning its pages does not repeat it.
        """
        key = key, id(runtime.config)  # a run holds its config, so no other can have that id
        if (run := self._runs.get(key)) is None:
            self._make_room()
            run = self._runs[key] = _Run(self._turn, runtime, texts, since, target)
            run.task.add_done_callback(partial(self._keep, key))
        run.asked_at = time.monotonic()
        if not await run.ends_within(self._patience_s):
            run.is_long = True
            self._drop_the_abandoned(sparing=run)
            raise Unfinished(run.progress)
        is_kept = run.is_long and not (run.task.cancelled() or run.task.exception())
        if not is_kept and self._runs.get(key) is run:
            self._drop(key)
        result = run.result()
        if is_kept and await runtime.log.head() > run.progress.total:
            return replace(result, notes=[*result.notes, _OUTDATED])
        return result

    async def stop(self) -> None:
        await cancel(*(run.task for run in self._runs.values()))

    def _make_room(self) -> None:
        self._drop_the_abandoned()
        if len(self._runs) < _MOST:
            return
        if not (finished := [key for key, run in self._runs.items() if run.task.done()]):
            raise UsageError(
                f"{_MOST} backtests are under way already",
                remedy="Ask again when one has ended, or run `pixrelay backtest`.",
            )
        self._drop(finished[0])

    def _drop_the_abandoned(self, sparing: _Run | None = None) -> None:
        """Stop those that nobody asks after, so that they hold up no other."""
        for key, run in list(self._runs.items()):
            is_abandoned = time.monotonic() - run.asked_at >= _ABANDONED_AFTER_S
            if is_abandoned and run is not sparing and not run.task.done():
                self._drop(key)

    def _keep(self, key: Hashable, task: asyncio.Task[Backtest]) -> None:
        if (run := self._runs.get(key)) and run.task is task:
            run.expiry = asyncio.get_running_loop().call_later(_KEPT_S, self._drop, key)

    def _drop(self, key: Hashable) -> None:
        if run := self._runs.pop(key, None):
            run.task.cancel()
            if run.expiry:
                run.expiry.cancel()
