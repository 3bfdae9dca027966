import pytest

from tests.support.api import api_client
from tests.support.receiver import error

DAY_S = 24 * 3600


@pytest.fixture
async def api(world):
    """A client with the admin token, whose paths start under /api/v1."""
    world.env |= {"PIXRELAY_ADMIN_TOKEN": "admin-token", "PIXRELAY_READ_TOKEN": "read-token"}
    await world.start()
    async with world.projector.database.pooled(), api_client(world, "admin-token") as client:
        client.base_url = "http://127.0.0.1/api/v1"
        yield client


@pytest.fixture
async def week(world, api):
    """The slots of January 5 to 9. The second ends in a dead letter, and the fourth is empty."""
    slot_ids = []
    for day in range(5):
        if day != 3:
            world.add(id=100 + day, title=f"夕焼け {day}", author_id=7 + day % 2)
        if day == 1:
            world.receiver.answer(error(400, "invalid_tags"))
        started = world.clock.now()
        slot_ids.append((await world.run()).slot_id)
        world.clock.advance(DAY_S - (world.clock.now() - started).total_seconds())
    await world.thumbnails.write()
    return slot_ids
