"""Where a target's candidates come from, in the order of their turn.

A pool fetches a page only when the scan asks for it, so a scan that is filled from the first page
costs one request.
"""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import date, timedelta

from pixrelay_scheduler.pixiv.models import Listing, Search, Work
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_shared.config import resolve_date

# Pixiv ranks 500 works at most, and a scan of nothing but duplicates must stop somewhere.
_RANKING_DEPTH = 500
# A day's ranking appears at noon of the next day, so in the morning the newest is two days old.
_RANKING_LAG_DAYS = 2


@dataclass(frozen=True, kw_only=True)
class Pool:
    source: str
    pages: AsyncIterator[Listing]
    window: int
    """How many works are considered. Duplicates are not counted, so they crowd nothing out."""
    tries: int
    """How many of those that pass the filters are attempted."""
    score: Callable[[Work], float] = rules.popularity
    ranking_date: date | None = None


async def pools(job: ScanJob) -> AsyncIterator[Pool]:
    """The scan asks for the next pool only while its cell wants more."""
    yield await _ranking(job) if job.target.mode == "ranking" else await _search(job)


async def _search(job: ScanJob) -> Pool:
    target, limit = job.target, job.limit
    by_popularity = target.sort == "popular_desc"
    window = 2 * limit if limit > 5 else 100 if by_popularity else 50
    query = Search(target.tag or "", target.search_target, target.sort, *job.dates)
    depth = _search_depth(window, dated_popularity=by_popularity and any(job.dates))
    pages = paged(job, job.pixiv.search(target.type, query), depth)
    if by_popularity and not await job.pixiv.is_premium():
        # Only Premium accounts get Pixiv's own order.
        pages = _once(most_popular_first(await gathered(pages)))
    source = f"search for {query.word!r}, {target.sort}"
    return Pool(source=source, pages=pages, window=window, tries=max(limit, job.scan_limit))


def _search_depth(window: int, *, dated_popularity: bool) -> int:
    if window >= 50:
        return max((3 if dated_popularity else 2) * window, 200)
    return max((10 if dated_popularity else 5) * window, 100)


async def _ranking(job: ScanJob) -> Pool:
    target = job.target
    asked = resolve_date(target.ranking_date, job.now)
    unpublished_from = resolve_date("TODAY", job.now) - timedelta(days=_RANKING_LAG_DAYS - 1)
    day = min(asked, resolve_date("YESTERDAY", job.now))
    while True:
        pages = paged(job, job.pixiv.ranking(target.type, target.ranking_mode, day), _RANKING_DEPTH)
        first = await anext(pages, Listing())
        if not first.is_empty or day < unpublished_from:
            break
        day -= timedelta(days=1)
    window = max(job.limit, job.scan_limit)
    return Pool(
        source=f"{target.ranking_mode} ranking of {day}",
        pages=_once(first, then=pages),
        window=window,
        tries=window,
        ranking_date=day,
    )


async def paged(job: ScanJob, pages: AsyncIterator[Listing], depth: int) -> AsyncIterator[Listing]:
    """At most `depth` works, with `download.requestDelay` after each page that cost a request."""
    requests = job.pixiv.api_requests
    async for page in pages:
        was_fetched = job.pixiv.api_requests > requests
        yield page
        depth -= len(page.works) + len(page.malformed)
        if depth <= 0 or page.next_url is None:
            return
        if was_fetched:
            await job.clock.sleep(job.config.download.request_delay / 1000)
        requests = job.pixiv.api_requests


async def gathered(pages: AsyncIterator[Listing]) -> Listing:
    read = [page async for page in pages]
    return Listing(
        works=tuple(work for page in read for work in page.works),
        malformed=tuple(entry for page in read for entry in page.malformed),
    )


def most_popular_first(listing: Listing) -> Listing:
    def rank(work: Work) -> tuple[float, float, int]:
        return rules.popularity(work), work.created.timestamp() if work.created else 0, work.id

    return Listing(tuple(sorted(listing.works, key=rank, reverse=True)), listing.malformed)


async def _once(
    first: Listing, then: AsyncIterator[Listing] | None = None
) -> AsyncIterator[Listing]:
    yield first
    if then is not None:
        async for page in then:
            yield page
