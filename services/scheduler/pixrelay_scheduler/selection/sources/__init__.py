"""Where a target's candidates come from."""

from collections.abc import AsyncIterator
from typing import assert_never

from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import lists, ranking, related, search, topic
from pixrelay_scheduler.selection.sources.feed import Feed
from pixrelay_scheduler.selection.sources.pool import Pool, detailed
from pixrelay_shared.events.scan import NAMED
from pixrelay_shared.events.values import WorkSummary


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    """Yield the target's pools in order. The scan asks for another only if it wants more."""
    target = context.target
    if named := context.plan.named_works:
        pages = detailed(context, (WorkSummary(id=id, type=target.type) for id in named))
        yield Pool(source=NAMED, pages=pages, window=len(named), tries=len(named))
        return
    match source := target.source:
        case "work":
            work = WorkSummary(id=target.illust_id or target.novel_id or 0, type=target.type)
            pages = detailed(context, [work])
            yield Pool(source=f"{work.type} {work.id}", pages=pages, window=1, tries=1)
        case "novel_series":
            yield lists.novel_series(context, target.series_id or 0)
        case "manga_series":
            yield await lists.manga_series(context, target.manga_series_id or 0)
        case "user":
            yield lists.user(context, target.user_id or 0)
        case "bookmarks":
            yield lists.bookmarks(context, target.user_id or 0)
        case "artists" | "following":
            yield await Feed(context).pool()
        case "search":
            yield await search.search(context)
        case "ranking":
            yield await ranking.ranking(context)
        case "topic" | "related":
            async for pool in (topic.pools if source == "topic" else related.pools)(context):
                yield pool
        case _:
            assert_never(source)
