"""The embedded nats-server."""

import socket
from pathlib import Path

import msgspec

from pixrelay.servers import full_disk
from pixrelay.servers.binaries import Binary, find_nats, install_nats_command
from pixrelay.servers.endpoint import HOST, USER, Endpoint, write_private
from pixrelay.servers.process import Command
from pixrelay.servers.server import Server
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.versions import SYNCS_FROM, Version, dotted

# The default limit follows the free space at each start. It can fall below what is already stored,
# and then every append is refused. The file store watches the disk instead.
_NO_LIMIT = "1000TB"
# An older server opens a store of this version without complaint, and may lose messages.
_NEW_FORMAT_FROM = (2, 10)
_VERSION_FILE = "version"


class Nats(Server):
    """A nats-server with JetStream, whose store is in `home`."""

    name = "nats"
    title = "nats-server"
    variable = "PIXRELAY_NATS_URL"
    _pid_on_full_disk: int | None = None

    def url(self, endpoint: Endpoint) -> str:
        return endpoint.url("nats")

    def prepare(self, endpoint: Endpoint, *, new_password: bool) -> Command:
        binary = find_nats(self.env)
        check_and_record(self.home, binary)
        write_private(self.home / "nats.conf", nats_config(endpoint, binary).encode())
        return Command(
            [str(binary.path), "--config", "nats.conf"],
            env={"GOMEMLIMIT": f"{self._memory_limit_mib()}MiB"} | self.env,
            cwd=self.home,
        )

    def needs_restart(self) -> bool:
        """Say whether a full disk has room again. After a failed write, only a restart helps."""
        return self._has_met_full_disk() and full_disk.has_room(self.home)

    def check_disk(self) -> None:
        if self._has_met_full_disk() and not full_disk.has_room(self.home):
            raise PixrelayError(
                f"the disk of {self.home} is full, so no event can be stored",
                remedy="Free some space there. Nothing is lost, and work resumes by itself.",
            )

    def _has_met_full_disk(self) -> bool:
        # Its log is not enough: that is on the same disk, and 2.9 hangs without logging.
        pid = self._daemon.pid()
        if full_disk.is_full(self.home):
            self._pid_on_full_disk = pid
        return bool(pid) and (pid == self._pid_on_full_disk or full_disk.was_full(self._log))

    def _memory_limit_mib(self) -> int:
        """Scale the limit with the log, or the server would do nothing but collect garbage."""
        blocks = self.home.glob("jetstream/*/streams/*/msgs/*.blk")
        logs = (block for block in blocks if not block.parts[-3].startswith("OBJ_"))
        return 64 + sum(block.stat().st_size for block in logs) // 2**20 // 2

    def is_ready(self, endpoint: Endpoint, pid: int) -> bool:
        """Log in, which proves that it is ours. It listens only once JetStream has recovered."""
        login = msgspec.json.encode({"user": USER, "pass": endpoint.password, "verbose": False})
        try:
            with (
                socket.create_connection((HOST, endpoint.port), timeout=2) as connection,
                connection.makefile("rb") as replies,
            ):
                if not replies.readline().startswith(b"INFO "):
                    return False
                connection.sendall(b"CONNECT " + login + b"\r\nPING\r\n")
                return replies.readline() == b"PONG\r\n"
        except OSError:
            return False


def nats_config(endpoint: Endpoint, binary: Binary) -> str:
    # Older servers reject the setting, and sync every two minutes.
    sync = ", sync_interval: always" if binary.version >= SYNCS_FROM else ""
    return (
        "# Rewritten at every start.\n"
        f'listen: "{HOST}:{endpoint.port}"\n'
        f'authorization {{ user: "{USER}", password: "{endpoint.password}", timeout: 30 }}\n'
        f'jetstream {{ store_dir: ".", max_file_store: {_NO_LIMIT}{sync} }}\n'
    )


def written_by(home: Path) -> Version:
    """Return the newest version that has run on the store, which is empty without a record."""
    if not (home / "jetstream").exists():
        return ()
    try:
        return tuple(map(int, (home / _VERSION_FILE).read_bytes().split(b".")))
    except (FileNotFoundError, ValueError):
        return ()


def check_and_record(home: Path, binary: Binary) -> None:
    """Refuse a server that cannot read the store, and otherwise record it before it starts.

    The record never goes back, because what the newer server wrote stays in the store.
    """
    writer = written_by(home)
    if writer >= _NEW_FORMAT_FROM > binary.version:
        raise PixrelayError(
            f"the event log in {home} was written by nats-server {dotted(writer)}, "
            f"which {binary.path} ({dotted(binary.version)}) cannot read",
            remedy="The log is untouched. Install a current nats-server:\n\n"
            f"  {install_nats_command()}",
        )
    if binary.version > writer:
        write_private(home / _VERSION_FILE, f"{dotted(binary.version)}\n".encode())
