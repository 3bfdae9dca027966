"""Both connections to NATS come back by themselves, on a real nats-server."""

import asyncio

import httpx
import nats
import pytest

from pixrelay_shared.jetstream import connection
from pixrelay_shared.jetstream.connection import CONTENT_TYPE, connect
from tests.support.relay import Relay
from tests.support.task_faults import with_code
from tests.support.waiting import LIMIT_S, eventually, wait_until


def password(text):
    return f'authorization {{users: [{{user: relay, password: "{text}"}}]}}'


def status(service, path):
    return httpx.get(service.url + path, trust_env=False, verify=False).status_code


def test_a_service_outlives_refused_credentials(deployment, start_nats, receiver, pixiv, tmp_path):
    pixiv.add_illust()
    secured = start_nats(password("first-password"))
    deployment.env["PIXRELAY_NATS_URL"] = f"nats://relay:first-password@{secured.address}"
    deployment.configure(receiver.route())
    impatient = with_code(
        tmp_path, "import pixrelay.hosting.host; pixrelay.hosting.host._MAX_REFUSALS = 3"
    )
    up = deployment.start("up", env=impatient)

    secured.reload(password("second-password"))
    wait_until(lambda: status(up, "/health") == 503)
    secured.reload(password("first-password"))

    wait_until(lambda: status(up, "/ready") == status(up, "/health") == 200)
    deployment.outcome(deployment.trigger())
    assert len(receiver.reviews) == 1
    assert "No scheduler is running" not in deployment.cli("schedules", "trigger", "daily").stderr
    assert up.output.count("Correct PIXRELAY_NATS_URL") == 2  # once for each connection
    assert "first-password" not in up.output


def test_a_slot_runs_within_30_s_of_every_connection_going_silent(deployment, receiver, pixiv):
    def is_projected():
        return deployment.sql("SELECT FROM events WHERE type LIKE '%SlotOutcome%'")

    pixiv.add_illust()
    deployment.configure(receiver.route())
    with Relay(deployment.nats_url) as log, Relay(deployment.database_url) as tables:
        relayed = {"PIXRELAY_NATS_URL": log.url, "PIXRELAY_DATABASE_URL": tables.url}
        up = deployment.start("up", env=relayed)
        wait_until(
            lambda: deployment.sql("SELECT FROM pg_tables WHERE schemaname = current_schema")
        )

        log.silence()
        tables.silence()
        deployment.cli("schedules", "trigger", "daily")

        wait_until(is_projected, timeout=30)
        assert (len(receiver.reviews), status(up, "/ready")) == (1, 200)
        assert up.output.count("reconnected to NATS") == 2

        log.silence()
        assert up.stop() == 0
        assert "Traceback" not in up.output


async def until_subscribed(client, inbox):
    """Wait for a round trip. `flush` would not do, since its ping can overtake the subscription."""
    await client.publish(inbox.subject)
    await inbox.next_msg(LIMIT_S)


async def send_until_stuck(client):
    """Start to publish more than the buffers on the way can hold."""

    async def send():
        for _ in range(64):
            await client.publish("bulk", bytes(2**19))

    sending = asyncio.create_task(send())
    assert not (await asyncio.wait([sending], timeout=0.2))[0]
    return sending


async def test_a_silent_connection_is_replaced_in_the_middle_of_an_upload(nats_url, monkeypatch):
    monkeypatch.setattr(connection, "_PING_S", 0.3, raising=False)
    with Relay(nats_url) as relay:
        async with connect(relay.url) as client, await nats.connect(nats_url) as other:
            inbox = await client.subscribe(client.new_inbox())
            await until_subscribed(client, inbox)
            relay.silence()
            sending = await send_until_stuck(client)

            await eventually(lambda: client.stats["reconnects"] and sending.done(), timeout=15)

            await until_subscribed(client, inbox)
            await other.publish(inbox.subject, b"heard")
            assert (await inbox.next_msg(LIMIT_S)).data == b"heard"


async def test_a_slow_download_is_not_taken_for_silence(nats_url, monkeypatch):
    monkeypatch.setattr(connection, "_PING_S", 1)
    with Relay(nats_url, bytes_per_s=2**20) as relay:
        async with connect(relay.url) as client, await nats.connect(nats_url) as other:
            inbox = await client.subscribe(client.new_inbox())
            await until_subscribed(client, inbox)

            for _ in range(80):
                await other.publish(inbox.subject, bytes(2**16))
            await other.flush()
            for _ in range(80):
                await inbox.next_msg(LIMIT_S)

            assert client.stats["reconnects"] == 0


async def test_a_silent_connection_does_not_hold_up_the_exit(nats_url):
    with Relay(nats_url) as relay:
        async with asyncio.timeout(8), connect(relay.url) as client:
            relay.silence()
            (await send_until_stuck(client)).cancel()

    assert client.is_closed


async def test_reconnecting_goes_on_after_an_unexpected_error(nats_url):
    async def forbidden():
        del client._process_connect_init
        raise PermissionError("a firewall forbids it")

    with Relay(nats_url) as relay:
        async with connect(relay.url) as client:
            client._process_connect_init = forbidden
            relay.down()
            relay.up()

            await eventually(lambda: client.stats["reconnects"], timeout=15)

            assert await client.rtt() > 0


@pytest.mark.parametrize(("kind", "are_parsed"), [(CONTENT_TYPE, False), ("text/plain", True)])
async def test_the_headers_of_an_event_are_not_parsed(nats_url, kind, are_parsed):
    async with connect(nats_url) as client:
        inbox = await client.subscribe(client.new_inbox())

        await client.publish(inbox.subject, b"{}", headers={"Content-Type": kind})

        assert bool((await inbox.next_msg(5)).headers) == are_parsed


async def test_the_socket_is_read_in_large_pieces(nats_url, monkeypatch):
    sizes, read = set(), asyncio.StreamReader.read

    async def noting_read(reader, size):
        sizes.add(size)
        return await read(reader, size)

    monkeypatch.setattr(asyncio.StreamReader, "read", noting_read)
    async with connect(nats_url) as client:
        await client.flush()

    assert sizes == {2**20}
