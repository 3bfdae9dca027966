import pytest

from tests.support.relay import Relay


@pytest.fixture
def relay(database_url):
    with Relay(database_url) as relay:
        yield relay
