"""Lists the candidates of a target in `ranking` mode."""

from collections.abc import AsyncIterator
from datetime import date, timedelta
from functools import partial

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Search
from pixrelay_scheduler.selection import scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_shared.config import Target, resolve_date
from pixrelay_shared.config.search_terms import parse_search

# Pixiv ranks 500 works at most, and a scan of nothing but duplicates must stop somewhere.
_DEPTH = 500
_DAY = timedelta(days=1)


async def ranking(context: ScanContext) -> Pool:
    target = context.target
    day = resolve_date(target.ranking_date, context.as_of)
    if target.filter_tag:
        source = f"the most popular of {target.filter_tag!r} on {day}"
        pages = await _of_one_tag(context, target.filter_tag, day)
    else:
        mode, day, pages = await _published(context, day)
        source = f"{mode} ranking of {day}"
    is_filtered = target.type == "novel" and target.language_filter and not target.random
    return Pool(
        source=source,
        pages=pages,
        window=pool.tries(context) if is_filtered else max(context.limit, context.scan_limit),
        tries=pool.tries(context),
        score=partial(scoring.appeal, target=target) if target.filter_tag else scoring.popularity,
        ranking_date=day,
        day=day,
    )


def ranking_mode(target: Target) -> str:
    """Name the ranking that is asked for. Novels lack two of the weekly ones."""
    is_missing = target.type == "novel" and target.ranking_mode in ("week_original", "week_rookie")
    return "week" if is_missing else target.ranking_mode


async def _of_one_tag(context: ScanContext, tag: str, day: date) -> AsyncIterator[Page]:
    """Rank the day's works of a tag, since Pixiv's rankings hold few of any one tag."""
    where, depth = context.target.search_target, max(20 * context.limit, 100)
    queries = (Search(word, where, "date_desc", day, day) for word in parse_search(tag).searches())
    page = await pool.gathered(*(pool.search(context, query, depth) for query in queries))
    of_that_day = tuple(work for work in page.works if work.day in (day, None))
    return pool.chained(pool.best_first(context, Page(of_that_day, page.skipped)))


async def _published(context: ScanContext, asked: date) -> tuple[str, date, AsyncIterator[Page]]:
    """Find the nearest ranking that Pixiv has. Returns its mode, its day and its pages."""
    mode = ranking_mode(context.target)
    yesterday = resolve_date("YESTERDAY", context.as_of)
    day = min(asked, yesterday)
    monday = day - timedelta(days=day.weekday())
    choices = [(mode, day)]
    if mode == "week":
        choices += [("week", monday), ("day", monday - 7 * _DAY)]
    while True:
        mode, day = choices.pop(0)
        pages = pool.read(context, context.pixiv.ranking(context.target.type, mode, day), _DEPTH)
        try:
            first = await anext(pages, Page())
        except PixivError as error:
            if not choices or error.is_outage:
                raise
            continue
        if first != Page() or day < yesterday:
            return mode, day, pool.chained(first, pages)
        # A day's ranking appears at noon of the next day, and is an empty list until then.
        choices.insert(0, (mode, day - _DAY))
