"""When the guard checks the log. What it finds is tested with the restore that mends it."""

import os
import signal
from unittest.mock import AsyncMock

from pixrelay.servers import open_servers
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.guard import LogGuard
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.clock import FakeClock
from tests.support.damage import end_nats
from tests.support.waiting import eventually


async def test_the_log_is_checked_again_after_a_restart(tmp_path):
    check = AsyncMock()
    with open_servers(tmp_path, {"PATH": os.environ["PATH"]}, database=False) as servers:
        async with connect(servers.nats_url) as client:
            log = await JetStreamLog.open(client, "guarded", FakeClock())
            guard = LogGuard(client, "guarded", log, check)
            await guard.ensure_recent()
            await guard.ensure_recent()
            assert check.await_count == 1

            end_nats(tmp_path, signal.SIGTERM)
            servers.revive()
            await eventually(lambda: client.stats["reconnects"] and client.is_connected)
            await guard.ensure_recent()

    assert check.await_count == 2
