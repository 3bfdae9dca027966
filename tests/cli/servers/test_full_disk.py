"""An embedded nats-server on a small file system that really fills up."""

import errno
import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from pixrelay.servers import open_servers
from pixrelay_scheduler.media.disk import temporary_file, using_temporary_files
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import StoreFull
from pixrelay_shared.jetstream.replication import open_stores
from tests.support.deployment import Deployment, target
from tests.support.waiting import wait_until

MIB = 2**20
RESERVE = 256 * MIB // 10
# Ways to a private set of mounts: as root, and in a user namespace, which needs no privilege.
UNSHARE = (("--mount",), ("--mount", "--map-root-user"))
MOUNT = 'mount -t tmpfs -o size=256m tmpfs "$0" && echo mounted && exec cat'

pytestmark = pytest.mark.needs_mount


class Disk:
    """A file system of 256 MiB that a test can fill."""

    def __init__(self, path):
        self.path, self._ballast = path, path / "ballast"

    @property
    def free(self):
        return shutil.disk_usage(self.path).free

    def leave(self, free):
        """Take all the room but `free` bytes."""
        try:
            with self._ballast.open("ab", buffering=0) as file:
                while (excess := self.free - free) > 0:
                    file.write(bytes(min(excess, 8 * MIB)))
        except OSError as error:
            if error.errno != errno.ENOSPC:  # a server wrote meanwhile
                raise

    def make_room(self):
        self._ballast.unlink()


@pytest.fixture
def disk(tmp_path):
    """A child holds the mount until its stdin closes, so a killed run leaves none behind."""
    path = tmp_path / "disk"
    path.mkdir()
    for options in UNSHARE if shutil.which("unshare") else ():
        command = ["unshare", *options, "sh", "-c", MOUNT, path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            if holder.stdout.readline():
                yield Disk(Path(f"/proc/{holder.pid}/root{path}"))
                return
    pytest.skip("this system allows neither a mount nor a user namespace")


@pytest.fixture
def on_disk(disk, tmp_path, pixiv, receiver, database_url, namespace):
    env = {
        "PIXRELAY_DATA_DIR": str(disk.path),
        "PIXRELAY_DATABASE_URL": database_url,
        "PIXRELAY_NAMESPACE": namespace,
    }
    with Deployment(tmp_path / "deployment", pixiv, env) as deployment:
        deployment.data_dir = disk.path
        deployment.configure(receiver.route())
        yield deployment


def test_a_backlog_larger_than_the_free_space_drains_after_a_restart(
    on_disk, disk, pixiv, receiver
):
    for _ in range(4):
        pixiv.add_illust(page_bytes=25_000_000)
    on_disk.configure(receiver.route(), targets=[target(limit=4)])
    scheduler = on_disk.start("scheduler")
    slot = on_disk.trigger()
    wait_until(lambda: len(on_disk.events(DeliveryRequested)) == 4)
    first = next(r.seq for r in on_disk.records() if isinstance(r.event, DeliveryRequested))
    scheduler.stop()
    disk.leave(30 * MIB)

    discarded = on_disk.cli("deliveries", "discard", first)
    assert discarded.returncode == 0, discarded.stderr
    on_disk.start("up")

    on_disk.outcome(slot)
    assert len(receiver.reviews) == 3
    wait_until(lambda: disk.free > 120 * MIB)


def test_a_disk_that_was_full_is_named_and_work_resumes_once_there_is_space(
    on_disk, disk, pixiv, receiver
):
    work = pixiv.add_illust()
    service = on_disk.start("up")

    disk.leave(0)
    chunk = f"$O.{on_disk.namespace}.C.orphan"
    with pytest.raises(TimeoutError):
        on_disk.on_jetstream(lambda js: js.publish(chunk, bytes(MIB // 8), 0.5))
    wait_until(lambda: "is full, so no event can be stored" in service.output)
    stuck = on_disk.server_pid("nats")
    disk.make_room()
    wait_until(lambda: on_disk.server_pid("nats") not in (None, stuck))
    wait_until(lambda: "reconnected to NATS" in service.output)

    on_disk.outcome(on_disk.trigger())
    assert [int(review["request"].fields["work_id"]) for review in receiver.reviews] == [work.id]
    assert len(on_disk.events(SlotOpened)) == 1


async def test_a_disk_that_was_full_only_between_two_checks_is_noticed_too(disk):
    with open_servers(disk.path, {}, database=False) as servers:
        async with connect(servers.nats_url) as client:
            js = client.jetstream(timeout=0.5)
            await js.add_stream(name="log")
            await js.publish("log", b"acknowledged")
            disk.leave(0)
            with pytest.raises(TimeoutError):
                await js.publish("log", bytes(MIB // 8))
            disk.make_room()
            with pytest.raises(TimeoutError):
                await js.publish("log", b"still refused")

        servers.revive()

        async with connect(servers.nats_url) as client:
            assert (await client.jetstream().publish("log", b"stored")).seq == 2


async def test_the_file_store_leaves_the_reserve_on_the_disk(disk):
    with open_servers(disk.path, {}, database=False) as servers:
        async with connect(servers.nats_url) as client:
            _, files = await open_stores(
                client, "small", SystemClock(), replicas=1, disk=servers.nats_directory
            )
            disk.leave(RESERVE + 3 * MIB)
            await files.put(io.BytesIO(bytes(2 * MIB)), name="a", slot_id="s")

            with pytest.raises(StoreFull, match="kept free for the event log"):
                await files.put(io.BytesIO(bytes(2 * MIB)), name="b", slot_id="s")

            assert disk.free > RESERVE


def test_a_temporary_file_leaves_the_reserve_on_the_disk(disk, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(disk.path))
    disk.leave(RESERVE + 3 * MIB)

    with temporary_file() as file:
        file.write(bytes(2 * MIB))
        with pytest.raises(UsageError, match="nearly full"), using_temporary_files():
            file.write(bytes(2 * MIB))

        assert disk.free > RESERVE


def test_a_download_waits_for_room_that_the_log_can_spare(on_disk, disk, pixiv, receiver):
    pixiv.add_illust(page_bytes=8 * MIB)
    service = on_disk.start("up")
    disk.leave(RESERVE + 4 * MIB)

    slot = on_disk.trigger()
    wait_until(lambda: "kept free for the event log" in service.output)
    assert not receiver.reviews
    disk.make_room()

    assert on_disk.outcome(slot).status == "success"
