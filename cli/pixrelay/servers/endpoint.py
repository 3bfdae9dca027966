"""A server's loopback port and password, kept in a file that only its owner can read."""

import os
import secrets
import socket
from pathlib import Path

import msgspec

HOST = "127.0.0.1"
USER = "pixrelay"
# Below the ports of outgoing connections, one of which could take ours while the server is down.
_PORTS = range(20_000, 32_768)


class Endpoint(msgspec.Struct, frozen=True):
    """How to reach an embedded server."""

    port: int
    password: str

    def url(self, scheme: str) -> str:
        return f"{scheme}://{USER}:{self.password}@{HOST}:{self.port}"


def load_endpoint(path: Path) -> Endpoint | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Endpoint)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def new_endpoint(password: str | None = None) -> Endpoint:
    for _ in range(100):
        if is_free(port := secrets.choice(_PORTS)):
            break
    return Endpoint(port, password or secrets.token_hex(24))


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
        return True


def write_private(path: Path, content: bytes) -> Path:
    """Replace `path` in one step with a file of mode 0600."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)  # a leftover would keep its own mode
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return draft.replace(path)
