"""Lists the candidates of a target in `search` mode."""

from collections import deque
from collections.abc import AsyncIterator
from functools import partial

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Search, Work
from pixrelay_scheduler.selection import scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_shared.config import Target
from pixrelay_shared.config.search_terms import parse_search


async def search(context: ScanContext) -> Pool:
    target, limit = context.target, context.limit
    by_popularity = target.sort == "popular_desc"
    window = 2 * limit if limit > 5 else 100 if by_popularity else 50
    depth = _depth(window, dated_popularity=by_popularity and any(context.criteria.dates))
    words = parse_search(target.search_text).searches(any_word=target.tag_relation == "or")

    def pages_of(word: str, depth: int) -> AsyncIterator[Page]:
        query = Search(word, target.search_target, target.sort, *context.criteria.dates)
        return pool.search(context, query, depth)

    is_preferring = bool(target.candidate_selection.preferred_tags)
    if by_popularity and (len(words) > 1 or is_preferring or not await context.pixiv.is_premium()):
        # Pixiv sorts by popularity only for Premium accounts, and only within one search.
        each = window if await context.pixiv.is_premium() else max(window, depth // len(words))
        listings = [pages_of(word, each) for word in words]
        if not await context.pixiv.is_premium():
            listings += [_popular_preview(context, word) for word in words]
        everything = await pool.gathered(*listings)
        pages = pool.chained(pool.best_first(context, everything))
    else:
        listings = [pages_of(word, depth) for word in words]
        pages = listings[0] if len(words) == 1 else _merged(listings, target.sort == "date_desc")
        if is_preferring:
            pages = _preferred_first(pages, target)
    return Pool(
        source=f"search for {' or '.join(map(repr, words))}, {target.sort}",
        pages=pages,
        window=window,
        tries=pool.tries(context),
        score=partial(scoring.appeal, target=target),
    )


async def _popular_preview(context: ScanContext, word: str) -> AsyncIterator[Page]:
    """Add the 30 popular works that any account may see, which may be older than those read."""
    start, end = context.criteria.dates
    query = Search(word, context.target.search_target, start_date=start, end_date=end)
    try:
        listing = await context.pixiv.popular_preview(context.target.type, query)
    except PixivError as error:
        if error.is_outage:
            raise
        await context.errors.record(error)  # the newest works still give a pick
        return
    # Pixiv may ignore the dates here, and works from outside them would use up the scan's window.
    works = (w for w in listing.works if not w.day or (start or w.day) <= w.day <= (end or w.day))
    yield Page(tuple(works))


def _depth(window: int, *, dated_popularity: bool) -> int:
    """Say how many works a search may read to fill its window."""
    if window >= 50:
        return max((3 if dated_popularity else 2) * window, 200)
    return max((10 if dated_popularity else 5) * window, 100)


async def _merged(listings: list[AsyncIterator[Page]], newest_first: bool) -> AsyncIterator[Page]:
    """Merge searches by date. One is read further only when its next work could come next."""
    queues: dict[AsyncIterator[Page], deque[Work]] = {listing: deque() for listing in listings}
    first = max if newest_first else min
    while queues:
        for listing in [listing for listing, queue in queues.items() if not queue]:
            if page := await anext(listing, None):
                queues[listing].extend(page.works)
                yield Page(skipped=page.skipped)
            else:
                del queues[listing]
        works = []
        while queues and all(queues.values()):
            works.append(first(queues.values(), key=lambda queue: pool.age_key(queue[0])).popleft())
        yield Page(tuple(works))


async def _preferred_first(pages: AsyncIterator[Page], target: Target) -> AsyncIterator[Page]:
    """Move works with a preferred tag to the front of each page, which has no scores to raise."""
    preferred = target.candidate_selection.preferred_tags
    async for page in pages:
        works = sorted(page.works, key=lambda w: not scoring.has_any_tag(w, preferred, target))
        yield Page(tuple(works), page.skipped)
