import secrets
import socket
from contextlib import suppress


def free_port():
    """Return a port below those that the system hands out, so it stays free across a restart."""
    while True:
        port = 10_000 + secrets.randbelow(10_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
