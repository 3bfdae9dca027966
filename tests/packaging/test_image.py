"""What `make image` runs in the image, here with the Dockerfile's variables and no container."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.deployment import INHERITED
from tests.support.paths import ROOT
from tests.support.ports import free_port

DOCKERFILE = (ROOT / "Dockerfile").read_text()


@pytest.mark.slow
def test_a_slot_runs_with_the_variables_of_the_image_and_they_cause_no_warning(tmp_path):
    paths = dict(re.findall(r"^ +(PIX\w+)=/app/(\S+)", DOCKERFILE, re.MULTILINE))
    assert "PIXIV_DATABASE_PATH" in paths
    (tmp_path / "config").mkdir()
    env = {name: os.environ[name] for name in INHERITED if name in os.environ}
    env |= {name: str(tmp_path / path) for name, path in paths.items()}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}", "PORT": str(free_port())}

    command = [sys.executable, ROOT / "scripts/slot_in_image.py"]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")

    assert result.returncode == 0, result.stdout + result.stderr
    assert "ok: nothing in the image causes a warning" in result.stdout


def test_a_missing_engine_is_named():
    env = {"PATH": os.environ["PATH"], "ENGINE": "no-such-engine"}

    command = ["sh", ROOT / "scripts/check-image.sh"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)

    assert (result.returncode, "no-such-engine is not installed" in result.stderr) == (2, True)
