"""Lists the candidates of a target in `related` mode: what Pixiv shows beside other works."""

from collections.abc import AsyncIterator

from pixrelay_scheduler.pixiv.errors import Refused
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool

_SEEDS_PER_STAGE = 5
_WINDOW = 30
_DEPTH = 120


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    """Yield a pool for each seed in turn. One that is gone is passed over, unless all are."""
    seeds = await _seeds(context, _SEEDS_PER_STAGE * (context.cell.state.stage + 1))
    if not seeds:
        source = "related works, but the reviewers have published nothing to start from"
        yield Pool(source=source, pages=pool.chained(Page()), window=1, tries=1, may_be_quiet=True)
    refusals = 0
    for seed in seeds:
        pages = pool.read(context, context.pixiv.related(seed), _DEPTH)
        try:
            first = await anext(pages, Page())
        except Refused as error:
            await context.errors.record(error, seed)
            if (refusals := refusals + 1) == len(seeds) and context.target.related_to:
                raise
            continue
        yield Pool(
            source=f"works related to illustration {seed}",
            pages=pool.chained(first, pages),
            window=max(_WINDOW, context.limit),
            tries=pool.tries(context),
        )


async def _seeds(context: ScanContext, most: int) -> list[int]:
    """Return the named works, a different one first each day, or else the latest published."""
    if named := list(dict.fromkeys(context.target.related_to)):
        first = context.slot.local_date.toordinal() % len(named)
        return named[first:] + named[:first]
    plan = context.plan
    names = [name for route in plan.route_names for name in plan.history_of(route)]
    return await context.history.published(names, most)
