import asyncio

import pytest

from pixrelay_scheduler.web import backtests
from tests.support.api import api_client


@pytest.fixture
async def admin(world):
    """A client with the admin token, on a scheduler that serves no trigger routes."""
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start()
    async with api_client(world, "admin-token") as client:
        yield client


class Gate:
    """Holds every backtest at its first event."""

    def __init__(self, backtest):
        self.open, self.begun = asyncio.Event(), 0
        self.backtest = backtest

    async def __call__(self, *args, on_progress, **options):
        self.begun += 1
        self.on_progress = on_progress
        on_progress(1, 4)
        await self.open.wait()
        return await self.backtest(*args, on_progress=on_progress, **options)


@pytest.fixture
def gate(monkeypatch):
    monkeypatch.setattr(backtests, "backtest", gate := Gate(backtests.backtest))
    return gate
