"""Damages the files of an embedded nats-server."""

import os
import signal
from contextlib import closing

from pixrelay.servers.process import Daemon
from tests.support.waiting import wait_until


def flip_a_bit(data_dir, record):
    """Flip one bit in the middle of the stored event."""
    for block in data_dir.glob("servers/nats/jetstream/*/streams/*/msgs/*.blk"):
        if (start := block.read_bytes().find(record.raw)) >= 0:
            middle = len(record.raw) // 2
            with block.open("r+b") as file:
                file.seek(start + middle)
                file.write(bytes([record.raw[middle] ^ 1]))
            return
    raise AssertionError(f"no block holds event {record.seq}")


def end_nats(data_dir, how=signal.SIGTERM):
    """After SIGTERM the server trusts its index at the next start. After SIGKILL it rebuilds it."""
    with closing(Daemon(data_dir / "servers" / "nats.lock")) as daemon:
        os.kill(pid := daemon.pid(), how)
        wait_until(lambda: daemon.pid() != pid)
