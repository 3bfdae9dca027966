"""`python -m pixrelay.servers.install_nats` installs a current nats-server for this user.

Stable distributions package one that is years old. On Debian this unpacks the package of a newer
suite, which needs no root and leaves the system's packages and lists as they are.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.servers.binaries import CURRENT_NATS, USER_PLACE, distribution, find_nats, version_of
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.jetstream.versions import Version, dotted

_SUITE = "forky"
_APT = ("apt-get", "-qq", "--config-file", "apt.conf")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# The hooks would clean and refresh the system's own caches.
_PRIVATE_APT = """
#clear APT::Update;
#clear APT::Default-Release;
APT::Update::Error-Mode "any";
APT::Sandbox::User "root";
Acquire::Languages "none";
Dir::Cache "{scratch}/cache";
Dir::State::lists "{scratch}/lists";
Dir::State::status "/dev/null";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "/dev/null";
"""
_ONE_SOURCE = """
Dir::Etc::sourcelist "{scratch}/sources.list";
Dir::Etc::sourceparts "/dev/null";
"""


def install() -> None:
    """Try each way to install nats-server until a current one is there, or else raise."""
    target, causes = Path(USER_PLACE).expanduser() / "nats-server", []
    if os.geteuid() == 0:
        os.umask(0o022)  # root may install it for a service's account, which must reach it
    for attempt in _attempts(target):
        if _installed_version() >= CURRENT_NATS:
            return
        try:
            attempt()
        except (OSError, PixrelayError) as error:
            causes.append(f"{error}\n\n")
    if (version := _installed_version()) >= CURRENT_NATS:
        return
    meanwhile = f"\nUntil then pixrelay uses version {dotted(version)}." if version else ""
    raise PixrelayError(
        f"could not install nats-server {dotted(CURRENT_NATS)} or later",
        remedy=f"{''.join(causes)}Download the release for this machine from "
        "https://github.com/nats-io/nats-server/releases,\n"
        f"check it against that release's SHA256SUMS, and save the program as {target}.{meanwhile}",
    )


def _installed_version() -> Version:
    with suppress(PixrelayError):
        return find_nats(os.environ).version
    return ()


def _attempts(target: Path) -> Iterator[Callable[[], None]]:
    """Yield this machine's ways to get the program, best first."""
    if distribution()[:1] == ["debian"]:
        for mirror in _debian_mirrors():
            source = f"deb [signed-by={_KEYRING} target=Packages] {mirror} {_SUITE} main"
            yield partial(install_with_apt, target, source)
    if shutil.which("brew"):
        yield _install_with_brew
    if shutil.which("apt-get") and not _installed_version():
        yield partial(install_with_apt, target, None)


def _debian_mirrors() -> list[str]:
    """Read the mirrors from apt's sources, since a new machine has no package lists yet."""
    query = ("--no-release-info", "--format", "$(REPO_URI)", "Component: main")
    uris = dict.fromkeys(_run("apt-get", "indextargets", *query).split())
    mirrors = [uri for uri in uris if "security" not in uri]
    return [uri for uri in mirrors if "debian" in uri] or mirrors


def _install_with_brew() -> None:
    print("Installing nats-server with Homebrew", flush=True)
    _run("brew", "install", "--quiet", "nats-server")


def install_with_apt(target: Path, source: str | None) -> None:
    """Take the program from `source`, a line of sources.list, or else from apt's own sources."""
    origin = f"Debian {_SUITE}" if source else "this system's packages"
    print(f"Installing nats-server from {origin} in {target.parent}", flush=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, so that one rename replaces it, even while it runs.
    with TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        program = _unpack(source, Path(scratch))
        if not version_of(program, os.environ):
            raise PixrelayError(f"The nats-server from {origin} does not run on this machine.")
        program.replace(target)


def _unpack(source: str | None, scratch: Path) -> Path:
    update_private_apt(source, scratch)
    package = unpack_package("nats-server", scratch)
    for program in scratch.glob("unpacked/usr/*bin/nats-server"):
        return program
    raise PixrelayError(f"{package.name} holds no nats-server.")


def update_private_apt(source: str | None, scratch: Path) -> None:
    """Fetch the package lists for an apt whose state is in `scratch`."""
    for directory in ("lists/partial", "cache/archives/partial"):
        (scratch / directory).mkdir(parents=True)
    settings = _PRIVATE_APT + (_ONE_SOURCE if source else "")
    (scratch / "apt.conf").write_text(settings.format(scratch=scratch))
    (scratch / "sources.list").write_text(f"{source or ''}\n")
    _run(*_APT, "update", cwd=scratch)


def unpack_package(name: str, scratch: Path) -> Path:
    """Download a package with that apt, unpack it to `unpacked` there, and return its file."""
    _run(*_APT, "download", name, cwd=scratch)
    [package] = scratch.glob(f"{name}_*.deb")
    _run("dpkg-deb", "--extract", package.name, "unpacked", cwd=scratch)
    return package


def _run(*command: str, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise PixrelayError(f"{command[0]} failed:\n{result.stderr.strip()}")
    return result.stdout


if __name__ == "__main__":
    try:
        install()
    except PixrelayError as error:
        sys.exit(f"error: {error.problem}\n\n{error.remedy}\n")
