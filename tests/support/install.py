"""Installs in the user's cache the other programs that the tests run.

`python -m tests.support.install NAME...` takes telepost, telepress, old-nats and pgbouncer.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.servers.install_nats import install_with_apt, unpack_package, update_private_apt
from pixrelay_shared.errors import PixrelayError

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
OLD_NATS = CACHE / "pixrelay-old-nats" / "nats-server"
PGBOUNCER_ROOT = CACHE / "pixrelay-pgbouncer"
RIGS = {"telepost": ("telepost-bot", "2.84.9"), "telepress": ("telepress[api]", "0.18.0")}


def rig_python(name, env):
    """Return the interpreter that has this rig's package, installing it on first use.

    Each rig has its own environment, since its dependencies may clash with pixrelay's.
    """
    package, version = RIGS[name]
    cache = CACHE / f"{name}-rig"
    venv = cache / f"{version}-py{sys.version_info.major}.{sys.version_info.minor}"
    python, marker = venv / "bin" / "python", venv / "installed"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (marker.exists() and python.exists()):
            print(f"Installing {package} {version} for the tests in {venv}", flush=True)
            subprocess.run([sys.executable, "-m", "venv", "--clear", venv], env=env, check=True)
            pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, f"{package}=={version}"], env=env, check=True)
            marker.touch()
    return python


def install_old_nats():
    """Unpack the system's own package. Debian 12's is old enough for the tests of old servers."""
    if OLD_NATS.exists() or not shutil.which("apt-get"):
        return
    try:
        install_with_apt(OLD_NATS, None)
    except PixrelayError as error:
        print(f"warning: old servers are not tested: {error.problem}", file=sys.stderr)


def install_pgbouncer():
    """Unpack the package and the libraries that few systems have. Installing would start it."""
    if PGBOUNCER_ROOT.exists() or shutil.which("pgbouncer") or not shutil.which("apt-get"):
        return
    print(f"Installing PgBouncer for the tests in {PGBOUNCER_ROOT}", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE) as name:
        scratch = Path(name)
        try:
            update_private_apt(None, scratch)
            package = unpack_package("pgbouncer", scratch)
            needs = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
            for library in re.findall(r"lib(?:c-?ares|event)[^\s,]*", needs):
                unpack_package(library, scratch)
        except PixrelayError as error:
            print(f"warning: PgBouncer is not tested: {error.problem}", file=sys.stderr)
        else:
            (scratch / "unpacked").rename(PGBOUNCER_ROOT)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if name == "old-nats":
            install_old_nats()
        elif name == "pgbouncer":
            install_pgbouncer()
        else:
            rig_python(name, os.environ)
