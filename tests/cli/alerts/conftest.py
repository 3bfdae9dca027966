import pytest

from tests.cli.alerts.rig import Rig


@pytest.fixture
async def rig(world):
    running = Rig(world)
    yield running
    await running.close()
