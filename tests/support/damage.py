"""Damages the files of an embedded nats-server."""

import os
import signal
from contextlib import closing

from pixrelay.servers.process import Daemon
from tests.support.waiting import wait_until

_HEADER_BYTES = 22


def flip_a_bit(data_dir, record, *, of_length=False):
    """Flip one bit in the middle of the stored event, or in the length before it."""
    for block in data_dir.glob("servers/nats/jetstream/*/streams/*/msgs/*.blk"):
        if (start := block.read_bytes().find(record.raw)) >= 0:
            stored, at = bytearray(block.read_bytes()), start + len(record.raw) // 2
            if of_length:
                namespace = block.parts[-3]
                at = (
                    stored.rfind(f"{namespace}.{record.subject}".encode(), 0, start) - _HEADER_BYTES
                )
            stored[at] ^= 1
            block.write_bytes(stored)
            return
    raise AssertionError(f"no block holds event {record.seq}")


def end_nats(data_dir, how=signal.SIGTERM):
    """Stop the server. Its next start trusts the index after SIGTERM, and else rebuilds it."""
    with closing(Daemon(data_dir / "servers" / "nats.lock")) as daemon:
        os.kill(pid := daemon.pid(), how)
        wait_until(lambda: daemon.pid() != pid)
