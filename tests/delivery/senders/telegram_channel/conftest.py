import pytest


@pytest.fixture
async def channel(start, telegram):
    """Starts the delivery service with a route to the fake, which keeps to the test's clock."""

    async def channel(env=None, **keys):
        bench = await start(telegram.route(**keys), env)
        telegram.now = lambda: bench.clock.now().timestamp()
        return bench

    return channel
