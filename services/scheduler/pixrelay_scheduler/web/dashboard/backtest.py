"""The page that tries changed keys on the past, beside what really happened."""

from collections.abc import Iterable
from typing import Literal

from litestar import get
from msgspec import Struct, to_builtins
from msgspec.structs import replace

from pixrelay_scheduler.backtest import words
from pixrelay_scheduler.backtest.results import Backtest, ReserveDay, SlotComparison
from pixrelay_scheduler.reports.moments import parse_moment
from pixrelay_scheduler.web.backtests import USUAL_PERIOD
from pixrelay_scheduler.web.dashboard.fields import PageNumber, Text, check_year, read_query
from pixrelay_scheduler.web.dashboard.rendering import Page
from pixrelay_scheduler.web.dashboard.site import CurrentSite
from pixrelay_scheduler.web.long_work import Progress, Unfinished
from pixrelay_shared.errors import UsageError
from pixrelay_shared.web.app import AnyRequest

_PER_PAGE = 30


class BacktestParams(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The page's query string. `set` has one change on each line."""

    set: Text | None = None
    since: Text | None = None
    target: Text | None = None
    show: Literal["unknown", "all"] | None = None
    page: PageNumber = 1


class ReserveChart(Struct, frozen=True):
    """A reserve's size by day on both sides, as paths in a box of 100 by 100."""

    top: int
    real: str
    trial: str


@get("/backtest")
async def backtest(site: CurrentSite, request: AnyRequest) -> Page:
    params = read_query(request, BacktestParams)
    since = parse_moment(params.since, name="“since”", zone=site.zone_of())
    since = since or (site.now() - USUAL_PERIOD).replace(hour=0, minute=0, second=0, microsecond=0)
    check_year(since.date())
    result: Backtest | None = None
    problem: UsageError | None = None
    progress: Progress | None = None
    if texts := [line for line in (params.set or "").splitlines() if line.strip()]:
        key = replace(params, show=None, page=1)
        try:
            result = await site.backtests.ask(key, site.runtime, texts, since, params.target)
        except Unfinished as unfinished:
            progress = unfinished.progress
        except UsageError as error:  # shown above the form, which keeps what was typed
            problem = error
    slots = [each for each in reversed(result.slots if result else []) if _is_in(params.show, each)]
    start = (params.page - 1) * _PER_PAGE
    page = site.render(
        "backtest.html",
        filters=to_builtins(params),
        since=since,
        result=result,
        problem=problem,
        progress=progress,
        slots=slots[start : start + _PER_PAGE],
        page=params.page,
        has_more=len(slots) > start + _PER_PAGE,
        chart=_chart,
        said=words,
    )
    page.status_code = 400 if problem else 200
    return page


def _is_in(show: str | None, slot: SlotComparison) -> bool:
    return slot.differs if show is None else show in ("all", slot.status)


def _chart(days: list[ReserveDay]) -> ReserveChart:
    most = max(max(day.real, day.trial or 0) for day in days)
    top, span = max(most + most % 2, 2), (days[-1].day - days[0].day).days or 1

    def path(sizes: Iterable[int | None]) -> str:
        """Draw a line that breaks off where the size is unknown. A lone day is a dot."""
        steps, is_drawing = [], False
        for day, size in zip(days, sizes, strict=True):
            if size is not None:
                x, y = 100 * (day.day - days[0].day).days / span, 100 - 100 * size / top
                steps.append(f"{'L' if is_drawing else 'M'}{x:.1f} {y:.1f}h0")
            is_drawing = size is not None
        return "".join(steps)

    return ReserveChart(top, path(day.real for day in days), path(day.trial for day in days))
