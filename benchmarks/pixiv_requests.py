"""python -m benchmarks.pixiv_requests [SEEDS]

Counts requests to the simulated Pixiv with and without `network.rememberListings`, and compares
the picks of the two over months in which bookmarks grow and tags are added late.
"""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from benchmarks.rig import met_or_missed
from pixrelay.simulator import PixivSimulator
from tests.scheduler.selection.test_topics import DAY, busy_topic, topic
from tests.support.clock import FakeClock
from tests.support.receiver import Receiver
from tests.support.seasons import Season
from tests.support.world import World, target

DAYS = 30
WEEK = {"noMatchPolicy": {"lookbackDays": 7}}
# Each has its target's keys, the works that are posted a day, and its slots' hours.
MONTHS = {
    "A busy topic, twice a day": (topic(), 200, (0, 8)),
    "The same, three works thrice a day": (topic(limit=3), 200, (0, 5, 10)),
    "A topic that often runs dry": (topic(minBookmarks=800, **WEEK), 40, (0, 8)),
    "A search that often runs dry": (target(minBookmarks=300), 40, (0, 8)),
    "A search that has sent all": (target(limit=3), 5, (0, 8)),
}


@asynccontextmanager
async def started(target, remembers):
    clock = FakeClock()
    with TemporaryDirectory() as folder, Receiver() as receiver, PixivSimulator(clock.now) as pixiv:
        world = World(Path(folder), receiver, pixiv, clock, database=None)
        network = {"requestPacingMs": 0, "rememberListings": remembers}
        await world.start(target | {"excludeAI": True}, network=network)
        yield world
        await world.close()


async def later_slots(remembers):
    """Return the requests of each row's slot."""
    async with started(topic(**WEEK), remembers) as world:
        busy_topic(world, days=8, ai_type=2)
        await world.run()
        world.clock.advance(DAY / 3)
        same_day, next_days = (await world.run()).pixiv_requests, []
        world.clock.advance(2 * DAY / 3)
        for _ in range(6):  # until the tags are looked for again
            busy_topic(world, days=1, ai_type=2)
            next_days.append((await world.run()).pixiv_requests)
            world.clock.advance(DAY)
    async with started(topic(), remembers) as world:
        busy_topic(world, days=1)
        await world.run()
        world.clock.advance(DAY / 3)
        return same_day, max(next_days), (await world.run()).pixiv_requests


async def month(target, per_day, hours, *, seed, remembers):
    async with started(target, remembers) as world:
        season = Season(world, days=DAYS, per_day=per_day, seed=seed)
        await season.run(DAYS, hours)
        return len(world.pixiv.api_requests), world.reviewed, season.merit()


async def compare(name, seeds):
    sides = []
    for remembers in (False, True):
        runs = [await month(*MONTHS[name], seed=seed, remembers=remembers) for seed in seeds]
        picks = {(seed, id) for seed, run in zip(seeds, runs, strict=True) for id in run[1]}
        sides.append((sum(run[0] for run in runs), picks, sum(run[2] for run in runs)))
    (requests, picks, merit), (fewer, own, own_merit) = sides
    print(
        f"{name}: {requests} requests become {fewer}, and {len(picks)} picks {len(own)}; "
        f"{len(picks & own) / len(picks):.1%} are kept; {own_merit / merit:.1%} of the bookmarks",
        flush=True,
    )


async def main(seeds):
    rows = (("Exhausted, the same day", 12), ("Exhausted, a next day", 30), ("Always, again", 3))
    counts = zip(rows, await later_slots(False), await later_slots(True), strict=True)
    for (name, most), without, requests in counts:
        verdict = met_or_missed(requests <= most)
        print(
            f"{name}: {without} requests become {requests}; at most {most}: {verdict}", flush=True
        )
    for name in MONTHS:
        await compare(name, seeds)


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    asyncio.run(main(range(int(sys.argv[1]) if sys.argv[1:] else 2)))
