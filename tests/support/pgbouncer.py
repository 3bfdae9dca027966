"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.install import PGBOUNCER_ROOT
from tests.support.logged_server import LoggedServer
from tests.support.ports import free_port

USER, PASSWORD = "relay", "first p@ss/word"


class PgBouncer(LoggedServer):
    """Its clients log in as `USER`. `url` has no password. With an `authority`, it demands TLS."""

    def __init__(self, directory, database_url, *, authority=None, host="127.0.0.1", **settings):
        port, server = free_port(), conninfo_to_dict(database_url)
        self.url = f"postgresql://{USER}@127.0.0.1:{port}/pixrelay"
        self._users, self._log = directory / "users.txt", directory / "pgbouncer.log"
        self._write_users({USER: PASSWORD})
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "pool_mode": "transaction",
            "default_pool_size": 3,
            "server_round_robin": 1,  # so that a client's next transaction gets another session
            "auth_type": "scram-sha-256",
            "auth_file": self._users,
        } | settings
        if authority:
            cert, key = (shutil.copy(each, directory) for each in authority.issue("db", host=host))
            settings |= {"client_tls_sslmode": "require", "client_tls_cert_file": cert}
            settings["client_tls_key_file"] = key
        if os.geteuid() == 0:
            settings["user"] = "nobody"  # it refuses root
        target = " ".join(f"{key}={value}" for key, value in server.items())
        lines = [f"{key} = {value}" for key, value in settings.items()]
        config = directory / "pgbouncer.ini"
        config.write_text("\n".join(["[databases]", f"pixrelay = {target}", "[pgbouncer]", *lines]))
        if "user" in settings:
            for path in (directory, *directory.iterdir()):
                shutil.chown(path, "nobody")
        libraries = ":".join(map(str, PGBOUNCER_ROOT.glob("usr/lib/*-linux-*")))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [_program(), config], stderr=log, env={"LD_LIBRARY_PATH": libraries}
            )

    def set_users(self, passwords):
        """Accept only these users from now on. Open connections stay."""
        reloads = self.log.count("got SIGHUP")
        self._write_users(passwords)
        self._process.send_signal(signal.SIGHUP)
        self.wait_for("got SIGHUP", reloads + 1)  # it serves nobody until it has reloaded

    def _write_users(self, passwords):
        self._users.write_text("".join(f'"{user}" "{each}"\n' for user, each in passwords.items()))


def _program():
    return shutil.which("pgbouncer", path=f"{PGBOUNCER_ROOT}/usr/sbin:{os.environ['PATH']}")


@pytest.fixture
def start_pgbouncer(database_url):
    """A function that starts a `PgBouncer`, which is stopped after the test."""
    if not _program():
        pytest.skip("needs pgbouncer, which `make test` installs on Debian")

    def start(**options):
        # Not under tmp_path, which only its owner may enter.
        directory = Path(running.enter_context(TemporaryDirectory(prefix="pgbouncer-")))
        bouncer = running.enter_context(PgBouncer(directory, database_url, **options))
        bouncer.wait_for("process up")
        return bouncer

    with ExitStack() as running:
        yield start
