"""Finds the servers' programs on this machine, or says how to install them."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pixrelay.servers.process import Account, Command
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.versions import Version

CURRENT_NATS: Version = (2, 15, 1)
# It depends on HOME alone, so that a service finds what a shell installed.
USER_PLACE = "~/.local/share/pixrelay/bin"
_HOMEBREW = ("opt/homebrew", "usr/local", "home/linuxbrew/.linuxbrew")
# Globs under / or ~, searched after PATH. Packages keep servers off an ordinary user's PATH.
_USUAL_PLACES = (
    USER_PLACE,
    "usr/sbin",
    "usr/bin",
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    *(f"{prefix}/{place}" for prefix in _HOMEBREW for place in ("bin", "opt/postgresql*/bin")),
)
_POSTGRES_COMMANDS = {
    "macos": "brew install postgresql@{major}",
    "debian": "apt-get install postgresql{suffix}",
    "fedora": "dnf install postgresql-server",
    "alpine": "apk add postgresql",
    "arch": "pacman -S postgresql",
}


class Binary(Struct, frozen=True):
    """An installed program."""

    path: Path
    version: Version


def find_nats(env: Mapping[str, str], places: Sequence[str] = _USUAL_PLACES) -> Binary:
    """Find the newest nats-server, since the system's own is often too old to sync its appends."""
    installed = _installed("nats-server", env, places, account=None)
    newest = max(installed, key=lambda binary: binary.version, default=None)
    if newest and newest.version >= (2, 9):
        return newest
    raise PixrelayError(
        f"{newest.path} is too old: pixrelay needs nats-server 2.9 or later"
        if newest
        else "nats-server is not installed",
        remedy=f"Install it:\n\n  {install_nats_command()}\n\n"
        "Or set PIXRELAY_NATS_URL to use a server that runs elsewhere.",
    )


def install_nats_command() -> str:
    """Spell the command. A service's account cannot write to its home, so root must do that."""
    home = os.path.expanduser("~")  # noqa: PTH111 - never raises
    as_root = [] if os.access(home, os.W_OK) else ["sudo", "env", f"HOME={home}"]
    return shlex.join([*as_root, sys.executable, "-m", "pixrelay.servers.install_nats"])


def find_postgres(
    env: Mapping[str, str],
    places: Sequence[str] = _USUAL_PLACES,
    *,
    major: int | None = None,
    account: Account | None = None,
) -> Binary:
    """Find the first that `account` can run. Existing data needs its own `major` version."""
    others = []
    for binary in _installed("postgres", env, places, account):
        if major in (None, binary.version[0]) and binary.path.with_name("initdb").exists():
            return binary
        others.append(str(binary.version[0]))
    advice = postgres_advice(distribution(), major)
    if major and others:
        raise PixrelayError(
            f"the embedded database was written by PostgreSQL {major}, "
            f"which version {' or '.join(others)} cannot read",
            remedy=advice,
        )
    raise PixrelayError(
        "the PostgreSQL server is not installed",
        remedy=f"{advice}\n\nOr set PIXRELAY_DATABASE_URL to use a server that runs elsewhere.",
    )


def postgres_advice(system: Sequence[str], major: int | None = None) -> str:
    """Say how to install PostgreSQL on `system`, which is a result of `distribution`."""
    for name in system:
        if command := _POSTGRES_COMMANDS.get(name):
            command = command.format(major=major or 17, suffix=f"-{major}" if major else "")
            sudo = "" if name == "macos" or os.geteuid() == 0 else "sudo "
            return f"Install it:\n\n  {sudo}{command}"
    return "Install PostgreSQL with your system's package manager, and put it on PATH."


def distribution() -> list[str]:
    """Return this system's id, then the ids of those that it derives from."""
    if sys.platform == "darwin":
        return ["macos"]
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return []
    return [release["ID"], *release.get("ID_LIKE", "").split()]


def _installed(
    program: str, env: Mapping[str, str], places: Sequence[str], account: Account | None
) -> Iterator[Binary]:
    directories = [Path(entry) for entry in os.get_exec_path(env) if entry]
    for place in places:
        if place.startswith("~"):
            directories.append(Path(os.path.expanduser(place)))  # noqa: PTH111 - never raises
        else:
            directories += sorted(Path("/").glob(place), key=_numbers, reverse=True)
    candidates = [directory / program for directory in directories]
    for path in dict.fromkeys(path.resolve() for path in candidates if os.access(path, os.X_OK)):
        if version := version_of(path, env, account):
            yield Binary(path, version)


def version_of(program: Path, env: Mapping[str, str], account: Account | None = None) -> Version:
    """Ask the program for its version, which is empty if the program does not run."""
    try:
        result = Command([str(program), "--version"], env, Path("/"), account).run()
    except OSError:
        return ()
    found = re.search(r"\d+(\.\d+)*", result.stdout)
    return _numbers(found[0]) if found and result.returncode == 0 else ()


def _numbers(text: Path | str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", str(text)))
