import pytest


@pytest.fixture
async def query(world):
    async with world.projector._database.pooled():
        yield world.projector.query
