import pytest
import pytest_asyncio

from pixrelay.simulator import PixivSimulator
from pixrelay_scheduler.projection.database import Database
from tests.scheduler.web.dashboard import story
from tests.support.clock import FakeClock
from tests.support.world import World


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def browser():
    if not story.find_chromium():
        pytest.skip("`make test` installs Chromium")
    async with story.chromium() as running:
        yield running


@pytest_asyncio.fixture(loop_scope="package")
async def stage(tmp_path, receiver, database_url, namespace):
    """A `world` in the browser's event loop, which has not started yet."""
    clock = FakeClock()
    with PixivSimulator(clock.now) as pixiv:
        world = World(tmp_path, receiver, pixiv, clock, Database(database_url, namespace))
        world.env["PIXRELAY_ADMIN_TOKEN"] = story.TOKEN
        yield world
        await world.close()
