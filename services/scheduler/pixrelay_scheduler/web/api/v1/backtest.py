"""Tries changed keys on the recorded scans."""

from typing import Annotated

from litestar import get
from litestar.di import NamedDependency
from msgspec import Meta

from pixrelay_scheduler.backtest.results import Backtest
from pixrelay_scheduler.web.api.v1.context import Api
from pixrelay_scheduler.web.api.v1.inputs import Input, TargetId, Wait, moment, text
from pixrelay_scheduler.web.api.v1.problems import INVALID, UNFINISHED

_CHANGE = "a key and its value, such as targets.landscape.minBookmarks=500"
_SINCE = "when the changes take effect, such as 2026-03-01, or 7d for seven days ago"


class BacktestQuery(Input, frozen=True, kw_only=True):
    """What to change, and from when. The default is from 30 days ago."""

    set: Annotated[list[Annotated[str, text(_CHANGE)]], Meta(description=_CHANGE)] = []
    since: Annotated[str, text(_SINCE)] | None = None
    target: TargetId | None = None
    wait: Wait = True


@get("/backtest", responses=INVALID | UNFINISHED)
async def run_backtest(api: Api, given: NamedDependency[BacktestQuery]) -> Backtest:
    """Show what each slot would have picked under changed keys. Nothing is asked or recorded."""
    since = moment(given.since, "“since”")
    if given.wait:
        return await api.backtests.run(api.runtime, given.set, since, given.target)
    key = tuple(given.set), given.since, given.target
    return await api.backtests.ask(key, api.runtime, given.set, since, given.target)


HANDLERS = (run_backtest,)
