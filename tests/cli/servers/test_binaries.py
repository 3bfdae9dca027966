"""Finding the servers' programs. These stand-ins only print a version."""

import shlex
import sys
from pathlib import Path

import pytest

from pixrelay.servers.binaries import (
    Binary,
    find_nats,
    find_postgres,
    install_nats_command,
    postgres_advice,
)
from pixrelay.servers.endpoint import Endpoint
from pixrelay.servers.nats import nats_config
from pixrelay_shared.errors import PixrelayError

NO_PATH = {"PATH": ""}


def program(path, output):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho '{output}'\n")
    path.chmod(0o755)


@pytest.fixture
def places(tmp_path):
    for major in (9, 15, 17):
        for name in ("postgres", "initdb"):
            program(tmp_path / str(major) / name, f"{name} (PostgreSQL) {major}.4 (Debian 12)")
    return [f"{tmp_path.relative_to('/')}/*"]


def test_a_new_database_takes_the_version_on_the_path_or_else_the_newest(places, tmp_path):
    assert find_postgres({"PATH": str(tmp_path / "15")}, places).version == (15, 4)
    assert find_postgres(NO_PATH, places).version == (17, 4)


def test_existing_data_takes_the_version_that_wrote_it(places, tmp_path):
    assert find_postgres({"PATH": str(tmp_path / "17")}, places, major=15).version == (15, 4)


def test_data_from_a_missing_version_is_explained(places):
    with pytest.raises(PixrelayError, match="written by PostgreSQL 16, which version 17 or 15"):
        find_postgres(NO_PATH, places, major=16)


@pytest.mark.parametrize(
    ("find", "variable"),
    [(find_nats, "PIXRELAY_NATS_URL"), (find_postgres, "PIXRELAY_DATABASE_URL")],
)
def test_a_missing_server_offers_both_ways_out(find, variable):
    with pytest.raises(PixrelayError, match="is not installed") as raised:
        find(NO_PATH, places=[])

    assert raised.value.remedy.startswith("Install")
    assert variable in raised.value.remedy


def test_an_old_nats_server_is_refused(tmp_path):
    program(tmp_path / "nats-server", "nats-server: v2.7.4")

    with pytest.raises(PixrelayError, match="too old"):
        find_nats({"PATH": str(tmp_path)}, places=[])


@pytest.mark.parametrize(("on_path", "used"), [("2.9.10", (2, 99, 1)), ("2.99.2", (2, 99, 2))])
def test_the_newest_nats_server_is_used_wherever_it_is(tmp_path, monkeypatch, on_path, used):
    monkeypatch.setenv("HOME", str(tmp_path))
    program(tmp_path / ".local/share/pixrelay/bin/nats-server", "nats-server: v2.99.1")
    program(tmp_path / "nats-server", f"nats-server: v{on_path}")

    assert find_nats({"PATH": str(tmp_path)}).version == used


@pytest.mark.parametrize(
    ("system", "major", "ending"),
    [
        (["ubuntu", "debian"], None, "apt-get install postgresql"),
        (["debian"], 15, "apt-get install postgresql-15"),
        (["macos"], 16, "  brew install postgresql@16"),
        (["nixos"], None, "put it on PATH."),
    ],
)
def test_the_install_command_fits_the_system(system, major, ending):
    assert postgres_advice(system, major).endswith(ending)


@pytest.mark.parametrize(("version", "syncs"), [((2, 9), False), ((2, 10), True), ((2, 15), True)])
def test_every_append_is_synced_where_the_server_can(version, syncs):
    config = nats_config(Endpoint(20_000, "secret"), Binary(Path("nats-server"), version))

    assert ("sync_interval: always" in config) == syncs


def test_root_is_told_to_install_in_a_home_that_its_user_cannot_write_to(tmp_path, monkeypatch):
    install = [sys.executable, "-m", "pixrelay.servers.install_nats"]

    monkeypatch.setenv("HOME", str(tmp_path))
    assert shlex.split(install_nats_command()) == install

    monkeypatch.setenv("HOME", home := str(tmp_path / "not there"))
    assert shlex.split(install_nats_command()) == ["sudo", "env", f"HOME={home}", *install]
