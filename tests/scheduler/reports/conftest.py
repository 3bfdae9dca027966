import pytest


@pytest.fixture
async def query(world):
    async with world.projector.database.pooled():
        yield world.projector.query
