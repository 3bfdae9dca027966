"""Computes Prometheus metrics on each scrape, and defines those that both services serve.

Labels hold names from a config and fixed words, never a slot, a work or a subject.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import TYPE_CHECKING

import msgspec
from nats.aio.client import Client

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import RoutePaused
from pixrelay_shared.jetstream.failures import nats_errors
from pixrelay_shared.jetstream.presence import Process
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.version import VERSION

if TYPE_CHECKING:
    from prometheus_client import Metric as Family

    from pixrelay_shared.jetstream.consumers import JetStreamConsumers

_OTHER = "(other)"
# Well within Prometheus's default timeout of 10 s.
_DEADLINE_S = 4


@dataclass
class Metric:
    """A counter if its name ends in `_total`, else a gauge. It is served as `pixrelay_<name>`."""

    name: str
    help: str
    labels: tuple[str, ...] = ()
    samples: dict[tuple[str, ...], float] = field(default_factory=dict)

    def add(self, value: float, *labels: str) -> None:
        self.samples[labels] = self.samples.get(labels, 0) + value

    def raise_to(self, value: float, *labels: str) -> None:
        self.samples[labels] = max(self.samples.get(labels, 0), value)

    def collect(self) -> list["Family"]:
        """Present it to prometheus_client, which takes any object with this method."""
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        kind = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        family = kind(f"pixrelay_{self.name}", self.help, labels=self.labels)
        for labels, value in self.samples.items():
            family.add_metric(labels, float(value))
        return [family]


@dataclass
class Histogram(Metric):
    """Durations in seconds. `samples` holds their sums."""

    bounds: Sequence[float] = ()
    counts: dict[tuple[str, ...], Counter[int]] = field(default_factory=dict)

    def observe(self, bucket: int, count: int, seconds: float, *labels: str) -> None:
        """Add `count` durations that exceed `bucket` of the bounds, and last `seconds` in all."""
        self.add(seconds, *labels)
        self.counts.setdefault(labels, Counter())[bucket] += count

    def collect(self) -> list["Family"]:
        from prometheus_client.core import HistogramMetricFamily

        family = HistogramMetricFamily(f"pixrelay_{self.name}", self.help, labels=self.labels)
        limits = [*(str(float(bound)) for bound in self.bounds), "+Inf"]
        for labels, seconds in self.samples.items():
            counts = self.counts.get(labels, Counter())
            up_to = accumulate(counts[bucket] for bucket in range(len(limits)))
            family.add_metric(labels, list(zip(limits, up_to, strict=True)), seconds)
        return [family]


Collect = Callable[[], Awaitable[list[Metric]]]


def single(name: str, help: str, value: float) -> Metric:
    return Metric(name, help, samples={(): value})


def bounded(name: str, known: Collection[str]) -> str:
    """Return the label for a name. Names that have left the config share one."""
    return name if name in known else _OTHER


@dataclass
class Scraper:
    """Gathers the metrics. A server that is away or slow costs only those that come from it."""

    services: Collection[str]
    sources: Mapping[str, Sequence[Collect]]
    """Grouped by the server that they ask."""
    own: Callable[[], list[Metric]] = list
    """Gives the metrics that need no server."""
    _running: set[asyncio.Task[list[Metric]]] = field(default_factory=set, init=False)

    async def scrape(self) -> bytes:
        # Imported here, so that a service that nobody scrapes does without it.
        from prometheus_client import generate_latest

        info = Metric("build_info", "1 for each service in this process.", ("component", "version"))
        for service in self.services:
            info.add(1, service, VERSION)
        groups = await asyncio.gather(*map(self._from_server, self.sources))
        from_servers = [each for group in groups for each in group]
        return b"".join(map(generate_latest, [info, *self.own(), *from_servers]))

    async def _from_server(self, server: str) -> list[Metric]:
        results = await asyncio.gather(*map(self._in_time, self.sources[server]))
        up = single(f"{server}_up", "1 if the server answered this scrape.", None not in results)
        return [up, *(metric for result in results for metric in result or ())]

    async def _in_time(self, collect: Collect) -> list[Metric] | None:
        # A task, because a driver can take seconds to give up on a server that has gone silent.
        task = asyncio.create_task(_or_nothing(collect))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        try:
            await asyncio.wait([task], timeout=_DEADLINE_S)
            return (task.result() or None) if task.done() else None
        finally:
            task.cancel()


async def _or_nothing(collect: Collect) -> list[Metric]:
    try:
        return await collect()
    except PixrelayError:  # the services' own loops log the outage
        return []


def process_metrics(process: Process) -> list[Metric]:
    info = Metric("config_info", "1 for the config that this process runs on.", ("digest",))
    info.add(1, process.config_digest)
    is_refused, is_failing = bool(process.refused_reload), process.cannot_append
    return [
        info,
        single("config_reload_refused", "1 if the last reload was refused.", is_refused),
        single("append_failing", "1 if the latest append to the log failed.", is_failing),
    ]


async def consumer_metrics(consumers: "JetStreamConsumers") -> list[Metric]:
    labels = ("consumer", "route", "lane")
    backlog = Metric("consumer_backlog", "Messages that no worker has seen.", labels)
    unacked = Metric("consumer_unacknowledged", "Messages being handled or put off.", labels)
    up = Metric("consumer_up", "1 while this process consumes from it.", labels)
    for info in await consumers.infos():
        route = msgspec.json.decode(info.config.description or '["",""]', type=tuple[str, str])
        backlog.add(info.num_pending, info.name, *route)
        unacked.add(info.num_ack_pending, info.name, *route)
    served, stalls = consumers.served, await consumers.stalls()
    for consumer in served:
        up.add(consumer.name not in stalls, consumer.name, *consumer.route or ("", ""))
    return [backlog, unacked, up]


async def size_metrics(client: Client, namespace: str) -> list[Metric]:
    with nats_errors("measuring the event log"):
        log = (await client.jetstream().stream_info(namespace)).state
        files = (await client.jetstream().stream_info(f"OBJ_{namespace}")).state
    return [
        single("log_events", "Events in the log.", log.messages),
        single("log_size_bytes", "The size of one copy of the log.", log.bytes),
        single("file_store_size_bytes", "The size of one copy of the stored files.", files.bytes),
    ]


async def route_metrics(runtime: Runtime) -> list[Metric]:
    paused = Metric("route_paused", "1 while the lane is paused.", ("route", "lane"))
    lanes = set(runtime.config.lanes)
    routes = {route for route, _ in lanes}
    for route, lane in sorted(lanes | await runtime.consumers.declared_routes()):
        last = await runtime.log.last(subjects.route(route, lane))
        # Not `pauses.paused`, which raises on an unreadable event.
        is_paused = last is not None and isinstance(last.event, RoutePaused)
        paused.raise_to(is_paused, bounded(route, routes), lane)
    return [paused]
