"""Where a target's candidates come from, in the order of their turn."""

from collections.abc import AsyncIterator

from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import named, ranking, search, topic
from pixrelay_scheduler.selection.sources.pool import Pool


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    """The scan asks for the next pool only while its cell wants more."""
    target = context.target
    if work_id := target.illust_id or target.novel_id:
        yield named.one_work(context, work_id)
    elif target.series_id:
        yield named.series(context, target.series_id)
    elif target.user_id:
        yield named.user(context, target.user_id)
    elif target.mode == "search":
        yield await search.search(context)
    elif target.mode == "ranking":
        yield await ranking.ranking(context)
    else:
        async for pool in topic.days(context):
            yield pool
