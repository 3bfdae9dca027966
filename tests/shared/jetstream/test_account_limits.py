"""The stores fit into the limits of a real account, or name the one that they cannot."""

import asyncio
import io
import json

import pytest
from nats.js import api

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream import cursor
from pixrelay_shared.jetstream.access import CREDS
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import StoreFull
from tests.shared.jetstream.steps import NAMESPACE, append, read_all, stores, use_everything
from tests.support.install import OLD_NATS
from tests.support.nats_logins import Operator

MIB = 2**20


@pytest.fixture
def account(start_nats):
    """Return the URL of a user in an account with these limits on JetStream."""

    def start(*, limits=None, server="", program=None, **jetstream):
        settings = {"users": [{"user": "u", "password": "p"}], "limits": limits or {}}
        settings["jetstream"] = {"max_mem": 0} | jetstream
        started = start_nats(
            f"accounts: {json.dumps({'A': settings})}", jetstream=server, program=program
        )
        return f"nats://u:p@{started.address}"

    return start


async def sizes(url, env=None):
    async with connect(url, env=env) as client:
        return [info.config.max_bytes for info in await client.jetstream().streams_info()]


async def test_many_reads_share_a_few_consumers(account):
    url = account(max_consumers=3, max_ack_pending=10)
    await use_everything(url)

    async with connect(url) as client:
        log, _ = await stores(client)
        reads = await asyncio.gather(*(read_all(log) for _ in range(6)))

    assert [len(each) for each in reads] == [5] * 6


async def test_the_limit_on_consumers_is_named(account, monkeypatch):
    monkeypatch.setattr(cursor, "_TURN_WAITS_S", [0])
    async with connect(account(max_consumers=1)) as client:
        log, _ = await stores(client)
        await append(log, "error.1")
        await client.jetstream().add_consumer(NAMESPACE, durable_name="subscriber")

        with pytest.raises(LogUnavailable, match="maximum consumers") as failure:
            await read_all(log)

    assert "Raise max_consumers" in failure.value.remedy


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [({"max_streams": 1}, "max_streams"), ({"limits": {"max_connections": 1}}, "connections")],
)
async def test_a_limit_that_is_too_low_is_named(account, settings, remedy):
    with pytest.raises(LogUnavailable) as failure:
        await use_everything(account(**settings))

    assert remedy in failure.value.remedy


@pytest.mark.parametrize(
    ("limits", "size"),
    [
        ({"max_file": 30 * MIB}, 10 * MIB),
        ({"max_file": 30 * MIB, "disk_max_stream_bytes": 8 * MIB}, 8 * MIB),
        ({"disk_max_stream_bytes": 8 * MIB}, 8 * MIB),
    ],
)
async def test_streams_get_a_size_where_the_account_insists(account, limits, size):
    url = account(max_bytes_required=True, **limits)

    await use_everything(url)

    assert await sizes(url) == [size, size]


async def test_the_limits_of_a_hosted_accounts_tier_count(start_nats, tmp_path):
    tier = {"disk_storage": 30 * MIB, "streams": 2, "consumer": 10, "max_bytes_required": True}
    operator, creds = Operator(payload=2**19, tiered_limits={"R1": tier}), tmp_path / "user.creds"
    creds.write_text(operator.creds())
    url, env = start_nats(operator.config).url, {CREDS: str(creds)}

    await use_everything(url, env)

    assert await sizes(url, env) == [10 * MIB] * 2


async def test_a_full_stream_refuses_an_event_and_drops_none(account):
    async with connect(account(max_bytes_required=True, disk_max_stream_bytes=4096)) as client:
        (log, files), appended = await stores(client), []

        async def fill():
            for number in range(100):
                appended.append(await append(log, f"error.{number}"))

        with pytest.raises(StoreFull):
            await fill()
        with pytest.raises(StoreFull):
            await files.put(io.BytesIO(bytes(8192)), name="a.png", slot_id="slot")

        assert await read_all(log) == appended != []
        info = await client.jetstream().stream_info(NAMESPACE)
        assert info.config.discard == api.DiscardPolicy.NEW


async def test_no_stream_gets_a_size_on_a_server_that_would_drop_events(account, old_nats):
    url = account(max_bytes_required=True, program=OLD_NATS)

    with pytest.raises(PixrelayError, match="can drop events from a full one"):
        await use_everything(url)

    assert await sizes(url) == []


async def test_a_file_is_stored_in_chunks_that_fit_the_accounts_payload(account):
    await use_everything(account(limits={"max_payload": 65536}))


async def test_a_read_keeps_to_the_servers_batch_size(account):
    await use_everything(account(server="limits {max_request_batch: 2}"), events=9)
