"""Embedded servers, with real processes."""

import asyncio
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nats
import psycopg
import pytest

from pixrelay.servers import open_servers
from pixrelay.servers.endpoint import is_free, load_endpoint
from pixrelay.servers.process import Daemon
from pixrelay_shared.errors import PixrelayError
from tests.support.waiting import eventually, wait_until

ONLY_POSTGRES = {"PIXRELAY_NATS_URL": "nats://127.0.0.1:1"}
COMMAND = """
import json, pathlib, sys
from pixrelay.servers import open_servers
with open_servers(pathlib.Path(sys.argv[1]), {}) as servers:
    print(json.dumps([servers.nats_url, servers.database_url]), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def data_dir(tmp_path):
    yield tmp_path / "data"
    with open_servers(tmp_path / "data", {}, database=False):
        pass  # stops whatever a failed test left running
    shutil.rmtree(tmp_path / "data")


@contextmanager
def command(data_dir, **env):
    """Another pixrelay command, which holds the servers until the block ends."""
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, data_dir],
        env=os.environ | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        yield process


def urls_of(process):
    return json.loads(process.stdout.readline())


def pid_of(data_dir, name):
    with closing(Daemon(data_dir / "servers" / f"{name}.lock")) as daemon:
        return daemon.pid()


def pids(data_dir):
    return pid_of(data_dir, "nats"), pid_of(data_dir, "postgres")


def crash(data_dir, name):
    """Kill a server, and wait for its port too, which the system frees after its lock."""
    port = load_endpoint(data_dir / "servers" / f"{name}.json").port
    os.kill(pid_of(data_dir, name), signal.SIGKILL)
    wait_until(lambda: pid_of(data_dir, name) is None and is_free(port))


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def listens(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def occupy(url):
    return socket.create_server(("127.0.0.1", urlsplit(url).port))


def test_named_servers_leave_the_disk_alone(tmp_path):
    env = ONLY_POSTGRES | {"PIXRELAY_DATABASE_URL": "postgresql://127.0.0.1:2/db"}

    with open_servers(tmp_path / "data", env) as servers:
        servers.revive()

    assert [servers.nats_url, servers.database_url] == list(env.values())
    assert list(tmp_path.iterdir()) == []


def test_a_command_that_needs_no_database_starts_none(data_dir):
    with open_servers(data_dir, {"PIXRELAY_NATS_URL": ""}, database=False) as servers:
        assert listens(servers.nats_url)
        assert servers.database_url is None
        assert not (data_dir / "servers" / "postgres").exists()


@pytest.mark.parametrize("env", [{}, ONLY_POSTGRES])
def test_a_command_that_needs_no_database_is_told_of_one_that_runs(data_dir, env):
    with open_servers(data_dir, env) as first:
        with open_servers(data_dir, env, database=False) as second:
            assert second.database_url == first.database_url

            crash(data_dir, "postgres")
            second.revive()
            assert pid_of(data_dir, "postgres") is None

        with open_servers(data_dir, env, database=False) as third:
            assert third.database_url is None


async def test_data_and_urls_survive_a_restart_under_an_awkward_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    private = tmp_path / ('風景 it\'s "mine" $HOME')
    private.mkdir(mode=0o700)
    data_dir = Path(private.name) / ("long " * 40) / "data"
    with open_servers(data_dir, {}) as first:
        query(first.database_url, "CREATE TABLE kept AS SELECT '猫' AS word")
        async with await nats.connect(first.nats_url) as client:
            await client.jetstream().add_stream(name="kept")
            await client.jetstream().publish("kept", b"event")
    assert not listens(first.nats_url)
    assert not listens(first.database_url)

    with open_servers(data_dir, {}) as second:
        assert (second.nats_url, second.database_url) == (first.nats_url, first.database_url)
        assert query(second.database_url, "SELECT word || length(word) FROM kept") == "猫1"
        async with await nats.connect(second.nats_url) as client:
            assert (await client.jetstream().get_msg("kept", 1)).data == b"event"
    assert stat.S_IMODE(private.stat().st_mode) == 0o700


def test_the_servers_need_passwords_that_only_the_owner_can_read(data_dir):
    with open_servers(data_dir, {}) as servers:
        with pytest.raises(psycopg.OperationalError, match="authentication failed"):
            psycopg.connect(servers.database_url, password="wrong")
        port = urlsplit(servers.nats_url).port
        with pytest.raises(nats.errors.Error, match="Authorization"):
            asyncio.run(nats.connect(f"nats://127.0.0.1:{port}", allow_reconnect=False))
        assert query(servers.database_url, "SHOW listen_addresses") == "127.0.0.1"

    for url in (servers.nats_url, servers.database_url):
        password = urlsplit(url).password
        files = [path for path in data_dir.rglob("*") if path.is_file()]
        modes = {path.stat().st_mode for path in files if password.encode() in path.read_bytes()}
        assert modes == {stat.S_IFREG | 0o600}
        assert password not in repr(servers)


def test_simultaneous_commands_share_one_pair_and_the_last_stops_it(data_dir):
    with ExitStack() as stack:
        env = {"LC_ALL": "xx_XX.none", "PGDATA": "/nowhere"}
        *early, last = [stack.enter_context(command(data_dir, **env)) for _ in range(4)]
        urls = urls_of(last)
        assert [urls_of(process) for process in early] == [urls] * 3

        for process in early:
            process.stdin.close()
        assert [process.wait() for process in early] == [0, 0, 0]
        assert all(map(listens, urls))

    assert pids(data_dir) == (None, None)


def test_ctrl_c_reaches_the_command_but_not_servers_that_another_uses(data_dir):
    with command(data_dir) as first:
        urls = urls_of(first)
        with open_servers(data_dir, {}):
            before = pids(data_dir)

            os.killpg(first.pid, signal.SIGINT)
            first.wait()

            assert query(urls[1], "SELECT 1") == 1
            assert pids(data_dir) == before


def test_ctrl_c_stops_a_server_that_has_yet_to_take_its_lock(data_dir, monkeypatch):
    children, launch = [], Daemon._launch

    def launch_and_press_ctrl_c(*arguments):
        children.append(child := launch(*arguments))
        child.send_signal(signal.SIGSTOP)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Daemon, "_launch", launch_and_press_ctrl_c)
        patch.setattr(Daemon, "pid", lambda _: None)  # even if it was quicker than the signal
        with pytest.raises(KeyboardInterrupt), open_servers(data_dir, {}, database=False):
            pass

    [child] = children
    child.send_signal(signal.SIGCONT)
    wait_until(lambda: child.returncode is not None)
    assert "was interrupted" in (data_dir / "logs/nats.log").read_text()


@pytest.mark.parametrize(("dies", "lives"), [("nats", "postgres"), ("postgres", "nats")])
def test_the_next_command_takes_over_from_a_killed_one(data_dir, dies, lives):
    with command(data_dir) as killed:
        urls = urls_of(killed)
        killed.kill()
    survivor = pid_of(data_dir, lives)
    crash(data_dir, dies)

    with open_servers(data_dir, {}) as servers:
        assert [servers.nats_url, servers.database_url] == urls
        assert all(map(listens, urls))
        assert pid_of(data_dir, lives) == survivor

    assert pids(data_dir) == (None, None)


async def test_clients_reconnect_to_revived_servers(data_dir):
    with open_servers(data_dir, {}) as servers:
        options = {"reconnect_time_wait": 0.05, "max_reconnect_attempts": -1}
        async with await nats.connect(servers.nats_url, **options) as client:
            with closing(psycopg.connect(servers.database_url)):
                crash(data_dir, "nats")
                crash(data_dir, "postgres")

                await asyncio.to_thread(servers.revive)

            await eventually(lambda: client.stats["reconnects"] and client.is_connected)
            assert query(servers.database_url, "SELECT 1") == 1

    servers.revive()
    assert pids(data_dir) == (None, None)


def test_revive_waits_for_its_port_but_a_new_command_moves(data_dir):
    with open_servers(data_dir, {}, database=False) as servers:
        crash(data_dir, "nats")
        with occupy(servers.nats_url), pytest.raises(PixrelayError, match="is taken"):
            servers.revive()
        servers.revive()
        assert listens(servers.nats_url)

    with occupy(servers.nats_url), open_servers(data_dir, {}, database=False) as moved:
        assert moved.nats_url != servers.nats_url
        assert listens(moved.nats_url)


def test_a_recycled_pid_is_neither_believed_nor_signalled(data_dir):
    with open_servers(data_dir, ONLY_POSTGRES):
        crash(data_dir, "postgres")
    pid_file = data_dir / "servers/postgres/cluster/postmaster.pid"
    same_user = pid_file.stat().st_uid
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=same_user, cwd="/") as bystander:
        pid_file.write_text(f"{bystander.pid}\n" + pid_file.read_text().partition("\n")[2])

        with open_servers(data_dir, ONLY_POSTGRES) as servers:
            assert query(servers.database_url, "SELECT 1") == 1

        assert bystander.poll() is None


def test_a_first_start_that_was_killed_half_way_is_made_again(data_dir):
    home = data_dir / "servers" / "postgres"
    with command(data_dir) as killed:
        wait_until(lambda: list(home.glob("draft-*/PG_VERSION")))
        os.killpg(killed.pid, signal.SIGKILL)

    with open_servers(data_dir, {}) as servers:
        assert query(servers.database_url, "SHOW server_encoding") == "UTF8"
    assert [path.name for path in home.iterdir()] == ["cluster"]


def test_a_copy_without_its_passwords_keeps_its_data(data_dir, tmp_path):
    with open_servers(tmp_path / "original", ONLY_POSTGRES) as servers:
        query(servers.database_url, "CREATE TABLE kept AS SELECT 7")
    shutil.copytree(tmp_path / "original", data_dir, ignore=shutil.ignore_patterns("*.json"))

    with open_servers(data_dir, ONLY_POSTGRES) as copy:
        assert query(copy.database_url, "TABLE kept") == 7


def test_servers_stop_even_if_their_directory_was_deleted(data_dir):
    with open_servers(data_dir, {}, database=False) as servers:
        shutil.rmtree(data_dir)

    assert not listens(servers.nats_url)


def test_a_failed_start_shows_the_log_and_leaves_nothing_running(data_dir):
    with open_servers(data_dir, {}):
        pass
    (data_dir / "servers/postgres/cluster/postgresql.auto.conf").write_text("colour = blue\n")

    with pytest.raises(PixrelayError, match="did not start") as raised, open_servers(data_dir, {}):
        pass

    assert 'unrecognized configuration parameter "colour"' in raised.value.remedy
    assert pids(data_dir) == (None, None)


def test_an_unusable_data_directory_is_named_with_the_remedy(tmp_path):
    (tmp_path / "file").touch()

    with pytest.raises(PixrelayError) as raised, open_servers(tmp_path / "file" / "data", {}):
        pass

    assert str(tmp_path / "file" / "data") in raised.value.problem
    assert "--data-dir" in raised.value.remedy
