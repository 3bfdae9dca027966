"""Servers of the run's own, which it can kill and start again."""

import asyncio
import os
import signal
import socket
import subprocess
from contextlib import closing, contextmanager, suppress
from itertools import pairwise

import nats.errors

from pixrelay.servers import open_servers
from pixrelay.servers.binaries import find_nats
from pixrelay.servers.process import Daemon
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.versions import SYNCS_FROM
from tests.support.ports import free_port
from tests.support.relay import Relay
from tests.support.waiting import wait_until

_CATCH_UP_S = 20


class Single:
    def __init__(self, url, daemon, revive):
        self.url, self._daemon, self.start = url, daemon, revive

    def kill(self):
        self._daemon.signal(signal.SIGKILL)
        wait_until(lambda: self._daemon.pid() is None)


@contextmanager
def single(name, directory):
    """Starts "nats" or "postgres". The services get only its URL, so they never revive it."""
    is_database = name == "postgres"
    env = {"PIXRELAY_NATS_URL": "unused"} if is_database else {}
    with (
        open_servers(directory, env, database=is_database) as servers,
        closing(Daemon(directory / "servers" / f"{name}.lock")) as daemon,
    ):
        url = servers.database_url if is_database else servers.nats_url
        yield Single(url, daemon, servers.revive)


class Cluster:
    """Three nats-servers on loopback, which reach each other only through relays.

    `kill` and `isolate` take the one that leads the stream.
    """

    def __init__(self, directory, stream="pixrelay"):
        self.binary = find_nats(os.environ)
        self._directory, self._stream = directory, stream
        self._ports = {f"n{n}": (free_port(), free_port()) for n in (1, 2, 3)}
        self._running, self._links, self.stuck_starts = {}, {}, 0
        self._cut = []
        self.url = ",".join(map(self._url_of, self._ports))

    def __enter__(self):
        self._directory.mkdir(parents=True)
        self._nowhere = socket.socket()
        self._nowhere.bind(("127.0.0.1", 0))  # and never listens
        try:
            # Each dials the next, so one relay lies between any two.
            for source, sink in pairwise([*self._ports, "n1"]):
                self._links[source, sink] = Relay(f"nats://127.0.0.1:{self._ports[sink][1]}")
            self._form()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._kill_all()
        for link in (*self._links.values(), self._nowhere):
            link.close()

    def _kill_all(self):
        for name in list(self._running):
            self._kill(name)

    def _form(self):
        """2.10.27 has been seen to start and never hear of the others' leader."""
        for _ in range(4):
            for name in self._ports:
                self._launch(name)
            with suppress(AssertionError):
                wait_until(lambda: self.ask(_can_place_three_replicas), timeout=_CATCH_UP_S)
                return
            self._kill_all()
        raise AssertionError(f"the cluster does not form; see its logs in {self._directory}")

    def start(self):
        """Bring the killed server back. Until it has caught up, the cluster can spare no other."""
        [name] = self._ports.keys() - self._running.keys()
        for _ in range(3):
            self._launch(name)
            with suppress(AssertionError):
                wait_until(self._leader_of_current_replicas, timeout=_CATCH_UP_S)
                return
            self._kill(name)  # 2.10.27 has been seen to come back and never catch up
            self.stuck_starts += 1
        raise AssertionError(f"{name} does not catch up; see its log in {self._directory}")

    def _launch(self, name):
        (self._directory / f"{name}.conf").write_text(self._config(name))
        command = [self.binary.path, "--config", f"{name}.conf", "--log", f"{name}.log"]
        self._running[name] = subprocess.Popen(command, cwd=self._directory)

    def kill(self):
        self._kill(wait_until(self._leader_of_current_replicas))

    def isolate(self):
        """Let nothing pass between the leader and its peers. Its clients still reach it."""
        leader = wait_until(self._leader_of_current_replicas)
        self._cut = [link for ends, link in self._links.items() if leader in ends]
        for link in self._cut:
            link.silence(new_too=True)
        peers = ",".join(self._url_of(name) for name in self._ports if name != leader)
        # A way around the relays would leave it the leader, and the run would prove nothing.
        wait_until(lambda: self._leader(peers) not in (None, leader))

    def rejoin(self):
        for link in self._cut:
            link.down()
            link.up()
        wait_until(self._leader_of_current_replicas)

    def ask(self, action, url=None):
        """The result of `await action(js)`, or None while the cluster cannot answer."""

        async def connected():
            try:
                async with connect(url or self.url) as client:
                    return await action(client.jetstream(timeout=2))
            except (LogUnavailable, nats.errors.Error, TimeoutError):
                return None

        return asyncio.run(connected())

    def _url_of(self, name):
        return f"nats://127.0.0.1:{self._ports[name][0]}"

    def _leader(self, url):
        info = self.ask(lambda js: js.stream_info(self._stream), url)
        return info and info.cluster.leader

    def _leader_of_current_replicas(self):
        info = self.ask(lambda js: js.stream_info(self._stream))
        is_whole = info and sum(bool(each.current) for each in info.cluster.replicas or ()) == 2
        return is_whole and info.cluster.leader

    def _kill(self, name):
        process = self._running.pop(name)
        process.kill()
        process.wait()

    def _config(self, name):
        port, route_port = self._ports[name]
        [route] = (link.url for (source, _), link in self._links.items() if source == name)
        # Peers dial the address that a server advertises, so that one leads nowhere.
        nowhere = f"127.0.0.1:{self._nowhere.getsockname()[1]}"
        sync = ", sync_interval: always" if self.binary.version >= SYNCS_FROM else ""
        return (
            f'server_name: {name}\nlisten: "127.0.0.1:{port}"\n'
            f'jetstream {{ store_dir: "{name}"{sync} }}\n'
            f'cluster {{ name: chaos, listen: "127.0.0.1:{route_port}", routes: ["{route}"]\n'
            f'advertise: "{nowhere}" }}\n'
        )


async def _can_place_three_replicas(js):
    await js.add_stream(name="probe", num_replicas=3)
    return await js.delete_stream("probe")
