import pytest

from tests.delivery.bench import Bench, config_with
from tests.support.memory import memory_runtime
from tests.support.receiver import receiver

__all__ = ["receiver"]


@pytest.fixture
async def start():
    """Starts the delivery service in memory, with one route named `bot`."""
    benches = []

    async def start(route, env=None, **settings):
        benches.append(Bench(memory_runtime(config_with(route, **settings), env)))
        await benches[-1].restart()
        return benches[-1]

    yield start
    for bench in benches:
        await bench.service.close()


@pytest.fixture
async def bench(start, receiver):
    return await start(receiver.route())
