"""Shares the embedded servers among the commands that use one data directory.

Every command holds `users.lock` shared while it runs, and the one that can take it exclusively
on its way out stops the servers. `control.lock` lets one command at a time start or stop them.
The kernel drops a dead process's locks, so `kill -9` leaves nothing to repair.
"""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pixrelay.servers.nats import Nats
from pixrelay.servers.postgres import Postgres
from pixrelay.servers.server import Server
from pixrelay_shared.errors import PixrelayError, UsageError
from pixrelay_shared.jetstream.access import NEED_A_URL


@dataclass(frozen=True, repr=False)  # both URLs may hold a password
class Servers:
    """Where a command's servers listen.

    `revive` restarts, at the same URL, an embedded server that has died or is stuck after a full
    disk. It is cheap while all is well, and any thread may call it. Otherwise it blocks until the
    server is back, or raises `PixrelayError`, and a later call tries again.
    """

    nats_url: str
    database_url: str | None
    nats_directory: Path | None = None
    """The store of an embedded nats-server."""
    rebuild_advice: str = ""
    """How to replace a damaged embedded database, which may start and fail only when read."""
    revive: Callable[[], None] = lambda: None


@contextmanager
def open_servers(
    data_dir: Path, env: Mapping[str, str], *, database: bool = True
) -> Iterator[Servers]:
    """Use the servers that `env` names, and find or start the others under `data_dir`.

    With `database=False` no PostgreSQL is started, and `database_url` is the named one, else the
    embedded one if another command has it running, else None.
    """
    nats_url = env.get(Nats.variable, "").strip()
    database_url = env.get(Postgres.variable, "").strip() or None
    if not nats_url and (stray := [name for name in NEED_A_URL if env.get(name, "").strip()]):
        # An embedded server would start with an empty log, and every work could go out again.
        raise UsageError(
            f"{stray[0]} is set, but {Nats.variable} is not",
            remedy=f"Name the server in {Nats.variable}, or unset {stray[0]} to embed one.",
        )
    if nats_url and (database_url or not database):
        yield Servers(nats_url, database_url or _running_database(data_dir, env))
        return
    with closing(_Embedded(data_dir.absolute(), env)) as embedded:
        nats_directory = None if nats_url else embedded.nats.home
        nats_url = nats_url or embedded.use(embedded.nats)
        advice = "" if database_url else embedded.postgres.rebuild_advice()
        if database and not database_url:
            database_url = embedded.use(embedded.postgres)
        database_url = database_url or _running_database(data_dir, env)
        yield Servers(nats_url, database_url, nats_directory, advice, embedded.revive)


def open_database(data_dir: Path, env: Mapping[str, str]) -> AbstractContextManager[Servers]:
    """Use or start PostgreSQL alone."""
    return open_servers(data_dir, {**env, Nats.variable: "unused"})


def has_nats(data_dir: Path, env: Mapping[str, str]) -> bool:
    """Say whether `env` names a NATS server, or an embedded one has run under `data_dir`."""
    is_named = bool(env.get(Nats.variable, "").strip())
    return is_named or os.access(data_dir / "servers" / Nats.name, os.F_OK)


def has_database(data_dir: Path) -> bool:
    """Say whether an embedded PostgreSQL has data under `data_dir`."""
    return os.access(data_dir / "servers" / Postgres.name / "cluster", os.F_OK)


def _running_database(data_dir: Path, env: Mapping[str, str]) -> str | None:
    if has_database(data_dir):
        with suppress(OSError), closing(Postgres(data_dir, env)) as postgres:
            return postgres.running_url()
    return None


class _Embedded:
    """One command's use of the embedded servers. The last to close stops them."""

    def __init__(self, data_dir: Path, env: Mapping[str, str]) -> None:
        self._data_dir = data_dir
        self._in_use: dict[Server, str] = {}
        self._threads = threading.Lock()  # flock does not exclude this process's other threads
        with _explained(data_dir), ExitStack() as files:
            root = _private_directory(data_dir / "servers")
            self._control = files.enter_context((root / "control.lock").open("ab"))
            self._users = files.enter_context((root / "users.lock").open("ab"))
            self.nats = files.enter_context(closing(Nats(data_dir, env)))
            self.postgres = files.enter_context(closing(Postgres(data_dir, env)))
            self._files = files.pop_all()

    def use(self, server: Server) -> str:
        with self._threads, self._control_lock():
            fcntl.flock(self._users, fcntl.LOCK_SH)
            self._in_use[server] = server.ensure_running(may_move=True)
            return self._in_use[server]

    def revive(self) -> None:
        with self._threads:
            if self.nats in self._in_use:
                self.nats.check_disk()
            for server, url in self._in_use.items():
                if server.is_running_at(url) and not server.needs_restart():
                    continue
                with self._control_lock():
                    if server.ensure_running(may_move=False) != url:
                        raise PixrelayError(
                            f"the embedded {server.title} was restarted at a new address",
                            remedy="Restart this command. Nothing is lost.",
                        )

    def close(self) -> None:
        with self._threads, self._files, self._control_lock():
            self._in_use.clear()
            fcntl.flock(self._users, fcntl.LOCK_UN)
            try:
                fcntl.flock(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            # Both are told first, so that a second Ctrl-C during the wait leaves neither behind.
            self.nats.ask_to_stop()
            self.postgres.ask_to_stop()
            self.nats.wait_until_stopped()
            self.postgres.wait_until_stopped()
            fcntl.flock(self._users, fcntl.LOCK_UN)

    @contextmanager
    def _control_lock(self) -> Iterator[None]:
        with _explained(self._data_dir):
            fcntl.flock(self._control, fcntl.LOCK_EX)
            try:
                yield
            finally:
                fcntl.flock(self._control, fcntl.LOCK_UN)


def _private_directory(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Root could go on, but would leave files that the owner's next command cannot open.
    if (owner := path.stat().st_uid) != os.geteuid():
        raise PixrelayError(
            f"{path} belongs to another user (uid {owner})",
            remedy=f"Run the command as that user (sudo -u '#{owner}' ...), "
            "or make the directory yours with chown -R.",
        )
    path.chmod(0o700)
    return path


@contextmanager
def _explained(data_dir: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PixrelayError(
            f"cannot use the data directory {data_dir}: {error}",
            remedy="Make it a writable directory with free space, "
            "or name another with --data-dir or PIXRELAY_DATA_DIR.",
        ) from error
