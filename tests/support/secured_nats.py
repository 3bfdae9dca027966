"""A nats-server of a test's own, with any config, which can change while it runs."""

import os
import signal
import subprocess
from contextlib import ExitStack
from itertools import count

import pytest

from pixrelay.servers.binaries import find_nats
from tests.support.logged_server import LoggedServer
from tests.support.ports import free_port

VIOLATION = "Violation - "
"""What the server logs when it denies a permission."""


class OwnNats(LoggedServer):
    """`jetstream` is the inside of that block, or None for a server without JetStream."""

    failure = "Failed to reload"

    def __init__(self, directory, config, *, jetstream="", program=None):
        directory.mkdir()
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"nats://{self.address}"
        self._file, self._log = directory / "nats.conf", directory / "nats.log"
        self._base = f'listen: "{self.address}"\nlog_file: "{self._log}"\n'
        if jetstream is not None:
            self._base += f'jetstream {{\nstore_dir: "{directory}"\n{jetstream}\n}}\n'
        self._log.touch()
        self._file.write_text(self._base + config)
        self._process = subprocess.Popen([program or find_nats(os.environ).path, "-c", self._file])

    def reload(self, config):
        reloads = self.log.count("Reloaded server configuration")
        self._file.write_text(self._base + config)
        self._process.send_signal(signal.SIGHUP)
        self.wait_for("Reloaded server configuration", reloads + 1)


def tls_block(authority, *settings, host="127.0.0.1"):
    cert, key = authority.issue("nats", host=host)
    files = (f'cert_file: "{cert}"', f'key_file: "{key}"', f'ca_file: "{authority.file}"')
    return "\n".join(["tls {", *files, "timeout: 30", *settings, "}\n"])


@pytest.fixture
def start_nats(tmp_path):
    """A function that starts an `OwnNats`, which is stopped after the test."""
    numbers = count()

    def start(config="", **options):
        directory = tmp_path / f"nats-{next(numbers)}"
        server = running.enter_context(OwnNats(directory, config, **options))
        server.wait_for("Server is ready")
        return server

    with ExitStack() as running:
        yield start


def start_hub_and_leaf(start_nats):
    """Start a server with the domain "hub", and a leaf node that is connected to it."""
    port = free_port()
    hub = start_nats(f'leafnodes {{listen: "127.0.0.1:{port}"}}', jetstream="domain: hub")
    remote = f'leafnodes {{remotes: [{{url: "nats://127.0.0.1:{port}"}}]}}'
    leaf = start_nats(remote, jetstream="domain: edge")
    hub.wait_for("JetStream using domains")
    return hub, leaf
