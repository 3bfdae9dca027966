"""What the two embedded servers have in common: find, start, wait and stop."""

import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar

import msgspec

from pixrelay.servers.endpoint import Endpoint, is_free, load_endpoint, new_endpoint, write_private
from pixrelay.servers.process import Command, Daemon
from pixrelay_shared.errors import PixrelayError

START_TIMEOUT_S = 120  # recovering a large store on a slow disk takes a while
STOP_TIMEOUT_S = 30
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "GOMEMLIMIT")


class Server(ABC):
    """An embedded server. Callers hold the control lock to start or stop it."""

    name: ClassVar[str]
    title: ClassVar[str]
    variable: ClassVar[str]

    def __init__(self, data_dir: Path, env: Mapping[str, str]) -> None:
        root = data_dir / "servers"
        self.home = root / self.name
        # Pixiv's and TelePost's tokens, PG* settings and the locale are not for the servers.
        self.env = {k: v for k, v in {**os.environ, **env}.items() if k in _INHERITED}
        self.env |= {"LC_ALL": "C", "TZ": "UTC"}
        self._log = data_dir / "logs" / f"{self.name}.log"
        self._endpoint_file = root / f"{self.name}.json"
        self._daemon = Daemon(root / f"{self.name}.lock")

    @abstractmethod
    def url(self, endpoint: Endpoint) -> str: ...

    @abstractmethod
    def prepare(self, endpoint: Endpoint, *, new_password: bool) -> Command:
        """Put the server's files in order, and say how to run it."""

    @abstractmethod
    def is_ready(self, endpoint: Endpoint, pid: int) -> bool: ...

    def close(self) -> None:
        self._daemon.close()

    def needs_restart(self) -> bool:
        """Say whether it runs in a state that only a restart can end."""
        return False

    def running_url(self) -> str | None:
        """Return the URL if the server is ready now, without starting it or waiting for it."""
        endpoint, pid = load_endpoint(self._endpoint_file), self._daemon.pid()
        return self.url(endpoint) if endpoint and pid and self.is_ready(endpoint, pid) else None

    def is_running_at(self, url: str) -> bool:
        endpoint = load_endpoint(self._endpoint_file)
        return self._is_running() and endpoint is not None and self.url(endpoint) == url

    def ensure_running(self, *, may_move: bool) -> str:
        """Return the ready server's URL. `may_move` allows a new port if the last is taken."""
        endpoint = load_endpoint(self._endpoint_file)
        if endpoint is None or self.needs_restart():
            self.ask_to_stop()  # without an endpoint, nobody knows its password any more
            self.wait_until_stopped()
        elif self._becomes_ready(endpoint, self._is_running):
            return self.url(endpoint)

        new_password = endpoint is None
        endpoint = endpoint or new_endpoint()
        for _ in range(3):
            if not is_free(endpoint.port):
                if not may_move:
                    raise PixrelayError(
                        f"the embedded {self.title} stopped, and its port {endpoint.port} is taken",
                        remedy="Free the port, or restart this command to move to another.",
                    )
                endpoint = new_endpoint(endpoint.password)
            if self._start(endpoint, new_password=new_password):
                return self.url(endpoint)
            if is_free(endpoint.port):  # so it did not just lose a race for the port
                break
        raise self.failure("did not start", self._log_text())

    def ask_to_stop(self) -> None:
        self._daemon.signal(signal.SIGINT)  # both shut down cleanly without waiting for clients

    def wait_until_stopped(self) -> None:
        if not _wait(lambda: not self._is_running(), STOP_TIMEOUT_S):
            self._daemon.signal(signal.SIGKILL)
            _wait(lambda: not self._is_running(), STOP_TIMEOUT_S)

    def failure(self, what: str, output: str) -> PixrelayError:
        last_lines = "\n".join(f"  {line}" for line in output.strip().splitlines()[-8:])
        return PixrelayError(
            f"the embedded {self.title} {what}",
            remedy=f"Its last output:\n\n{last_lines or '  (none)'}\n\n"
            f"Its data is in {self.home} and its log is {self._log}.\n"
            f"Remove the cause and try again, or set {self.variable} to use another server.",
        )

    def _start(self, endpoint: Endpoint, *, new_password: bool) -> bool:
        self.home.mkdir(mode=0o700, exist_ok=True)
        command = self.prepare(endpoint, new_password=new_password)
        write_private(self._endpoint_file, msgspec.json.encode(endpoint))
        self._log.parent.mkdir(exist_ok=True)
        if self._log.exists():
            self._log.replace(self._log.with_suffix(".log.1"))
        self._log.touch(mode=0o600)
        child = self._daemon.start(command, self._log)
        return self._becomes_ready(endpoint, lambda: child.returncode is None or self._is_running())

    def _becomes_ready(self, endpoint: Endpoint, is_alive: Callable[[], bool]) -> bool:
        def is_ready() -> bool:
            pid = self._daemon.pid()
            if pid == 0:
                raise PixrelayError(
                    f"the embedded {self.title} in {self.home} is running in another container",
                    remedy="Run this command in that container, for example with docker exec.",
                )
            return pid is not None and self.is_ready(endpoint, pid)

        if not _wait(lambda: not is_alive() or is_ready(), START_TIMEOUT_S):
            raise self.failure(f"was not ready after {START_TIMEOUT_S} s", self._log_text())
        return is_alive()

    def _is_running(self) -> bool:
        return self._daemon.pid() is not None

    def _log_text(self) -> str:
        return self._log.read_text("utf-8", errors="replace") if self._log.exists() else ""


def _wait(condition: Callable[[], bool], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
