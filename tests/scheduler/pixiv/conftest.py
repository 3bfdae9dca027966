import socket
from contextlib import AsyncExitStack

import pytest

from pixrelay.simulator import PixivSimulator
from pixrelay_scheduler.pixiv.account import PixivAccount
from pixrelay_shared.config import Network, Pixiv
from tests.support.clock import FakeClock


@pytest.fixture
def clock():
    return FakeClock()  # 11:00 JST on 2026-01-05


@pytest.fixture
def pixiv(clock):
    with PixivSimulator(now=clock.now) as simulator:
        yield simulator


@pytest.fixture
async def connect(pixiv, clock):
    """Opens an account on the simulator, unpaced unless the test says otherwise."""
    async with AsyncExitStack() as stack:

        async def connect(*, token=pixiv.refresh_token, base_url=pixiv.url, env=None, **network):
            account = PixivAccount(
                Pixiv(refresh_token=token),
                Network(**{"request_pacing_ms": 0, **network}),
                env=env or {},
                clock=clock,
                base_url=base_url,
            )
            return await stack.enter_async_context(account)

        yield connect


@pytest.fixture
async def session(connect):
    return (await connect()).session()


@pytest.fixture
def closed_port():
    """A port that this test owns and on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]
