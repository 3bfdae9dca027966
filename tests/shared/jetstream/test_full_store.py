"""A real nats-server that is out of room."""

import io
import os
import socket
import subprocess
from contextlib import suppress

import httpx
import nats.errors
import pytest

from pixrelay.servers.binaries import find_nats
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import StoreFull
from pixrelay_shared.jetstream.replication import open_stores
from tests.support.deployment import TRIGGER_TOKEN, Deployment, schedule
from tests.support.ports import free_port
from tests.support.waiting import wait_until

MIB = 2**20


class SmallNats:
    def __init__(self, directory):
        self.directory, self.port, self.process = directory, free_port(), None
        self.url = f"nats://127.0.0.1:{self.port}"

    def restart(self, room):
        self.stop()
        config = self.directory / "nats.conf"
        config.write_text(
            f'listen: "127.0.0.1:{self.port}"\n'
            f'jetstream {{ store_dir: "{self.directory / "store"}", max_file_store: {room} }}\n'
        )
        self.process = subprocess.Popen([find_nats(os.environ).path, "--config", config])
        wait_until(self._listens)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def small_nats(tmp_path):
    server = SmallNats(tmp_path)
    server.restart(MIB)
    yield server
    server.stop()


@pytest.fixture
def cramped(tmp_path, small_nats, pixiv, receiver, database_url, namespace):
    env = {
        "PIXRELAY_NATS_URL": small_nats.url,
        "PIXRELAY_DATABASE_URL": database_url,
        "PIXRELAY_NAMESPACE": namespace,
    }
    with Deployment(tmp_path / "deployment", pixiv, env) as deployment:
        deployment.configure(receiver.route(), schedules=[schedule(), schedule("other")])
        yield deployment


async def fill(js):
    await js.add_stream(name="ballast", subjects=["ballast"])
    for size in (2**16, 2**8, 1):
        with suppress(nats.errors.Error):
            while True:
                await js.publish("ballast", bytes(size))


def test_a_full_server_is_named_and_each_slot_delivers_once_there_is_room(
    cramped, small_nats, pixiv, receiver
):
    large = pixiv.add_illust(page_bytes=3 * MIB)
    service = cramped.start("up")
    first = cramped.trigger()
    wait_until(lambda: service.output.count("storage is full, found while storing a file") >= 2)

    cramped.on_jetstream(fill)
    refused = httpx.post(
        f"{service.url}/internal/schedules/other/run",
        headers={"Authorization": f"Bearer {TRIGGER_TOKEN}"},
        trust_env=False,
    )
    assert refused.is_server_error
    assert "storage is full, found while appending an event" in service.output

    small_nats.restart(100 * MIB)
    assert cramped.outcome(first).status == "success"
    small = pixiv.add_illust()
    second = cramped.trigger("other")

    assert cramped.outcome(second).status == "success"
    assert [int(r["request"].fields["work_id"]) for r in receiver.reviews] == [large.id, small.id]
    assert len(cramped.events(SlotOpened)) == 2


async def test_files_leave_room_for_appends_under_a_limit_that_no_client_can_see(small_nats):
    small_nats.restart(8 * MIB)
    async with connect(small_nats.url) as client:
        _, files = await open_stores(client, "small", SystemClock(), replicas=1)
        for size in (MIB, MIB // 16, MIB // 256):
            with suppress(StoreFull):
                while True:
                    await files.put(io.BytesIO(bytes(size)), name="page", slot_id="slot")

        acks = [await client.jetstream().publish("small.event", bytes(900)) for _ in range(1000)]

        assert acks[-1].seq == 1000
        assert sum(entry.size for entry in await files.entries()) > 5 * MIB
