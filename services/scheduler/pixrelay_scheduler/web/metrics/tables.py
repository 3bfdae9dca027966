"""Metrics from the tables as they stand. A scrape never waits for the projection."""

import asyncio
from contextlib import suppress
from datetime import datetime
from importlib.resources import files
from itertools import product
from typing import get_args

import msgspec
from msgspec import Struct

from pixrelay_scheduler.projection.database import Connection, Database
from pixrelay_scheduler.reports.overdue import FAULTY_MISSES
from pixrelay_shared.config import Config
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.schedule import MissCause
from pixrelay_shared.events.slot import BusinessStatus
from pixrelay_shared.runtime import Runtime
from pixrelay_shared.telemetry.metrics import Histogram, Metric, bounded, single

_TOTALS = (files(__package__) / "totals.sql").read_bytes()
# Whatever changes the rows, a rebuild too, writes the checkpoint in the same transaction.
_VERSION = "SELECT xmin, seq FROM checkpoint"
_HEAD_TIMEOUT_S = 1
# A slot or a delivery can wait out a paused route, which takes up to three days.
_SLOT_BOUNDS = (1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 21600, 86400)
_DELIVERY_BOUNDS = (0.1, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600, 21600, 86400)


class FinishedSlots(Struct, frozen=True):
    """The finished slots of one schedule with one outcome."""

    schedule: str
    outcome: str
    count: int
    pixiv_requests: int
    newest: float


class Misses(Struct, frozen=True):
    """The missed occurrences of one schedule with one cause."""

    schedule: str
    why: str
    count: int
    newest: float | None


class Unsettled(Struct, frozen=True):
    """The waiting or the dead deliveries of one route's lane."""

    route: str
    lane: str
    is_dead: bool
    count: int
    oldest: float


class Durations(Struct, frozen=True):
    """The slots or the deliveries with the same labels whose durations fall in one bucket."""

    labels: list[str]
    bucket: int
    count: int
    seconds: float


class Totals(Struct, frozen=True):
    """The result of totals.sql. Times are epoch seconds."""

    position: int
    unreadable: int
    slots: list[FinishedSlots]
    misses: list[Misses]
    unsettled: list[Unsettled]
    slot_durations: list[Durations]
    delivery_durations: list[Durations]


async def read_totals(connection: Connection) -> Totals:
    bounds = {
        "slot_bounds": list(map(float, _SLOT_BOUNDS)),
        "delivery_bounds": list(map(float, _DELIVERY_BOUNDS)),
    }
    return msgspec.convert(await (await connection.execute(_TOTALS, bounds)).fetchone(), Totals)


class TableMetrics:
    """Collects the metrics. It adds the rows up again only when the tables have changed."""

    def __init__(self, runtime: Runtime, database: Database) -> None:
        self._runtime = runtime
        self._database = database
        self._known: tuple[object, Totals] | None = None

    async def collect(self) -> list[Metric]:
        runtime, head = self._runtime, None
        with suppress(LogUnavailable, TimeoutError):  # first, so that newer events are no lag
            async with asyncio.timeout(_HEAD_TIMEOUT_S):
                head = await runtime.log.head()
        totals = await self._totals()
        lag = Metric("projection_lag_events", "Events that the tables do not reflect yet.")
        if head is not None:
            lag.add(max(head - totals.position, 0))
        return [
            lag,
            single("unreadable_events", "Events that could not be decoded.", totals.unreadable),
            *_slots(totals.slots, runtime.config),
            *_misses(totals.misses, runtime.config),
            *_deliveries(totals.unsettled, runtime.config, runtime.clock.now()),
            *_durations(totals, runtime.config),
        ]

    async def _totals(self) -> Totals:
        async with self._database.connect() as connection:
            version = await (await connection.execute(_VERSION)).fetchone()
            if self._known is None or self._known[0] != version:
                self._known = version, await read_totals(connection)
            return self._known[1]


def _slots(groups: list[FinishedSlots], config: Config) -> list[Metric]:
    ids = [schedule.id for schedule in config.schedules]
    slots = Metric("slots_total", "Finished slots.", ("schedule", "outcome"))
    requests = Metric("pixiv_requests_total", "API requests of finished slots.", ("schedule",))
    last = Metric("last_outcome_timestamp_seconds", "When a slot last finished.", ("schedule",))
    slots.samples = dict.fromkeys(product(ids, get_args(BusinessStatus)), 0)
    requests.samples, last.samples = dict.fromkeys(product(ids), 0), dict.fromkeys(product(ids), 0)
    for group in groups:
        schedule = bounded(group.schedule, ids)
        slots.add(group.count, schedule, group.outcome)
        requests.add(group.pixiv_requests, schedule)
        last.raise_to(group.newest, schedule)
    return [slots, requests, last]


def _misses(groups: list[Misses], config: Config) -> list[Metric]:
    ids = [schedule.id for schedule in config.schedules]
    missed = Metric("missed_occurrences_total", "Fires that got no slot.", ("schedule", "why"))
    last = Metric(
        "last_miss_timestamp_seconds", "When an unintended miss was last recorded.", ("schedule",)
    )
    missed.samples = dict.fromkeys(product(ids, get_args(MissCause)), 0)
    last.samples = dict.fromkeys(product(ids), 0)
    for group in groups:
        missed.add(group.count, bounded(group.schedule, ids), group.why)
        if group.why in FAULTY_MISSES:
            last.raise_to(group.newest or 0, bounded(group.schedule, ids))
    return [missed, last]


def _deliveries(groups: list[Unsettled], config: Config, now: datetime) -> list[Metric]:
    routes, labels = {route for route, _ in config.lanes}, ("route", "lane")
    dead = Metric("dead_letters", "Deliveries that need a retry or a discard.", labels)
    waiting = Metric("deliveries_waiting", "Deliveries that wait or are being sent.", labels)
    age = Metric("oldest_waiting_delivery_seconds", "Since the oldest was requested.", labels)
    for metric in (dead, waiting, age):
        metric.samples = dict.fromkeys(config.lanes, 0)
    for group in groups:
        lane = (bounded(group.route, routes), group.lane)
        (dead if group.is_dead else waiting).add(group.count, *lane)
        if not group.is_dead:
            age.raise_to(now.timestamp() - group.oldest, *lane)
    return [dead, waiting, age]


def _durations(totals: Totals, config: Config) -> list[Metric]:
    ids = [schedule.id for schedule in config.schedules]
    routes = {route for route, _ in config.lanes}
    slots = Histogram(
        "slot_duration_seconds",
        "From a slot's opening to its outcome.",
        ("schedule",),
        samples=dict.fromkeys(product(ids), 0),
        bounds=_SLOT_BOUNDS,
    )
    deliveries = Histogram(
        "delivery_duration_seconds",
        "From a request until the receiver had it, with all waits and retries.",
        ("route", "lane"),
        samples=dict.fromkeys(config.lanes, 0),
        bounds=_DELIVERY_BOUNDS,
    )
    for group in totals.slot_durations:
        slots.observe(group.bucket, group.count, group.seconds, bounded(group.labels[0], ids))
    for group in totals.delivery_durations:
        route, lane = group.labels
        deliveries.observe(group.bucket, group.count, group.seconds, bounded(route, routes), lane)
    return [slots, deliveries]
