import pytest

from pixrelay_shared.config import Config
from tests.support.clock import FakeClock
from tests.support.memory import memory_runtime


@pytest.fixture
def runtime():
    return memory_runtime(Config(targets=()), {}, FakeClock())


@pytest.fixture
def log(runtime):
    return runtime.log
