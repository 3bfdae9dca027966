"""Looks for faults in every process, and hands them to the channels and the heartbeat."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Protocol

import structlog
from msgspec.structs import replace

from pixrelay.alerts import courier, decider, messages
from pixrelay.alerts.channel import Channel
from pixrelay.alerts.courier import AlertUrl, alert_urls
from pixrelay.alerts.dead_letters import DeadLetters
from pixrelay.alerts.decider import Pace
from pixrelay.alerts.faults import Sighting, Survey, parts_of
from pixrelay.alerts.heartbeat import Heartbeat
from pixrelay.alerts.log_faults import LogFaults
from pixrelay.alerts.stores import Entry, LogStore, OwnStore, Store
from pixrelay_shared.background import Supervisor
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.alert import AlertFailed, News
from pixrelay_shared.runtime import Runtime

logger = structlog.get_logger()

Courier = Callable[[AlertUrl, messages.Message, Runtime], Awaitable[str | None]]

_EVERY_S = 1
# However short `afterMs` is, a service needs a moment to reconnect, and a clock to fire.
_LEAST_PATIENCE = {"absent": timedelta(seconds=15), "missed": timedelta(seconds=15)}


class Process(Protocol):
    """What a running process can see, as `ProcessFaults` does."""

    is_consuming: bool
    data_dir: Path

    async def nats_fault(self) -> Sighting | None: ...

    async def loss_of_nats(self, cause: str) -> Sighting: ...

    async def look(self) -> Survey: ...

    async def seen_by_others(self) -> set[str]: ...


class Ages:
    """Tells which faults are worth a message, by how long each has been seen without a break."""

    def __init__(self) -> None:
        self._since: dict[str, datetime] = {}

    def ripe(self, survey: Survey, now: datetime, pace: Pace) -> list[Sighting]:
        self._since = {f.key: min(f.since, self._since.get(f.key, now)) for f in survey.present}
        found = []
        for each in survey.sightings:
            since = self._since.get(each.fault.key, each.fault.since)
            least = _LEAST_PATIENCE.get(parts_of(each.fault.key)[0], timedelta())
            if not each.may_pass or now - since >= max(pace.after, least):
                found.append(Sighting(replace(each.fault, since=since), is_over=each.is_over))
        return found


class Watcher:
    """The alerts of one process. It does nothing while the config has none.

    Any process may tell of a fault that it sees. It tells of the end only when no other process
    sees the fault either, since each has disks, a config and connections of its own.
    """

    def __init__(
        self, runtime: Runtime, process: Process, namespace: str, send: Courier = courier.send
    ) -> None:
        self._runtime, self._process, self._namespace = runtime, process, namespace
        self._courier = send
        self._log_faults = LogFaults(runtime.log, runtime.usage, runtime, runtime.clock)
        self._dead_letters = DeadLetters(runtime.log)
        self.heartbeat = Heartbeat(runtime, process.seen_by_others)
        self._shared: dict[int, Channel] = {}
        self._own: dict[int, Channel] = {}
        self._files = ExitStack()
        self._ages, self._nats_ages = Ages(), Ages()
        self._survey, self._nats = Survey(), Survey()
        self._is_offline = False
        self._look_failed: LogUnavailable | None = None
        self._checked: list[str] = []

    @property
    def keys(self) -> tuple[str, ...]:
        """The faults that this process saw at its latest look."""
        return tuple(fault.key for fault in (*self._survey.present, *self._nats.present))

    def start(self, tasks: Supervisor) -> None:
        # Each has a loop of its own, so that a server that hangs holds up only one.
        for step in (self.watch_nats, self.watch, self.heartbeat.beat, self.check_urls):
            tasks.repeat(step, every=_EVERY_S)

    async def flush(self) -> None:
        """Wait for the messages that are under way."""
        await asyncio.gather(*(each.flush() for each in self._channels))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._channels))
        await self.heartbeat.close()
        self._files.close()

    async def watch_nats(self) -> float:
        """Tell of this process's own loss of NATS, which no fence can share out."""
        fault = await self._process.nats_fault() if self._runtime.config.alerts.is_on else None
        self._is_offline = fault is not None
        if fault:
            self._interrupt()
        elif self._look_failed:  # as when NATS answers, but denies what the alerts need
            fault = await self._process.loss_of_nats(self._look_failed.problem)
        self._nats = Survey([fault] if fault else [])
        ripe = self._nats_ages.ripe(self._nats, self._runtime.clock.now(), self._pace)
        for url in self._urls:
            channel = self._own_channel(url)
            entry = await channel.store.load()
            gone = self._nats.gone(decider.told_by(entry[0]).standing)
            await self._offer(url, channel, entry, ripe, gone)
        return self._pace.round.total_seconds()

    async def watch(self) -> float:
        """Tell of every other fault, once for all processes."""
        if not self._runtime.config.alerts.is_on:
            self._survey, self._look_failed = Survey(), None
        elif not self._is_offline:
            try:
                await self._look()
                self._look_failed = None
            except LogUnavailable as error:
                self._look_failed, self.heartbeat.is_well = error, False
                raise
        return self._pace.round.total_seconds()

    async def check_urls(self) -> None:
        """Take up changed URLs. One that cannot be used is logged now, not at the first fault."""
        env, urls = self._runtime.env, alert_urls(self._runtime)
        values = [str(url.unset(env) or url.expanded(env)) for url in urls]
        if values == self._checked:
            return
        self._checked = values
        for channel in self._channels:
            channel.hurry()
        for url, why in (await courier.objections(urls, self._runtime)).items():
            logger.error(f"{url} will get no alert: {why}", remedy="Run `pixrelay config check`.")

    async def _look(self) -> None:
        log, clock = self._runtime.log, self._runtime.clock
        channels = {
            url: self._shared.setdefault(url.number, self._channel(url, LogStore(log, url.number)))
            for url in self._urls
        }
        entries = {url: await channel.store.load() for url, channel in channels.items()}
        own, logged = await self._process.look(), await self._log_faults.look()
        dead = await self._dead_letters.look(clock.now())
        survey = Survey([*own.sightings, *logged.sightings, *dead], own.unknown | logged.unknown)
        self._survey, ripe = survey, self._ages.ripe(survey, clock.now(), self._pace)
        gone = survey.gone(
            {k for last, _ in entries.values() for k in decider.told_by(last).standing}
        )
        if gone:
            gone -= await self._process.seen_by_others()
        for url, channel in channels.items():
            await self._offer(url, channel, entries[url], ripe, gone)
        # An alert that cannot be sent is a fault that only the heartbeat can show.
        is_mute = any(isinstance(last, AlertFailed) for last, _ in entries.values())
        self.heartbeat.is_well = self._process.is_consuming and not (
            survey.present or self._is_offline or is_mute
        )

    async def _offer(
        self,
        url: AlertUrl,
        channel: Channel,
        entry: Entry,
        ripe: Sequence[Sighting],
        gone: set[str],
    ) -> None:
        now, told = self._runtime.clock.now(), decider.told_by(entry[0])
        news = decider.news_for(told, ripe, gone, now, self._pace)
        await channel.offer(entry, news, partial(self._send, url), self._pace)

    async def _send(self, url: AlertUrl, news: News) -> str | None:
        return await self._courier(url, messages.compose(news, self._namespace), self._runtime)

    def _interrupt(self) -> None:
        self._ages, self.heartbeat.is_well = Ages(), False
        for channel in self._shared.values():
            channel.interrupt()

    def _own_channel(self, url: AlertUrl) -> Channel:
        if url.number not in self._own:
            stem = self._process.data_dir / "alerts" / f"{self._namespace}.{url.number}"
            self._own[url.number] = self._channel(url, OwnStore(stem, self._files))
        return self._own[url.number]

    def _channel(self, url: AlertUrl, store: Store) -> Channel:
        return Channel(str(url), store, self._runtime.clock)

    @property
    def _channels(self) -> list[Channel]:
        return [*self._shared.values(), *self._own.values()]

    @property
    def _urls(self) -> list[AlertUrl]:
        """Those that this process can send to. It leaves the others to a process that can."""
        return [url for url in alert_urls(self._runtime) if not url.unset(self._runtime.env)]

    @property
    def _pace(self) -> Pace:
        return Pace.of(self._runtime.config.alerts.after_ms)
