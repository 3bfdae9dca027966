"""Tells systemd that the service is ready, and that it is alive while `/health` would pass."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import structlog

from pixrelay_shared.background import Supervisor

logger = structlog.get_logger()


def report_to_systemd(tasks: Supervisor, faults: Callable[[], list[str]]) -> None:
    """Do nothing unless a unit with `Type=notify` has started this process."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return

    async def feed_watchdog() -> None:
        if found := faults():
            logger.error(f"systemd will restart the service if this lasts: {'; '.join(found)}")
        else:
            _notify(address, b"WATCHDOG=1")

    _notify(address, b"READY=1")
    if microseconds := os.environ.get("WATCHDOG_USEC"):
        tasks.repeat(feed_watchdog, every=int(microseconds) / 1e6 / 4)


def _notify(address: str, state: bytes) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        sender.sendto(state, f"\0{address[1:]}" if address.startswith("@") else address)
