"""Runs the real TelePost and TelePress, and a fake Telegram, each in a process of its own.

The other files here are scripts for a rig's own Python, which has no pixrelay.

TelePost's files are unmodified. It runs one bot in polling and review mode, with Telegraph, search,
the Mini App and nightly maintenance off. The fake enforces Telegram's limits on photos, files,
albums, captions and callback data. It does not throttle, validate HTML or fetch media URLs.
"""

import os
import subprocess
from pathlib import Path

import httpx

from tests.support.install import rig_python
from tests.support.isolation import ORIGINAL_ENV
from tests.support.waiting import wait_until

_INHERITED = ("LD_LIBRARY_PATH", "TMPDIR")  # nothing else: no proxy, no real bot token


def launch(rig, script, directory, env):
    """Start `script` in `directory`, with its output in a log beside that directory."""
    scripts = (Path(__file__).with_name(name) for name in ("confine.py", script))
    directory.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".log").open("ab") as output:
        return subprocess.Popen(
            [rig_python(rig, ORIGINAL_ENV), "-I", "-u", "-X", "utf8", *scripts],
            cwd=directory,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ} | env,
            stdin=subprocess.PIPE,  # it exits when this closes, so it cannot outlive pytest
            stdout=output,
            stderr=output,
        )


def wait_for_status(child, directory, url, status=200):
    """Wait until `url` answers with `status`, and show the log if the process exits first."""

    def answers():
        log = directory.with_suffix(".log")
        assert child.poll() is None, f"{log.stem} exited:\n{log.read_text('utf-8')[-2000:]}"
        try:
            return httpx.get(url, trust_env=False, verify=False).status_code == status
        except httpx.TransportError:
            return False

    wait_until(answers)
