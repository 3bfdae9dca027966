"""Installs TelePress in the user's cache, apart from pixrelay's own dependencies."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

VERSION = "0.18.0"


def telepress_python(env):
    """Return the interpreter that has TelePress, installing it on first use."""
    cache = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "telepress-rig"
    venv = cache.resolve() / f"{VERSION}-py{sys.version_info.major}.{sys.version_info.minor}"
    python, marker = venv / "bin" / "python", venv / "installed"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (marker.exists() and python.exists()):
            print(f"Installing TelePress {VERSION} for the tests in {venv}", flush=True)
            subprocess.run([sys.executable, "-m", "venv", "--clear", venv], env=env, check=True)
            install = [python, "-m", "pip", "install", "--quiet", f"telepress[api]=={VERSION}"]
            subprocess.run(install, env=env, check=True)
            marker.touch()
    return python


if __name__ == "__main__":
    telepress_python(os.environ)
