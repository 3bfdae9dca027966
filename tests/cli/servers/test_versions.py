"""What is said of a nats-server that cannot sync, or that is older than its store."""

import os
from pathlib import Path

import pytest

from pixrelay.servers import open_servers
from pixrelay.servers.binaries import Binary, find_nats
from pixrelay.servers.endpoint import Endpoint
from pixrelay.servers.nats import Nats, check_and_record, written_by
from pixrelay_shared.errors import PixrelayError


@pytest.fixture
def own_nats(embedded_deployment, database_url, namespace, pixiv, receiver):
    embedded_deployment.env |= {
        "PIXRELAY_DATABASE_URL": database_url,
        "PIXRELAY_NAMESPACE": namespace,
    }
    embedded_deployment.configure(receiver.route())
    pixiv.add_illust()
    return embedded_deployment


def create_store(data_dir):
    with open_servers(data_dir, {}, database=False):
        return data_dir / "servers" / "nats"


def server(*version):
    return Binary(Path("nats-server"), version)


def test_a_store_with_no_record_opens_and_gets_one(tmp_path):
    home = create_store(tmp_path)
    (home / "version").unlink()

    create_store(tmp_path)

    assert written_by(home) == find_nats(os.environ).version


def test_a_readable_downgrade_does_not_open_the_way_to_an_unreadable_one(tmp_path):
    (tmp_path / "jetstream").mkdir()
    for version in ((2, 9, 10), (2, 15, 1), (2, 10, 0)):
        check_and_record(tmp_path, server(*version))

    with pytest.raises(PixrelayError, match=r"written by nats-server 2\.15\.1"):
        check_and_record(tmp_path, server(2, 9, 25))


def test_a_record_without_a_store_refuses_nothing(tmp_path):
    check_and_record(tmp_path, server(2, 15, 1))

    check_and_record(tmp_path, server(2, 9, 10))

    assert (tmp_path / "version").read_text() == "2.9.10\n"


def test_run_warns_of_a_server_older_than_its_store(own_nats):
    (create_store(own_nats.data_dir) / "version").write_text("99.0.0\n")

    result = own_nats.cli("run")

    assert result.returncode == 0, result.stderr
    assert "is older than 99.0.0" in result.stderr
    assert "does not sync" not in result.stderr


def test_a_server_that_cannot_read_the_store_never_touches_it(own_nats, old_nats):
    home = create_store(own_nats.data_dir)
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    result = own_nats.cli("slots", env=old_nats)

    assert result.returncode == 1
    assert "cannot read" in result.stderr
    assert "-m pixrelay.servers.install_nats" in result.stderr
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


def test_run_warns_of_an_embedded_server_that_cannot_sync(own_nats, old_nats):
    result = own_nats.cli("run", env=old_nats)

    assert result.returncode == 0, result.stderr
    assert "does not sync each append" in result.stderr
    assert "pixrelay.servers.install_nats" in result.stderr


def test_up_warns_of_a_named_server_that_cannot_sync(own_nats, old_nats, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", old_nats["HOME"])
    with open_servers(tmp_path / "named", old_nats, database=False) as named:
        service = own_nats.start("up", env={"PIXRELAY_NATS_URL": named.nats_url})
        service.stop()

    assert "does not sync each append" in service.output
    assert "sync_interval: always" in service.output


def test_the_memory_limit_grows_with_the_log_and_not_with_the_files(tmp_path):
    for stream in ("pixrelay", "OBJ_pixrelay"):
        (blocks := tmp_path / f"servers/nats/jetstream/$G/streams/{stream}/msgs").mkdir(
            parents=True
        )
        for number in range(3):
            (blocks / f"{number}.blk").write_bytes(bytes(2 * 2**20))

    command = Nats(tmp_path, {}).prepare(Endpoint(port=4222, password="x"), new_password=False)

    assert command.env["GOMEMLIMIT"] == "67MiB"
