"""Where a target's candidates come from."""

from collections.abc import AsyncIterator

from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import ranking, search, topic
from pixrelay_scheduler.selection.sources.pool import Pool, detailed, read, tries
from pixrelay_shared.events.values import WorkSummary

_LONGEST_SERIES = 10_000
_ONE_PAGE = 30


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    """Yield the target's pools in order. The scan asks for another only if it wants more."""
    target, pixiv = context.target, context.pixiv
    if work_id := target.illust_id or target.novel_id:
        pages = detailed(context, [WorkSummary(id=work_id, type=target.type)])
        yield Pool(source=f"{target.type} {work_id}", pages=pages, window=1, tries=1)
    elif target.series_id:
        pages = read(context, pixiv.series(target.series_id), _LONGEST_SERIES)
        source = f"series {target.series_id}, in its order"
        yield Pool(source=source, pages=pages, window=_LONGEST_SERIES, tries=tries(context))
    elif target.user_id:
        newest = target.limit or _ONE_PAGE  # a schedule follows new works, not the backlog
        pages = read(context, pixiv.user_works(target.type, target.user_id), newest)
        source = f"the newest {newest} of user {target.user_id}"
        yield Pool(source=source, pages=pages, window=newest, tries=tries(context))
    elif target.mode == "search":
        yield await search.search(context)
    elif target.mode == "ranking":
        yield await ranking.ranking(context)
    else:
        async for pool in topic.pools(context):
            yield pool
