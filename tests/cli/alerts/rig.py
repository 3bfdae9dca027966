"""Watchers on the log of a `world`, whose messages go to a list."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from random import Random

from pixrelay.alerts.faults import Survey, key_of, sighting
from pixrelay.alerts.watcher import Watcher
from pixrelay_shared.eventlog.log import LogUnavailable

ALERTS = {"urls": ["json://127.0.0.1/first"]}
ROUND_S = 5


class Replica:
    """A process that sees the faults that a test gives it, and those in the log."""

    def __init__(self, rig):
        self.rig, self.faults, self.unknown = rig, set(), set()
        self.has_nats = self.is_consuming = True
        self.runtime = replace(rig.world.runtime)
        self.own_config, self.data_dir = None, rig.data_dir
        self.watcher = Watcher(self.runtime, self, "pixrelay", rig.send)

    async def nats_fault(self):
        return None if self.has_nats else await self.loss_of_nats("it is away")

    async def loss_of_nats(self, cause):
        return self._sighting(key_of("nats", str(id(self))), cause)

    async def look(self):
        survey = Survey([self._sighting(key) for key in self.faults], self.unknown)
        for _ in range(self.rig.random.randrange(3)):  # so that replicas meet at the fence
            await asyncio.sleep(0)
        return survey

    async def seen_by_others(self):
        return {key for each in self.rig.replicas if each is not self for key in each.watcher.keys}

    def _sighting(self, key, problem="it broke"):
        return sighting(key, self.runtime.clock.now(), problem, "Mend it.", may_pass=True)

    async def round(self):
        self.runtime.config = self.own_config or self.rig.world.runtime.config
        await self.watcher.watch_nats()
        with suppress(LogUnavailable):
            await self.watcher.watch()
        await self.watcher.heartbeat.beat()


class Rig:
    """Any number of replicas. The alert URLs whose numbers are in `down` take nothing."""

    def __init__(self, world):
        self.data_dir = world.directory / "data"
        self.world, self.replicas, self.random = world, [], Random(0)
        self.inboxes, self.down, self.attempts = defaultdict(list), set(), 0

    def add(self):
        self.replicas.append(Replica(self))
        return self.replicas[-1]

    async def send(self, url, message, _):
        self.attempts += 1
        if url.number in self.down:
            return "it answered 503"
        self.inboxes[url.number].append(message)
        return None

    @property
    def messages(self):
        return self.inboxes[0]

    @property
    def titles(self):
        return [message.title.removeprefix("pixrelay: ") for message in self.messages]

    async def run(self, seconds, step=ROUND_S):
        """Let the services and the watchers work for that long."""
        for _ in range(seconds // step):
            await self.world.consumers.drain()
            await asyncio.gather(*(replica.round() for replica in self.replicas))
            for replica in self.replicas:
                await replica.watcher.flush()
            self.world.clock.advance(step)

    async def close(self):
        while self.replicas:
            await self.replicas.pop().watcher.close()
