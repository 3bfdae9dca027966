"""The options `--quick` and `--no-skips`, each in a pytest of its own."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

CONFTEST = """
import pytest
from tests.support import rules
from tests.support.rules import pytest_addoption, pytest_configure, pytest_runtest_setup

rules.OUTSIDE_DATA = rules.ROOT / "absent"

@pytest.fixture
def nats_url(): ...

@pytest.fixture
def client(nats_url): ...
"""
SKIPPING = """
import pytest

def test_in_its_body(): pytest.skip("no tool")

@pytest.mark.skipif(True, reason="no tool")
def test_by_a_marker(): ...

@pytest.mark.outside_data
def test_extra(): assert False

@pytest.mark.needs_mount
def test_mounting(): pytest.skip("not allowed")
"""
MIXED = """
import contextlib, subprocess, pytest

def test_pure(): subprocess.run(["true"])

def test_with_a_server(client): ...

def test_naming_one(): TelePost()

@pytest.mark.slow
def test_marked(): ...

def test_asking_late(request): request.getfixturevalue("client")

def test_starting_its_own(tmp_path):
    with contextlib.suppress(Exception):
        subprocess.run([tmp_path / "nats-server"])
"""


def run(directory, source, *options):
    """Return pytest's exit code and the outcome of each test."""
    (directory / "conftest.py").write_text(CONFTEST)
    (directory / "test_it.py").write_text(source)
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-v", *options]
    result = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)
    return result.returncode, dict(re.findall(r"(?m)^test_it.py::test_(\w+) (\w+)", result.stdout))


def test_a_plain_run_may_skip(tmp_path):
    code, outcomes = run(tmp_path, SKIPPING)

    assert (code, [*outcomes.values()]) == (0, ["SKIPPED"] * 4)


def test_no_skips_fails_all_but_the_two_marked_kinds(tmp_path):
    allowed = {"extra": "SKIPPED", "mounting": "SKIPPED"}

    code, outcomes = run(tmp_path, SKIPPING, "--no-skips")

    assert (code, outcomes) == (1, {"in_its_body": "FAILED", "by_a_marker": "ERROR", **allowed})


def test_no_skips_fails_a_module_that_skips_itself(tmp_path):
    source = "import pytest\npytest.importorskip('absent')"

    assert run(tmp_path, source, "--no-skips")[0] == pytest.ExitCode.INTERRUPTED


def test_quick_leaves_out_servers_and_fails_a_test_that_starts_one(tmp_path):
    _, outcomes = run(tmp_path, MIXED, "--quick")

    assert outcomes == {"pure": "PASSED", "asking_late": "FAILED", "starting_its_own": "FAILED"}
