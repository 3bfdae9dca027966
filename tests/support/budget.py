"""A daily budget of Pixiv requests for a `world`."""

from pixrelay_shared.pacing.usage import counted, day_of, next_day
from pixrelay_shared.pacing.usage_store import UsageStore


def budget(requests):
    """The `network` block with that budget."""
    return {"requestPacingMs": 0, "dailyRequestBudget": requests}


async def use_up(world):
    """Spend today's budget, as another process would."""
    spent = {day_of(world.clock.now()): world.runtime.config.network.daily_request_budget}
    await UsageStore(world.runtime.usage).update(lambda usage: counted(usage, spent))


async def days_pass(world, days):
    """Let the services work for a few minutes of each new day."""
    for _ in range(days):
        now = world.clock.now()
        world.clock.advance((next_day(now) - now).total_seconds())
        await world.consumers.settle(within=300)
