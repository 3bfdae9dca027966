"""The units against systemd's own checks, and their commands with what the units give them."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from tests.manual.pages import sections
from tests.support.paths import ROOT

DIRECTORY = ROOT / "deploy" / "systemd"
SERVICE, BACKUP = "pixrelay@.service", "pixrelay-backup.service"
UNITS = ["pixrelay@up.service", "pixrelay@delivery.service", BACKUP, "pixrelay-backup.timer"]


@pytest.fixture
def installed(tmp_path):
    """A copy of the files whose paths lead to this checkout's pixrelay and into `tmp_path`."""
    places = {
        "/opt/pixrelay/bin": Path(sys.executable).parent,
        "/etc/pixrelay": tmp_path / "etc",
        "/var/lib": tmp_path / "lib",
    }
    for file in DIRECTORY.iterdir():
        text = re.sub("|".join(places), lambda found: str(places[found[0]]), file.read_text())
        (tmp_path / file.name).write_text(text)
    return tmp_path


def analyze(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not on PATH")
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


def verify(directory):
    # It exits with 0 after a key that it ignores, so its words count too.
    result = analyze("verify", "--man=no", *(directory / unit for unit in UNITS))
    return result.returncode, [line for line in result.stderr.splitlines() if "pixrelay" in line]


def values(unit, key):
    return re.findall(rf"^{key}=(.*)$", unit.read_text(), re.MULTILINE)


def test_systemd_finds_no_fault_in_the_units(installed):
    assert verify(installed) == (0, [])


def test_systemd_would_find_a_misspelt_key(installed):
    unit = installed / SERVICE
    unit.write_text(unit.read_text().replace("ProtectHome", "ProtectHomes"))

    assert "ProtectHomes" in verify(installed)[1][0]


@pytest.mark.parametrize("unit", ["pixrelay@up.service", BACKUP])
def test_systemd_rates_the_exposure_below_2_of_10(installed, unit):
    result = analyze("security", "--offline=yes", "--threshold=19", installed / unit)

    assert result.returncode == 0, result.stdout + result.stderr


def test_both_services_have_the_same_sandbox():
    sandboxes = [
        (DIRECTORY / unit).read_text().split("# The sandbox.")[1].partition("\n\n")[0].strip()
        for unit in (SERVICE, BACKUP)
    ]

    assert sandboxes[0] == sandboxes[1]


def test_the_guide_makes_each_secret_that_the_unit_names():
    guide = sections(ROOT / "docs/guides/deployment.md")["Run under systemd"]
    named = re.findall(
        r"^Environment=(\w+)_FILE=%d/secret_\1$", (DIRECTORY / SERVICE).read_text(), re.M
    )

    assert len(named) == len(values(DIRECTORY / SERVICE, "Environment")) - 1
    assert [name for name in named if name not in guide] == []


def test_the_starter_config_runs_and_is_backed_up_with_what_the_units_give(
    installed, embedded_deployment, pixiv, receiver
):
    def environment(unit):
        lines = (line.replace("%d", str(credentials)) for line in values(unit, "Environment"))
        unset = {"PIXIV_REFRESH_TOKEN": None, "SCHEDULER_TRIGGER_TOKEN": None}
        return unset | dict(line.split("=", 1) for line in lines)

    etc, credentials = installed / "etc", installed / "credentials"
    for directory in (etc, credentials, installed / "lib/pixrelay-backups"):
        directory.mkdir(parents=True)
    shutil.copy(ROOT / "cli/pixrelay/commands/starter.jsonc", etc / "standalone.config.json")
    settings = (installed / "pixrelay.env").read_text()
    (etc / ".env").write_text(settings.replace("http://127.0.0.1:8080", receiver.base_url))
    env = environment(installed / SERVICE)
    known = {"PIXIV_REFRESH_TOKEN_FILE": pixiv.refresh_token, "TELEPOST_TOKEN_FILE": receiver.token}
    for name in (name for name in env if name.endswith("_FILE")):
        Path(env[name]).write_text(f"{known.get(name, name.lower())}\n")
    work = pixiv.add_illust(tags=["風景"], created=pixiv.now - timedelta(days=2))
    [backup] = values(installed / BACKUP, "ExecStart")

    run = embedded_deployment.cli("run", "--json", env=env)
    saved = embedded_deployment.cli(*shlex.split(backup)[1:], env=environment(installed / BACKUP))

    assert (run.returncode, run.stderr, saved.returncode, saved.stderr) == (0, "", 0, "")
    assert json.loads(run.stdout)["targets"][0]["works"][0]["id"] == work.id
    assert len(list(installed.glob("lib/pixrelay-backups/pixrelay-*.zip"))) == 1
    assert {path.name for path in etc.iterdir()} == {".env", "standalone.config.json"}
    assert not list(embedded_deployment.directory.iterdir())  # all state is under /var/lib
