"""pixrelay as a user runs it: a directory with a config, real processes and real servers."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from psycopg.rows import dict_row

from pixrelay.servers import open_servers
from pixrelay.servers.endpoint import load_endpoint
from pixrelay.servers.process import Daemon
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.eventlog.consumers import SLOTS, follows_reviews
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.jetstream.positions import own_consumers
from tests.support.ports import free_port
from tests.support.servers import connect_once
from tests.support.waiting import LIMIT_S, wait_until

TRIGGER_TOKEN = "trigger-token-for-tests"
INHERITED = ("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH")  # no proxy or token


def target(id="landscape", route="telepost", **overrides):
    """A target that searches for the tag of its own name. Simulated works have "landscape"."""
    delivery = {"storageMode": "cache", "delivery": {"target": route}}
    return {"id": id, "type": "illustration", "tag": id, "limit": 1, **delivery} | overrides


def schedule(id="daily", **overrides):
    """A schedule that fired this minute, so every trigger in a test means the same occurrence."""
    now = datetime.now(UTC)
    return {"id": id, "enabled": True, "cron": f"{now.minute} {now.hour} * * *"} | overrides


class Service:
    """A running command. Its `output` has both streams."""

    def __init__(self, process, log, port):
        self.process = process
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._log = log

    @property
    def output(self):
        return self._log.read_text("utf-8", errors="replace")

    def wait_until_healthy(self):
        def is_healthy():
            assert self.process.poll() is None, f"{self.process.args} exited:\n{self.output}"
            try:
                return _request("GET", f"{self.url}/health").is_success
            except httpx.TransportError:
                return False

        wait_until(is_healthy)
        return self

    def send_signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=LIMIT_S):
        return self.process.wait(timeout)

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()


class Deployment:
    """A directory in which pixrelay runs. The end of its `with` stops all that it started.

    A server that `env` does not name is embedded. `env` is read at each start, and a command's own
    `env` is laid over it; None there unsets a variable. The methods block, also in an async test.
    """

    def __init__(self, directory, pixiv, env=None):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.config_file = self.directory / "config" / "standalone.config.json"
        self.data_dir = self.directory / "data" / "pixrelay"
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ} | {
            "PIXRELAY_PIXIV_BASE_URL": pixiv.url,
            "PIXIV_REFRESH_TOKEN": pixiv.refresh_token,
            "SCHEDULER_TRIGGER_TOKEN": TRIGGER_TOKEN,
            **(env or {}),
        }
        self.services = []
        self._records = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for service in self.services:
            service.kill()
            print(f"--- {' '.join(service.process.args[3:])}\n{service.output}")  # on a failure
        if self.server_pid("nats") or self.server_pid("postgres"):
            with open_servers(self.data_dir, {}, database=False):
                pass  # the last one out stops them

    def configure(self, route, **overrides):
        """Write a config whose route "telepost" is `route`. Mappings merge, lists replace."""
        base = {
            "network": {"requestPacingMs": 0, "retryDelay": 10},
            "download": {"requestDelay": 0, "retryDelay": 10},
            "schedulerRuntime": {"mode": "external", "trigger": {"host": "127.0.0.1"}},
            "schedules": [schedule()],
            "targets": [target()],
            "delivery": {
                "targets": {"telepost": route},
                "outboxRetryBaseMs": 200,
                "outboxRetryMaxMs": 1000,
            },
        }
        self.config_file.parent.mkdir(exist_ok=True)
        self.config_file.write_text(json.dumps(_merged(base, overrides)))

    def cli(self, *args, env=None, **options):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "timeout": LIMIT_S,
        } | options
        return subprocess.run(**self._command(args, env), encoding="utf-8", **options)

    def json(self, *args):
        result = self.cli(*args, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def spawn(self, *args, env=None, port=None, **options):
        """Start any command, and do not wait for it."""
        port = port or free_port()
        env = {"PORT": str(port), "PIXRELAY_DELIVERY_PORT": str(port)} | (env or {})
        log = self.directory / f"{args[0]}-{len(self.services)}.out"
        with log.open("wb") as output:
            options = {"stdout": output, "stderr": output} | options
            process = subprocess.Popen(**self._command(args, env) | options)
        self.services.append(Service(process, log, port))
        return self.services[-1]

    def start(self, command, *, env=None, port=None):
        """Start "scheduler", "delivery" or "up", and wait for its /health."""
        return self.spawn(command, env=env, port=port).wait_until_healthy()

    def start_all(self, *commands):
        """Like `start` for each, side by side."""
        return [service.wait_until_healthy() for service in [self.spawn(c) for c in commands]]

    def trigger(self, schedule_id="daily", *, via=None):
        """Call the newest running scheduler, or `via`, as a clock does. Returns the slot's id."""
        via = via or next(
            service
            for service in reversed(self.services)
            if service.process.args[3] in ("up", "scheduler") and service.process.poll() is None
        )
        headers = {"Authorization": f"Bearer {TRIGGER_TOKEN}"}
        answer = _request("POST", f"{via.url}/internal/schedules/{schedule_id}/run", headers)
        assert answer.is_success, answer.text
        return answer.json()["schedule"]["slotId"]

    def records(self):
        """The whole log, read from NATS."""

        async def read_on(client):
            log, known = JetStreamLog(client, self.namespace, SystemClock()), self._records
            if known and await log.get(known[-1].seq) != known[-1]:
                known.clear()  # the log was replaced
            while record := await log.get(len(known) + 1):
                known.append(record)
            return list(known)

        try:
            return self.on_nats(read_on)
        except LogUnavailable:  # no command has made the stream yet
            return []

    def events(self, kind, slot=None):
        return [
            record.event
            for record in self.records()
            if isinstance(record.event, kind) and slot in (None, record.correlation_id)
        ]

    def wait_for(self, kind, slot=None, timeout=LIMIT_S):
        """Wait for the first event of this class, and return it."""
        return wait_until(lambda: self.events(kind, slot), timeout)[0]

    def outcome(self, slot=None):
        """The slot's outcome, once no message is left that could still send anything."""

        async def is_drained(client):
            # The slots' consumer keeps reminders of deadlines for a while after the end.
            return not any(
                info.num_pending or info.num_ack_pending
                for info in await own_consumers(client, self.namespace)
                if info.name != SLOTS.name and not follows_reviews(info.name)
            )

        outcome = self.wait_for(SlotOutcome, slot)
        wait_until(lambda: self.on_nats(is_drained))
        return outcome

    def on_jetstream(self, action):
        return self.on_nats(lambda client: action(client.jetstream(timeout=LIMIT_S)))

    def on_nats(self, action):
        """The result of `await action(client)`, on a connection of its own."""

        async def connected():
            async with await connect_once(self.nats_url) as client:
                return await action(client)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

    def sql(self, query):
        """Query the tables as they are. A listing command would first bring them up to date."""
        options = {"options": f"-c search_path={self.namespace}", "row_factory": dict_row}
        with psycopg.connect(self.database_url, **options) as connection:
            return connection.execute(query).fetchall()

    def server_pid(self, name):
        """Return the pid of the embedded "nats" or "postgres", or None if it is not running."""
        lock = self.data_dir / "servers" / f"{name}.lock"
        if not lock.exists():
            return None
        with closing(Daemon(lock)) as daemon:
            return daemon.pid()

    @property
    def namespace(self):
        return self.env.get("PIXRELAY_NAMESPACE", "pixrelay")

    @property
    def nats_url(self):
        return self.env.get("PIXRELAY_NATS_URL") or self._endpoint("nats").url("nats")

    @property
    def database_url(self):
        named = self.env.get("PIXRELAY_DATABASE_URL")
        return named or self._endpoint("postgres").url("postgresql") + "/postgres"

    def _endpoint(self, name):
        return load_endpoint(self.data_dir / "servers" / f"{name}.json")

    def _command(self, args, env):
        env = {name: value for name, value in (self.env | (env or {})).items() if value is not None}
        # The guard of tests.support.isolation does not reach child processes.
        assert urlsplit(env["PIXRELAY_PIXIV_BASE_URL"]).hostname == "127.0.0.1"
        return {
            "args": [sys.executable, "-m", "pixrelay", *map(str, args)],
            "cwd": self.directory,
            "env": env,
            "stdin": subprocess.DEVNULL,
        }


def _request(method, url, headers=None):
    # Plain HTTP, and loading the certificates would take longer than the request.
    return httpx.request(
        method, url, headers=headers, trust_env=False, verify=False, timeout=LIMIT_S
    )


def _merged(base, overrides):
    if not (isinstance(base, dict) and isinstance(overrides, dict)):
        return overrides
    return base | {key: _merged(base.get(key), value) for key, value in overrides.items()}


@pytest.fixture
def pixiv():
    with PixivSimulator() as simulator:
        yield simulator


@pytest.fixture
def deployment(tmp_path, pixiv, nats_url, database_url, namespace):
    """A deployment on the servers that the tests share."""
    env = {
        "PIXRELAY_NATS_URL": nats_url,
        "PIXRELAY_DATABASE_URL": database_url,
        "PIXRELAY_NAMESPACE": namespace,
    }
    with Deployment(tmp_path / "deployment", pixiv, env) as running:
        yield running


@pytest.fixture
def embedded_deployment(tmp_path, pixiv):
    """A deployment with servers of its own, which run only while one of its commands does."""
    with Deployment(tmp_path / "embedded", pixiv) as running:
        yield running
