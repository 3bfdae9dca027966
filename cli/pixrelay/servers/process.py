"""A server process that outlives the command that started it, and that others can find.

There is no pid file to go stale. The server holds a lock, and the kernel says who holds it, so a
pid that has passed to another program is never signalled.
"""

import fcntl
import os
import pwd
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

Account = pwd.struct_passwd
_LAUNCHER = Path(__file__).with_name("launcher.py")


class Command(Struct, frozen=True):
    """A program, and how to run it."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: Path
    account: Account | None = None
    pass_fds: Sequence[int] = ()

    def run(self, stdin: str = "") -> subprocess.CompletedProcess[str]:
        """Run to the end, with both output streams in `stdout`."""
        return subprocess.run(
            self.argv,
            env=self.env,
            cwd=self.cwd,
            user=self.account.pw_uid if self.account else None,
            group=self.account.pw_gid if self.account else None,
            extra_groups=[] if self.account else None,
            pass_fds=self.pass_fds,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )


class Daemon:
    """The process that holds `lock`, if any."""

    def __init__(self, lock: Path) -> None:
        self._workers_lock = lock.with_suffix(".family.lock")
        # Kept open, so that the server can be stopped even after its directory is deleted.
        self._pid_lock = lock.open("a+b")

    def close(self) -> None:
        self._pid_lock.close()

    def pid(self) -> int | None:
        """Return None if it is not running, and 0 if it runs in another container."""
        # Linux orders the fields of `struct flock` differently from macOS and the BSDs.
        if sys.platform == "linux":
            kind, _, _, _, pid = self._get_lock("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)
        else:
            _, _, pid, kind, _ = self._get_lock("qqihh8x", 0, 0, 0, fcntl.F_WRLCK, os.SEEK_SET)
        return None if kind == fcntl.F_UNLCK else pid

    def _get_lock(self, layout: str, *query: int) -> tuple[int, ...]:
        answer = fcntl.fcntl(self._pid_lock, fcntl.F_GETLK, struct.pack(layout, *query))
        return struct.unpack(layout, answer)

    def signal(self, number: int) -> None:
        if (pid := self.pid()) and pid > 0:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def start(self, command: Command, log: Path) -> subprocess.Popen[bytes]:
        """Let the server go ahead once it holds its lock, so that none runs where none is found."""
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb") as stdin, os.fdopen(writer, "wb") as go_ahead:
            child = self._launch(command, log, stdin)
            while child.returncode is None and self.pid() is None:
                time.sleep(0.002)
            go_ahead.write(b"\n")
        return child

    def _launch(self, command: Command, log: Path, stdin: IO[bytes]) -> subprocess.Popen[bytes]:
        account = f"{command.account.pw_uid}:{command.account.pw_gid}" if command.account else ""
        with self._workers_lock.open("ab") as workers_lock, log.open("ab") as output:
            locks = (self._pid_lock.fileno(), workers_lock.fileno())
            child = subprocess.Popen(
                [sys.executable, "-I", "-S", _LAUNCHER, *map(str, locks), account, *command.argv],
                env=command.env,
                cwd=command.cwd,
                pass_fds=(*locks, *command.pass_fds),
                stdin=stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for pixrelay, which still has work to finish
            )
        threading.Thread(target=child.wait, name="reap server", daemon=True).start()
        return child
