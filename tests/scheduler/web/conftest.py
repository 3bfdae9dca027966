import pytest

from tests.support.api import api_client


@pytest.fixture
async def admin(world):
    """A client with the admin token, on a scheduler that serves no trigger routes."""
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start()
    async with api_client(world, "admin-token") as client:
        yield client
