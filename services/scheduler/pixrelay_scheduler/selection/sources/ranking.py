"""Targets in `ranking` mode."""

from collections.abc import AsyncIterator
from datetime import date, timedelta
from functools import partial

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Search
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.failures import skip_for
from pixrelay_scheduler.selection.sources.pool import (
    Page,
    Pool,
    best_first,
    chained,
    gathered,
    read,
    tries,
)
from pixrelay_shared.config import resolve_date

# Pixiv ranks 500 works at most, and a scan of nothing but duplicates must stop somewhere.
_DEPTH = 500
_DAY = timedelta(days=1)


async def ranking(job: ScanContext) -> Pool:
    target = job.target
    day = resolve_date(target.ranking_date, job.now)
    if target.filter_tag:
        source = f"the most popular of {target.filter_tag!r} on {day}"
        pages = await _of_one_tag(job, target.filter_tag, day)
    else:
        mode, day, pages = await _published(job, day)
        source = f"{mode} ranking of {day}"
    is_filtered = target.type == "novel" and target.language_filter and not target.random
    return Pool(
        source=source,
        pages=pages,
        window=tries(job) if is_filtered else max(job.limit, job.scan_limit),
        tries=tries(job),
        score=partial(rules.appeal, target=target) if target.filter_tag else rules.popularity,
        ranking_date=day,
        day=day,
    )


async def _of_one_tag(job: ScanContext, tag: str, day: date) -> AsyncIterator[Page]:
    """Pixiv's rankings hold few works of any one tag, so the day's works are ranked here."""
    query = Search(tag, job.target.search_target, "date_desc", day, day)
    listings = job.pixiv.search(job.target.type, query)
    page = await gathered(read(job, listings, max(20 * job.limit, 100)))
    of_that_day = tuple(work for work in page.works if rules.published_on(work) in (day, None))
    return chained(best_first(job, Page(of_that_day, page.skipped)))


async def _published(job: ScanContext, asked: date) -> tuple[str, date, AsyncIterator[Page]]:
    mode: str = job.target.ranking_mode
    if job.target.type == "novel" and mode in ("week_original", "week_rookie"):
        mode = "week"
    yesterday = resolve_date("YESTERDAY", job.now)
    day = min(asked, yesterday)
    monday = day - timedelta(days=day.weekday())
    choices = [(mode, day)]
    if mode == "week":
        choices += [("week", monday), ("day", monday - 7 * _DAY)]
    while True:
        mode, day = choices.pop(0)
        pages = read(job, job.pixiv.ranking(job.target.type, mode, day), _DEPTH)
        try:
            first = await anext(pages, Page())
        except PixivError as error:
            if not choices or skip_for(error) is None:
                raise
            continue
        if first != Page() or day < yesterday:
            return mode, day, chained(first, pages)
        # A day's ranking appears at noon of the next day, and is an empty list until then.
        choices.insert(0, (mode, day - _DAY))
