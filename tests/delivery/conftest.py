import pytest
from msgspec.structs import replace

from tests.delivery.bench import Bench, config_with
from tests.support.memory import memory_runtime


@pytest.fixture
async def start(tmp_path):
    """Starts the delivery service in memory, with one route named `bot`."""
    benches = []

    async def start(route, env=None, **settings):
        config = config_with(route, **settings)
        storage = replace(config.storage, download_directory=tmp_path / "downloads")
        benches.append(Bench(memory_runtime(replace(config, storage=storage), env)))
        await benches[-1].restart()
        return benches[-1]

    yield start
    for bench in benches:
        await bench.service.close()


@pytest.fixture
async def bench(start, receiver):
    return await start(receiver.route())
