"""Finds the servers' programs among the system's packages, or says how to install them."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from pixrelay.servers.process import Account, Command
from pixrelay_shared.errors import PixrelayError

_HOMEBREW = ("opt/homebrew", "usr/local", "home/linuxbrew/.linuxbrew")
# Globs under /, searched after PATH. Packages keep server programs off an ordinary user's PATH.
USUAL_PLACES = (
    "usr/sbin",
    "usr/bin",
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "usr/libexec/postgresql*",
    *(f"{prefix}/{place}" for prefix in _HOMEBREW for place in ("bin", "opt/postgresql*/bin")),
)
# By distribution: the command, then the packages of nats-server and PostgreSQL.
_PACKAGES = {
    "macos": ("brew install", "nats-server", "postgresql@{major}"),
    "debian": ("apt-get install", "nats-server", "postgresql{suffix}"),
    "fedora": ("dnf install", "nats-server", "postgresql-server"),
    "alpine": ("apk add", "nats-server", "postgresql"),
    "arch": ("pacman -S", "nats-server", "postgresql"),
}


class Binary(Struct, frozen=True):
    path: Path
    version: tuple[int, ...]


def find_nats(env: Mapping[str, str], places: Sequence[str] = USUAL_PLACES) -> Binary:
    too_old = ""
    for binary in _installed("nats-server", env, places, account=None):
        if binary.version >= (2, 9):
            return binary
        too_old = f"{binary.path} is too old: pixrelay needs nats-server 2.9 or later"
    raise PixrelayError(
        too_old or "nats-server is not installed",
        remedy=f"{install_advice('nats-server', _system())}\n\n"
        "Or set PIXRELAY_NATS_URL to use a server that runs elsewhere.",
    )


def find_postgres(
    env: Mapping[str, str],
    places: Sequence[str] = USUAL_PLACES,
    *,
    major: int | None = None,
    account: Account | None = None,
) -> Binary:
    """The first that `account` can run. Existing data needs the `major` version that wrote it."""
    others = []
    for binary in _installed("postgres", env, places, account):
        if major in (None, binary.version[0]) and binary.path.with_name("initdb").exists():
            return binary
        others.append(str(binary.version[0]))
    advice = install_advice("PostgreSQL", _system(), major)
    if major and others:
        raise PixrelayError(
            f"the embedded database was written by PostgreSQL {major}, "
            f"which version {' or '.join(others)} cannot read",
            remedy=f"{advice}\n\nOr move servers/postgres out of the data directory. "
            "pixrelay then rebuilds the database from the event log.",
        )
    raise PixrelayError(
        "the PostgreSQL server is not installed",
        remedy=f"{advice}\n\nOr set PIXRELAY_DATABASE_URL to use a server that runs elsewhere.",
    )


def install_advice(server: str, system: Sequence[str], major: int | None = None) -> str:
    """`system` lists the distribution's id, then those that it derives from."""
    for name in system:
        if name in _PACKAGES:
            installer, nats, postgres = _PACKAGES[name]
            package = nats if server == "nats-server" else postgres
            package = package.format(major=major or 17, suffix=f"-{major}" if major else "")
            sudo = "" if name == "macos" or os.geteuid() == 0 else "sudo "
            return f"Install it:\n\n  {sudo}{installer} {package}"
    return f"Install {server} with your system's package manager, and put it on PATH."


def _system() -> list[str]:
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
        directories += sorted(Path("/").glob(place), key=_numbers, reverse=True)
    candidates = [directory / program for directory in directories]
    for path in dict.fromkeys(path.resolve() for path in candidates if os.access(path, os.X_OK)):
        try:
            result = Command([str(path), "--version"], env, Path("/"), account).run()
        except OSError:
            continue
        if result.returncode == 0 and (version := _numbers(result.stdout)[:2]):
            yield Binary(path, version)


def _numbers(text: Path | str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", str(text)))
