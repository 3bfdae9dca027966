"""Records which nats-server wrote an embedded store, since an older one may misread it.

A server before 2.9.22 opens a store of 2.10 or later without complaint, and loses messages.
"""

from pathlib import Path

from pixrelay.servers.binaries import Binary, install_nats_command
from pixrelay.servers.endpoint import write_private
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.versions import Version, dotted

_RECORD = "version"
_NEW_FORMAT_FROM = (2, 10)
_READS_NEW_FORMAT_FROM = (2, 9, 22)


def written_by(home: Path) -> Version:
    """Return the newest version that has run on the store, which is empty without a record."""
    if not (home / "jetstream").exists():
        return ()
    try:
        return tuple(map(int, (home / _RECORD).read_bytes().split(b".")))
    except (FileNotFoundError, ValueError):
        return ()


def check_and_record(home: Path, binary: Binary) -> None:
    """Refuse a server that cannot read the store, and otherwise record it before it starts.

    The record never goes back, because what the newer server wrote stays in the store.
    """
    writer = written_by(home)
    if writer >= _NEW_FORMAT_FROM and binary.version < _READS_NEW_FORMAT_FROM:
        raise PixrelayError(
            f"the event log in {home} was written by nats-server {dotted(writer)}, "
            f"which {binary.path} ({dotted(binary.version)}) cannot read",
            remedy="The log is untouched. Install a current nats-server, as this user:\n\n"
            f"  {install_nats_command()}",
        )
    if binary.version > writer:
        write_private(home / _RECORD, f"{dotted(binary.version)}\n".encode())
