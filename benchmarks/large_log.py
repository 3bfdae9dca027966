"""A log of a million events, made of copies of slots that the real services ran."""

import asyncio
import fcntl
import os
import re
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from msgspec.structs import replace

from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.events import subjects
from pixrelay_shared.jetstream import positions
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.telemetry.logs import configure_logging
from tests.support.clock import FakeClock
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver, error
from tests.support.world import World

SCHEDULES = 50
_WORK_ID = re.compile(rb"(?<!\d)1000000(\d\d)(?!\d)")


async def _one_slot(kind):
    """Run a slot of this kind, which scans 30 works or none, and return its events."""
    clock = FakeClock()
    with (
        TemporaryDirectory() as directory,
        Receiver() as receiver,
        PixivSimulator(clock.now) as pixiv,
    ):
        world = World(Path(directory), receiver, pixiv, clock, database=None)
        for number in range(0 if kind == "empty" else 30):
            world.add(tags=["風景", "空", f"tag{number}"], bookmarks=number)
        if kind == "dead letter":
            receiver.answer(error(400, "invalid_tags"))
        await world.start()
        await world.run()
        await world.close()
    return [record for record in world.log.records if record.subject != subjects.ROUTES]


async def _templates():
    """Of 100 slots, 94 deliver, 5 find nothing and 1 ends in a dead letter."""
    configure_logging("error", {}, stream=None, directory=None)
    usual, empty, dead = [await _one_slot(kind) for kind in ("usual", "empty", "dead letter")]
    return [usual] * 94 + [empty] * 5 + [dead]


def _copies(templates, events):
    days = events * len(templates) // sum(map(len, templates)) // SCHEDULES + 2
    first_day, seqs = datetime.now(UTC) - timedelta(days=days), count(1)
    for number in count():
        day = f"{first_day + timedelta(days=number // SCHEDULES):%Y-%m-%d}".encode()

        def renamed(text, number=number, day=day):
            text = text.replace(b"daily", b"bot%d" % (number % SCHEDULES))
            text = text.replace(b"2026-01-05", day).replace(b"event-", b"event-%d-" % number)
            return _WORK_ID.sub(lambda found: b"%d%s" % (2_000_000 + number, found[1]), text)

        for record in templates[(number + number // len(templates)) % len(templates)]:
            subject = renamed(record.subject.encode()).decode()
            yield replace(record, seq=next(seqs), subject=subject, raw=renamed(record.raw))


def many_events(events):
    return islice(_copies(asyncio.run(_templates()), events), events)


@contextmanager
def large_deployment(events):
    """Yield a deployment with such a log, which is kept in the cache directory for reuse."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    directory = cache / "pixrelay-bench" / f"log-{events}"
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
        with open_servers(deployment.data_dir, {}):
            if not is_filled:
                deployment.start("up").stop()  # for its consumers
                _fill(deployment, events)
                (directory / "filled").touch()
            yield deployment
            for service in deployment.services:
                service.kill()
            deployment.services.clear()


def _fill(deployment, events):
    """Replace the log, and move pixrelay's consumers to its end."""
    copies = many_events(events)

    async def refill(client):
        consumers = await positions.read(client, deployment.namespace)
        await client.jetstream().delete_stream(deployment.namespace)
        log = await JetStreamLog.open(client, deployment.namespace, SystemClock())
        while batch := list(islice(copies, 2000)):
            await log.refill(batch)
        at_the_end = [replace(each, handled_through=events) for each in consumers]
        await positions.resume(client, deployment.namespace, at_the_end)

    deployment.on_nats(refill)
    with psycopg.connect(deployment.database_url) as connection:
        connection.execute(f"DROP SCHEMA {deployment.namespace} CASCADE")
