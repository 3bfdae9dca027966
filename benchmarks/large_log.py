"""A log of a million events, made of copies of slots that the real services ran."""

import asyncio
import fcntl
import os
import re
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from math import inf
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psycopg
from msgspec.structs import replace

from pixrelay.servers import nats, open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.events import subjects
from pixrelay_shared.jetstream import positions
from pixrelay_shared.jetstream.log import CONTENT_TYPE, JetStreamLog
from pixrelay_shared.telemetry.logs import configure_logging
from tests.support.clock import FakeClock
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver, error
from tests.support.waiting import wait_until
from tests.support.world import World, target

SCHEDULES = 50
ARTISTS = 15_000
TAGS = 30_000
_PICKS, _TAGS_EACH = 2, 7
_WORK_ID = re.compile(rb"(?<!\d)1000000(?=\d\d(?!\d))")
_HEADERS = {"Content-Type": CONTENT_TYPE}
_VERDICTS = [b"published"] * 6 + [b"rejected"] * 2 + [b"refetched", b"expired"]


def followed(route):
    return route | {"followReviews": {"enabled": True}}


async def _one_slot(kind):
    """Run a slot of this kind, which scans 30 works or none, and return its events.

    The picks have marks for an artist and tags, which each copy replaces.
    """
    clock = FakeClock()
    with (
        TemporaryDirectory() as directory,
        Receiver() as receiver,
        PixivSimulator(clock.now) as pixiv,
    ):
        world = World(Path(directory), receiver, pixiv, clock, database=None)
        for number in range(0 if kind == "empty" else 30):
            if number < _PICKS:
                tags = ["風景", *(f"mark{number}{each}" for each in range(_TAGS_EACH))]
                world.add(tags=tags, author_id=987_654_320 + number)
            else:
                world.add(tags=["風景", "空", f"tag{number}"], bookmarks=number)
        if kind == "dead letter":
            receiver.answer(error(400, "invalid_tags"))
        routes = {"bot": followed(receiver.route())}
        await world.start(target(id="anytarget", limit=_PICKS), routes=routes)
        await world.run()
        for review in receiver.reviews:
            review["status"] = "published"
        await world.consumers.settle(within=3600, reviews=True)
        await world.close()
    return [record for record in world.log.records if record.subject != subjects.ROUTES]


async def _templates():
    """Of 100 slots, 94 deliver, 5 find nothing and 1 has a dead letter."""
    configure_logging("error", {}, stream=None, directory=None)
    usual, empty, dead = [await _one_slot(kind) for kind in ("usual", "empty", "dead letter")]
    return [usual] * 94 + [empty] * 5 + [dead]


def _renames(number, day, random):
    """Yield what makes a copy its own. A few artists and tags are common, and most are rare."""
    yield b"daily", b"bot%d" % (number % SCHEDULES)
    yield b"anytarget", b"art%d" % (number % SCHEDULES)
    yield b"2026-01-05", f"{day:%Y-%m-%d}".encode()
    yield b"event-", b"event-%d-" % number
    yield b'"verdict":"published"', b'"verdict":"%s"' % random.choice(_VERDICTS)
    for pick in range(_PICKS):
        yield b"98765432%d" % pick, b"%d" % (1 + ARTISTS * random.random() ** 2)
        for tag in range(_TAGS_EACH):
            yield b"mark%d%d" % (pick, tag), b"tag%d" % (TAGS * random.random() ** 4)


def _copies(templates, events):
    days = events * len(templates) // sum(map(len, templates)) // SCHEDULES + 2
    first_day, seqs, random = datetime.now(UTC) - timedelta(days=days), count(1), Random(0)
    for number in count():
        records = templates[(number + number // len(templates)) % len(templates)]
        text = b"\n".join(b"%s %s" % (each.subject.encode(), each.raw) for each in records)
        text = _WORK_ID.sub(b"%d" % (2_000_000 + number), text)
        for old, new in _renames(number, first_day + timedelta(days=number // SCHEDULES), random):
            text = text.replace(old, new)
        for record, line in zip(records, text.split(b"\n"), strict=True):
            subject, _, raw = line.partition(b" ")
            yield replace(record, seq=next(seqs), subject=subject.decode(), raw=raw)


def many_events(events):
    return islice(_copies(asyncio.run(_templates()), events), events)


@contextmanager
def large_deployment(events):
    """Yield a deployment with such a log, which is kept in the cache directory for reuse."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = cache / "pixrelay-bench" / f"reviewed-{events}"
    directory.parent.mkdir(parents=True, exist_ok=True)
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a second benchmark waits its turn
        yield from _deployed(directory, events)


def _deployed(directory, events):
    if not (is_filled := (directory / "filled").exists()):
        shutil.rmtree(directory, ignore_errors=True)
    with (
        PixivSimulator() as pixiv,
        Receiver() as receiver,
        Deployment(directory, pixiv) as deployment,
    ):
        deployment.configure(receiver.route())
        deployment.pixiv = pixiv
        if not is_filled:
            # A sync for each event would take most of the time, and this log can be made again.
            with patch.object(nats, "SYNCS_FROM", (inf,)), open_servers(deployment.data_dir, {}):
                deployment.start("up").stop()  # for its consumers
                _fill(deployment, events)
            (directory / "filled").touch()
        with open_servers(deployment.data_dir, {}):
            yield deployment
            for service in deployment.services:
                service.kill()
            deployment.services.clear()


def wait_for_first_seal(deployment):
    """It reads the whole log, but only once in the log's life."""

    def last_seal(client):
        return JetStreamLog(client, deployment.namespace, SystemClock()).last(subjects.SEALS)

    up = deployment.start("up")
    wait_until(lambda: deployment.on_nats(last_seal), 3600)
    up.stop()


def _fill(deployment, events):
    """Replace the log, and move pixrelay's consumers to its end."""
    copies = many_events(events)

    async def refill(client):
        consumers = await positions.read(client, deployment.namespace)
        await client.jetstream().delete_stream(deployment.namespace)
        await JetStreamLog.open(client, deployment.namespace, SystemClock())
        prefix, stream = f"{deployment.namespace}.", client.jetstream()
        # Only the last of a batch is acknowledged. Its number proves that none was lost.
        while batch := list(islice(copies, 1000)):
            *others, last = batch
            for record in others:
                await client.publish(prefix + record.subject, record.raw, headers=_HEADERS)
            stored = await stream.publish(prefix + last.subject, last.raw, 60, headers=_HEADERS)
            assert stored.seq == last.seq
        at_the_end = [replace(each, handled_through=events) for each in consumers]
        await positions.resume(client, deployment.namespace, at_the_end)

    deployment.on_nats(refill)
    with psycopg.connect(deployment.database_url) as connection:
        connection.execute(f"DROP SCHEMA {deployment.namespace} CASCADE")
