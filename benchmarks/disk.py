"""python -m benchmarks.disk [SLOTS]

The disk that a year of daily topic slots takes, in the log and in the tables.
"""

import asyncio
import re
import sys
from collections import defaultdict
from datetime import timedelta
from random import Random
from uuid import uuid4

import structlog
from msgspec.structs import replace

from benchmarks.pixiv_requests import started
from benchmarks.rig import deployed, met_or_missed
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.scheduler.selection.test_topics import DAY, busy_topic, topic
from tests.support.seasons import RELATED
from tests.support.world import TAG

TARGET_KB = 50
_KANA = [chr(code) for code in (*range(0x3042, 0x3094), *range(0x30A2, 0x30F4))]
_KANJI = [chr(0x4E00 + 13 * n) for n in range(1500)]
_SIZES = """
    SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relname NOT LIKE 'known_%') AS kept
      FROM pg_class WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace
"""


def plain_day(world, _random):
    busy_topic(world, days=1)


def words(random, shortest, longest):
    letters = random.choices([_KANA, _KANJI], [2, 1], k=random.randint(shortest, longest))
    return "".join(map(random.choice, letters))


def varied_day(world, random):
    """Like the plain day, but with text that repeats little, and so is hard to compress."""
    for _ in range(200):
        artist = int(15_000 * random.random() ** 2)
        others = (words(Random(int(30_000 * random.random() ** 4)), 2, 7) for _ in range(3))
        world.add(
            title=words(random, 3, 14),
            author=words(Random(-artist), 2, 8),
            author_id=1 + 6007 * artist,
            tags=[TAG, *random.sample(RELATED, 3), *others],
            created=world.clock.now() - timedelta(seconds=random.randrange(12 * 3600, 35 * 3600)),
            bookmarks=int(random.lognormvariate(4, 1.3)),
            views=int(random.lognormvariate(6.5, 1.3)),
        )


async def a_year(post_a_day, slots):
    """Run the real services in memory, and return their events."""
    random = Random(0)
    async with started(topic(), remembers=True) as world:
        for _ in range(slots):
            for work in world.pixiv.works(novels=False):
                world.pixiv.remove(work.id)  # so that the simulator stays fast
            post_a_day(world, random)
            assert (await world.run()).status == "success"
            world.clock.advance(DAY - 60)
        return with_real_ids(world.log.records)


def with_real_ids(records):
    """The log in memory numbers its events, and a number is cheaper to store than a UUID."""
    ids = defaultdict(lambda: str(uuid4()).encode())
    return [replace(r, raw=re.sub(rb"event-\d+", lambda id: ids[id[0]], r.raw)) for r in records]


def measure(records):
    """Return the bytes of the stream's files and of the tables, with their indexes."""

    async def store(client):
        log = await JetStreamLog.open(client, "pixrelay", SystemClock())
        for start in range(0, len(records), 50):
            await log.refill(records[start : start + 50])

    with deployed() as (deployment, _):
        deployment.configure({"type": "webhook", "url": "http://127.0.0.1:9/unused"})
        deployment.on_nats(store)
        deployment.json("slots")  # which projects the log
        [stream] = deployment.data_dir.glob("**/streams/pixrelay")
        in_log = sum(path.stat().st_size for path in stream.rglob("*") if path.is_file())
        return in_log, int(deployment.sql(_SIZES)[0]["kept"])


def main(slots=365):
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    for name, post_a_day in (("plain text", plain_day), ("varied text", varied_day)):
        records = asyncio.run(a_year(post_a_day, slots))
        events = sum(len(each.raw) for each in records) / slots / 1000
        log, tables = (size / slots / 1000 for size in measure(records))
        print(
            f"{name}: {events:.0f} kB of events a slot take {log:.0f} kB in the log and "
            f"{tables:.0f} in the tables; {log + tables:.0f} kB: "
            f"{met_or_missed(log + tables < TARGET_KB)}; {(log + tables) * 0.365:.0f} MB a year",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
