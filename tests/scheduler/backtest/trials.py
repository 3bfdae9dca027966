"""Runs a backtest on a simulated world."""

from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.run import backtest
from tests.support.verdicts import append_verdicts, outcome
from tests.support.world import target


async def tried(world, *texts, other=None, **options):
    events, requests = await world.log.head(), len(world.pixiv.api_requests)
    result = await backtest(world.log, read_changes(world.runtime.config, texts, other), **options)
    assert (await world.log.head(), len(world.pixiv.api_requests)) == (events, requests)
    return result


def ids(picks):
    return picks and [each.work.id for each in picks]


async def two_slots(world, **keys):
    """They send a minor work and then a popular one. Reviewers reject the first."""
    works = world.add(bookmarks=10, title="<b>minor</b>"), world.add(bookmarks=900)
    await world.start(target(**keys))
    for _ in works:
        await world.run()
    rejected = outcome(works[0].id - 1, "空", "rejected", world.clock.now())
    await append_verdicts(world.log, [rejected])
    return works
