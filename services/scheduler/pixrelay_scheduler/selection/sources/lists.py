"""Lists the candidates of a target that names a series, a user or a user's bookmarks."""

from collections.abc import AsyncIterator

from pixrelay_scheduler.pixiv.errors import Refused
from pixrelay_scheduler.pixiv.models import Listing
from pixrelay_scheduler.selection import recall, rules, trust
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool

_LONGEST_LIST = 10_000
_ONE_PAGE = 30
_MOST_PASSED = 300


async def _named(listings: AsyncIterator[Listing], key: str, id: int) -> AsyncIterator[Listing]:
    """Say which key a refusal is about, since the cause is usually a mistyped id."""
    try:
        async for listing in listings:
            yield listing
    except Refused as error:
        error.problem = f"cannot list the works of {key} {id}: {error.problem}"
        error.remedy = f"Check the target's {key}, and that this account can open it on pixiv.net."
        raise


def novel_series(context: ScanContext, series_id: int) -> Pool:
    listings = _named(context.pixiv.series(series_id), "seriesId", series_id)
    pages = pool.read(context, listings, _LONGEST_LIST)
    source = f"series {series_id}, in its order"
    return Pool(source=source, pages=pages, window=_LONGEST_LIST, tries=pool.tries(context))


async def manga_series(context: ScanContext, series_id: int) -> Pool:
    """Read the whole series before the first pick, since Pixiv lists its latest episode first."""
    listings = _named(context.pixiv.manga_series(series_id), "mangaSeriesId", series_id)
    page = await pool.gathered(pool.read(context, listings, _LONGEST_LIST))
    return Pool(
        source=f"manga series {series_id}, in its order",
        pages=pool.chained(Page(page.works[::-1], page.skipped)),
        window=_LONGEST_LIST,
        tries=pool.tries_of_a_queue(context),
        may_be_quiet=True,
    )


def bookmarks(context: ScanContext, user_id: int) -> Pool:
    target, label = context.target, context.target.bookmark_label
    listings = context.pixiv.bookmarks(
        target.type,
        user_id,
        label=label,
        private=target.private_bookmarks,
        recall=recall.recalling(context, trust.BOOKMARKS),
    )

    async def pages() -> AsyncIterator[Page]:
        left = _LONGEST_LIST
        async for listing in pool.paced(context, _named(listings, "userId", user_id)):
            yield pool.page_of(context, listing)
            if (left := left - len(listing.works)) <= 0:
                found.may_be_quiet = listing.next_url is None
                return

    labelled = f" labelled {label!r}" if label else ""
    found = Pool(
        source=f"the bookmarks of user {user_id}{labelled}, the latest first",
        pages=pages(),
        window=_LONGEST_LIST,
        tries=pool.tries_of_a_queue(context),
        may_be_quiet=True,
    )
    return found


def user(context: ScanContext, user_id: int) -> Pool:
    """Offer only the newest works, sent or not, so that a schedule never turns to the backlog."""
    target = context.target
    newest = target.limit or _ONE_PAGE
    listings = context.pixiv.user_works(target.type, user_id, manga=target.include_manga)
    listings = _named(listings, "userId", user_id)

    async def pages() -> AsyncIterator[Page]:
        left = newest
        async for page in pool.read(context, listings, newest + _MOST_PASSED):
            works = []
            for work in page.works:
                if left:
                    works.append(work)
                    left -= work.visible and (not work.x_restrict or rules.allows_r18(target))
            yield Page(tuple(works), page.skipped)
            if not left:
                return

    source = f"the newest {newest} of user {user_id}"
    return Pool(source=source, pages=pages(), window=newest, tries=pool.tries(context))
