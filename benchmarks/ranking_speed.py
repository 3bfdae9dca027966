"""What the learnt ranking costs after 60,000 verdicts: memory, the first fold, and a slot's time.

The slots run through the scheduler's own code, with a real PostgreSQL and a log in memory.
"""

import asyncio
import os
import time
from datetime import timedelta
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from msgspec import json

from benchmarks.rig import MIB, memory_mib, met_or_missed
from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.telemetry.logs import configure_logging
from tests.support.channels import Supply, Team
from tests.support.clock import FakeClock
from tests.support.receiver import Receiver
from tests.support.verdicts import ON, append_verdicts, followed
from tests.support.world import World, target

VERDICTS, CANDIDATES, SLOTS = 60_000, 250, 15
FOUND_BY = ["海", "山", "森"]  # a search gives at most 100 works
TOPIC = {
    "mode": "topic",
    "tag": None,
    "topic": FOUND_BY[0],
    "topicProfile": {"primary": FOUND_BY},
    "topicDiscovery": {"relatedTags": "never"},
    "candidateCollection": {"maxPerTag": 100},
}


def verdicts(supply, until):
    """Five targets of one route, with 100 verdicts a day among them."""
    team, dice = Team(0), Random(0)
    for number in range(VERDICTS):
        (work, quality), at = supply.work(), until - timedelta(days=(VERDICTS - number) / 100)
        summary = WorkSummary(
            id=number + 1,
            type="illustration",
            author=work.artist,
            author_id=work.artist_id,
            tags=work.tags,
            created=at - timedelta(hours=work.age_hours),
            bookmarks=work.bookmarks,
            views=work.views,
            pages=work.pages,
        )
        yield ReviewOutcome(
            slot_id=f"past@{number}",
            schedule_id="past",
            target_id=f"art{number % 5}",
            route="bot",
            work=summary,
            review_id=str(number),
            verdict="published" if team.publishes(work, quality, dice) else "rejected",
            detail="",
            submitted_at=at,
            seen_at=at,
        )


def read(path):
    with path.open("rb") as file:
        yield from (json.decode(line, type=ReviewOutcome) for line in file)


def fold(path):
    """Fold from a file, so that all that the process grows by is the model's."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    learner, before, began = Learner(), memory_mib("self", "VmRSS"), time.process_time()
    for seq, event in enumerate(read(path), 1):
        learner.read(seq, event)
    took, grown = time.process_time() - began, (memory_mib("self", "VmHWM") - before) * MIB / 1e6
    print(f"folding {VERDICTS:,} verdicts: {took:.1f} s of CPU, {learner.taste.weights:,} weights")
    print(f"  peak RSS grew by {grown:.1f} MB (target under 20: {met_or_missed(grown < 20)})")


async def timed(step):
    """Return this thread's CPU time and the time that passed, in ms. Pixiv is another thread."""
    cpu, wall = time.thread_time(), time.perf_counter()
    await step
    return (time.thread_time() - cpu) * 1000, (time.perf_counter() - wall) * 1000


async def catch_up(world):
    """Do what a scheduler's projector does in the background."""
    async with world.projector.caught_up():
        pass


def add_work(world, supply, tag):
    work, _ = supply.work()
    counts = {"bookmarks": work.bookmarks, "views": work.views}
    created = world.clock.now() - timedelta(days=1)
    world.add(tags=[tag, *work.tags], author_id=work.artist_id, created=created, **counts)


async def slots(world, supply, path):
    for number in range(CANDIDATES):
        add_work(world, supply, FOUND_BY[number % len(FOUND_BY)])
    await append_verdicts(world.log, read(path))
    await world.start(target(id="art0", **TOPIC), routes=followed(world))
    await world.consumers.settle()
    await catch_up(world)
    cpu, wall = await timed(world.history.learner())
    print(f"the first read from PostgreSQL: {cpu / 1000:.1f} s of CPU, {wall / 1000:.1f} s in all")

    print(f"a topic slot with {CANDIDATES} candidates, as medians of {SLOTS} pairs, in ms")
    await compare(world, supply, "all are new", are_replaced=True)
    await compare(world, supply, "the best were sent before", are_replaced=False)


async def compare(world, supply, title, *, are_replaced):
    """Run slots with learning off and on by turns."""
    usual, learnt = [], []
    for _ in range(SLOTS):
        for times, setting in ((usual, {}), (learnt, ON)):
            art = target(id="art0", **TOPIC)
            world.configure(art, routes=followed(world), learnFromReviews=setting)
            await catch_up(world)
            head = await world.log.head()
            times.append(await timed(world.run()))
            events = (record.event for record in world.log.records[head:])
            scans = [each for each in events if isinstance(each, CandidatesScanned)]
            candidates = [each for scan in scans for each in scan.candidates]
            assert len(candidates) == CANDIDATES, len(candidates)
            assert not setting or scans[0].ranking.verdicts == VERDICTS
            [sent] = [each.work for each in candidates if each.fate == "picked"]
            if are_replaced:
                world.pixiv.remove(sent.id)
                add_work(world, supply, sent.tags[0])
    for index, name in enumerate(("CPU", "elapsed")):
        added = median(one[index] - other[index] for one, other in zip(learnt, usual, strict=True))
        print(
            f"  {title}, {name}: {median(each[index] for each in usual):.0f}, and learning adds"
            f" {added:.1f} (target under 20: {met_or_missed(added < 20)})"
        )


async def main(directory, database_url):
    clock, supply = FakeClock(), Supply(0, artists=15_000, tags=50_000)
    path, events = directory / "verdicts.jsonl", verdicts(supply, clock.now())
    with path.open("wb") as file:
        file.writelines(json.encode(each) + b"\n" for each in events)
    fold(path)
    with Receiver() as receiver, PixivSimulator(clock.now) as pixiv:
        database = Database(database_url, "ranking")
        world = World(directory, receiver, pixiv, clock, database)
        async with database.pooled():
            try:
                await slots(world, supply, path)
            finally:
                await world.close()


if __name__ == "__main__":
    configure_logging("error", {}, stream=None, directory=None)
    with (
        TemporaryDirectory() as scratch,
        open_servers(Path(scratch), {"PATH": os.environ["PATH"]}) as servers,
    ):
        asyncio.run(main(Path(scratch), servers.database_url))
