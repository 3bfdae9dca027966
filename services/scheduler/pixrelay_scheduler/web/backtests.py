"""Runs backtests for the console and the API, inside a scheduler that has slots to run."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta

from pixrelay_scheduler.backtest.changes import read_changes
from pixrelay_scheduler.backtest.results import Backtest
from pixrelay_scheduler.backtest.run import backtest
from pixrelay_shared.errors import UsageError
from pixrelay_shared.runtime import Runtime

USUAL_PERIOD = timedelta(days=30)
_LONGEST_S = 60


class Backtests:
    """Runs one at a time, for at most a minute with its wait. It takes keys, never a file."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def run(
        self, runtime: Runtime, texts: Sequence[str], since: datetime | None, target: str | None
    ) -> Backtest:
        changes = read_changes(runtime.config, texts)
        since = since or runtime.clock.now() - USUAL_PERIOD
        try:
            async with asyncio.timeout(_LONGEST_S), self._turn:
                return await backtest(runtime.log, changes, since=since, target_id=target)
        except TimeoutError:
            raise UsageError(
                f"the backtest did not finish in {_LONGEST_S} s",
                remedy="Start it at a later day, or run `pixrelay backtest`, which has no limit.",
            ) from None
