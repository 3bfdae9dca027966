"""Runs commands on the log of a `world`."""

import asyncio
import json
import signal

import nats
import pytest

from pixrelay.main import main
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.ports import free_port


class Commands:
    """Copies the world's log to NATS, and runs commands on it in this process."""

    def __init__(self, world, deployment, capfd, monkeypatch):
        self._world, self._deployment = world, deployment
        self._capfd, self._monkeypatch = capfd, monkeypatch
        monkeypatch.chdir(deployment.directory)
        for name, value in deployment.env.items():
            monkeypatch.setenv(name, value)
        # The event loop of the test has the main thread, which alone may handle signals.
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        monkeypatch.setattr(asyncio.SelectorEventLoop, "add_signal_handler", lambda *_: None)

    async def copy_log(self):
        async with await nats.connect(self._deployment.nats_url) as client:
            namespace, world = self._deployment.namespace, self._world
            log = await JetStreamLog.open(client, namespace, world.clock)
            await log.refill(world.log.records[await log.head() :])

    def use_config(self):
        config = (self._world.directory / "config.json").read_text()
        self._deployment.config_file.parent.mkdir(exist_ok=True)
        self._deployment.config_file.write_text(config)

    def use_clock(self):
        self._monkeypatch.setattr(SystemClock, "now", lambda _: self._world.clock.now())

    def lose_postgres(self):
        nowhere = f"postgresql://pixrelay@127.0.0.1:{free_port()}/postgres"
        self._monkeypatch.setenv("PIXRELAY_DATABASE_URL", nowhere)

    async def run(self, *args):
        await self.copy_log()
        self._capfd.readouterr()
        code = await asyncio.to_thread(main, [str(each) for each in args])
        return code, *self._capfd.readouterr()

    async def text(self, *args):
        code, out, err = await self.run(*args)
        assert code == 0, err
        return out

    async def json(self, *args):
        return json.loads(await self.text(*args, "--json"))

    async def events(self, *args):
        out = await self.text("events", *args, "--json")
        return [json.loads(line) for line in out.split("\n")[:-1]]

    async def refusal(self, *args):
        code, out, err = await self.run(*args)
        assert (code, out) == (2, "")
        return err


@pytest.fixture
def cli(world, deployment, capfd, monkeypatch):
    return Commands(world, deployment, capfd, monkeypatch)
