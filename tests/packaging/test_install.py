"""pixrelay works when it is installed away from its checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.support.deployment import INHERITED
from tests.support.paths import ROOT

OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")


def run(*command, cwd):
    env = {name: os.environ[name] for name in INHERITED if name in os.environ}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "PIP_CONFIG_FILE": os.devnull}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the sources as they are now, committed or not."""
    copy = tmp_path / "source"
    build = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
    for package in build["targets"]["wheel"]["packages"]:
        shutil.copytree(ROOT / package, copy / package, ignore=shutil.ignore_patterns("*.pyc"))
    for file in (ROOT / "pyproject.toml", ROOT / "README.md", ROOT / ".gitignore"):
        shutil.copy(file, copy)
    return copy


def as_wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    [wheel] = source.glob("dist/*.whl")
    return wheel


def as_git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test", cwd=source)
    return f"git+{source.as_uri()}"


def create_venv(path):
    """It borrows the dependencies from this one. Python reads no .pth file in a borrowed
    directory, so the editable install of the checkout stays out."""
    venv.create(path, symlinks=True)
    [packages] = path.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return path / "bin"


@pytest.mark.parametrize("publish", [as_wheel, as_git_url])
def test_the_demo_runs_when_installed(tmp_path, source, publish):
    scripts = create_venv(tmp_path / "venv")
    pip = (scripts / "python", "-m", "pip")
    run(*pip, "install", *OFFLINE, "--ignore-installed", publish(source), cwd=tmp_path)
    shutil.rmtree(source)
    where = run(scripts / "python", "-c", "import pixrelay; print(pixrelay.__file__)", cwd=tmp_path)
    assert Path(where).is_relative_to(tmp_path / "venv")

    timeline = run(scripts / "pixrelay", "demo", cwd=tmp_path)

    assert "landscapes: submitted" in timeline
    assert "confirmed" in timeline.partition("PostgreSQL shows")[2]
    assert "Wrote" in run(scripts / "pixrelay", "init", cwd=tmp_path)
