"""The embedded PostgreSQL."""

import os
import pwd
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from pixrelay.servers.binaries import Binary, find_postgres
from pixrelay.servers.endpoint import HOST, USER, Endpoint
from pixrelay.servers.full_disk import has_room
from pixrelay.servers.process import Account, Command
from pixrelay.servers.server import Server
from pixrelay_shared.errors import PixrelayError

_SETTINGS = (
    f"--listen_addresses={HOST}",
    "--unix_socket_directories=",
    "--shared_buffers=16MB",
    "--max_wal_size=128MB",
    "--jit=off",
    "--max_logical_replication_workers=0",  # which spares a process
    "--log_checkpoints=off",
)


class Postgres(Server):
    """A PostgreSQL cluster in `home`. Under root, it runs as another user."""

    name = "postgres"
    title = "PostgreSQL"
    variable = "PIXRELAY_DATABASE_URL"

    def __init__(self, data_dir: Path, env: Mapping[str, str]) -> None:
        super().__init__(data_dir, env)
        self._cluster = self.home / "cluster"
        self._account: Account | None = None
        self._home_fd: int | None = None

    def close(self) -> None:
        self._close_home()
        super().close()

    def url(self, endpoint: Endpoint) -> str:
        return f"{endpoint.url('postgresql')}/postgres"

    def prepare(self, endpoint: Endpoint, *, new_password: bool) -> Command:
        self._account = _unprivileged_account()
        try:
            binary = find_postgres(self.env, major=self._major_version(), account=self._account)
        except PixrelayError as error:
            self._add_rebuild_advice(error)
            raise
        if self._account:
            self._hand_over(self._account)
        if is_new := not self._cluster.exists():
            self._create_cluster(binary, endpoint)
        self._cluster.chmod(0o700)
        # Our lock says that no server runs. PostgreSQL would believe this file instead, and
        # refuse to start if its pid now belongs to a zombie or to another of the user's programs.
        (self._cluster / "postmaster.pid").unlink(missing_ok=True)
        if new_password and not is_new:
            self._set_password(binary, self._cluster, endpoint)
        options = ("-D", self._reachable(self._cluster), f"--port={endpoint.port}", *_SETTINGS)
        return self._command(binary.path, *options)

    def is_ready(self, endpoint: Endpoint, pid: int) -> bool:
        """Read the status that the server reports, as `pg_ctl` does."""
        try:
            lines = (self._cluster / "postmaster.pid").read_bytes().split()
        except FileNotFoundError:
            return False
        return lines[:1] == [b"%d" % pid] and lines[-1] == b"ready"

    def failure(self, what: str, output: str) -> PixrelayError:
        error = super().failure(what, output)
        if has_room(self.home):  # else the database may well be sound
            self._add_rebuild_advice(error)
        return error

    def rebuild_advice(self) -> str:
        """Say how to replace a database that cannot be used."""
        aside = self.home.with_name(f"postgres.old-{datetime.now(UTC):%Y%m%d-%H%M%S}")
        return (
            "The database is only a projection of the event log, so a damaged one can be rebuilt."
            "\nStop pixrelay, and see that `pixrelay backup` succeeds: if the log is damaged too,"
            "\nthe database is its only copy. Then move it away. The next command fills a new one:"
            f"\n\n  {shlex.join(['mv', str(self.home), str(aside)])}"
        )

    def _add_rebuild_advice(self, error: PixrelayError) -> None:
        if self._cluster.exists():
            error.remedy = f"{error.remedy}\n\n{self.rebuild_advice()}".lstrip()

    def _major_version(self) -> int | None:
        if not self._cluster.exists():
            return None
        try:
            return int((self._cluster / "PG_VERSION").read_bytes())
        except (OSError, ValueError):
            raise PixrelayError(
                f"the database in {self._cluster} is damaged: it has no valid PG_VERSION"
            ) from None

    def _create_cluster(self, binary: Binary, endpoint: Endpoint) -> None:
        """Create the cluster under another name first, so that it is complete or absent."""
        for abandoned in self.home.glob("draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        draft = self.home / f"draft-{uuid4().hex}"  # a killed command's initdb may still be running
        initdb = self._command(
            binary.path.with_name("initdb"),
            f"--pgdata={self._reachable(draft)}",
            f"--username={USER}",
            "--auth=reject",
            "--encoding=UTF8",
            "--no-locale",
            "--wal-segsize=4",
        )
        if (result := initdb.run()).returncode:
            raise self.failure("could not create its database", result.stdout)
        (draft / "pg_hba.conf").write_text(f"host all {USER} {HOST}/32 scram-sha-256\n")
        self._set_password(binary, draft, endpoint)
        draft.rename(self._cluster)

    def _set_password(self, binary: Binary, cluster: Path, endpoint: Endpoint) -> None:
        single_user = self._command(
            binary.path,
            *("--single", "-D", self._reachable(cluster)),
            "--exit_on_error=on",
            "--password_encryption=scram-sha-256",
            "--log_min_error_statement=panic",  # keeps the password out of the output
            "postgres",
        )
        result = single_user.run(f"ALTER ROLE {USER} PASSWORD '{endpoint.password}'\n")
        if result.returncode:
            raise self.failure("could not set its password", result.stdout)

    def _hand_over(self, account: Account) -> None:
        """Give the server's directory, and nothing above it, to the account that runs it."""
        uid, gid = account.pw_uid, account.pw_gid
        if self.home.stat().st_uid != uid:
            for _, directories, files, fd in os.fwalk(self.home):
                for name in directories + files:
                    os.chown(name, uid, gid, dir_fd=fd, follow_symlinks=False)
            os.chown(self.home, uid, gid)
        self._close_home()
        self._home_fd = os.open(self.home, os.O_RDONLY | os.O_DIRECTORY)

    def _reachable(self, cluster: Path) -> str:
        """Return a path to the cluster that the server's user can open.

        Under root, that user cannot enter /root or our own private directory.
        An inherited descriptor leads straight there, and no permission has to be loosened.
        """
        if self._home_fd is None:
            return str(cluster)
        return f"/proc/self/fd/{self._home_fd}/{cluster.name}"

    def _command(self, program: Path, *arguments: str) -> Command:
        fds = () if self._home_fd is None else (self._home_fd,)
        return Command([str(program), *arguments], self.env, Path("/"), self._account, fds)

    def _close_home(self) -> None:
        if self._home_fd is not None:
            os.close(self._home_fd)
            self._home_fd = None


def _unprivileged_account() -> Account | None:
    """Under root, which PostgreSQL refuses, choose the user to run it as."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody") if sys.platform == "linux" else ():
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise PixrelayError(
        "PostgreSQL refuses to run as root",
        remedy="Run pixrelay as an ordinary user, or set PIXRELAY_DATABASE_URL.",
    )
