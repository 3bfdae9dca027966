"""What learning from 60,000 verdicts costs a real scheduler, on a topic of 250 candidates.

python -m benchmarks.learnt_slot [VERDICTS]

Slots of a target that learns take turns with those of one that does not. Each is timed by its own
events, from its claim to the end of its selection. The scheduler's CPU time is that of the
whole slot, with its projection. Neighbours are compared, since the machine's speed drifts.
"""

import asyncio
import sys
import time
from datetime import UTC, datetime, timedelta
from operator import sub
from random import Random
from statistics import mean, median, quantiles

from msgspec.structs import replace

from benchmarks.large_log import ARTISTS, TAGS, followed
from benchmarks.rig import (
    MIB,
    cpu_seconds,
    deployed,
    log_and_files,
    memory_mib,
    met_or_missed,
    sink,
)
from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.history import ProjectedHistory
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.slot import SelectionEnded, SlotClaimed
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.log import CONTENT_TYPE
from tests.support.deployment import schedule, target
from tests.support.verdicts import outcome
from tests.support.waiting import eventually

CANDIDATES, SLOTS, TOPICS = 250, 41, ("空", "海", "山")
MOST_MS, MOST_MB = 20, 20


def some_tags(random):
    return [f"tag{int(TAGS * random.random() ** 4)}" for _ in range(7)]


async def fill(nats_url, verdicts):
    """Append verdicts of the last three years, on a few common tags and many rare ones."""
    random, now, step = Random(0), datetime.now(UTC), timedelta(days=1000) / verdicts
    async with log_and_files(nats_url), connect(nats_url) as client:
        for number in range(verdicts):
            at, verdict = now - (verdicts - number) * step, random.choice(["published", "rejected"])
            event = outcome(number, "", verdict, at, route="telepost", target_id="learnt")
            artist = int(1 + ARTISTS * random.random() ** 2)
            work = replace(event.work, tags=tuple(some_tags(random)), author_id=artist, pages=1)
            subject = subjects.verdict(event.route, event.slot_id, event.target_id, str(work.id))
            envelope = {"event_id": str(number), "source": "", "subject": subject, "time": at}
            raw = records.encode(replace(event, work=work), cause=Cause(event.slot_id), **envelope)
            publish = client.publish if (number + 1) % 500 else client.jetstream().publish
            await publish(f"pixrelay.{subject}", raw, headers={"Content-Type": CONTENT_TYPE})


async def first_reading(nats_url, database_url):
    """Return how long a new process takes to read the verdicts, and the loop's longest stall."""
    async with (
        log_and_files(nats_url) as (log, _),
        (database := Database(database_url, "pixrelay")).pooled(),
    ):
        started, cpu, stall = time.monotonic(), time.process_time(), 0
        reading = asyncio.create_task(ProjectedHistory(Projector(database, log)).learner())
        while not reading.done():
            before = time.monotonic()
            await asyncio.sleep(0.005)
            stall = max(stall, time.monotonic() - before - 0.005)
        await reading
        return time.monotonic() - started, time.process_time() - cpu, stall


def configure(deployment, receiver, names, *, learns):
    topic = {"tag": None, "mode": "topic", "topicProfile": {"primary": TOPICS}}
    topic |= {"topicDiscovery": {"relatedTags": "never"}, "candidateCollection": {"maxPerTag": 100}}
    # With a route of its own, each target has equally many duplicates to look up.
    usual, learnt = ("usual", "telepost") if learns else ("first", "second")
    deployment.configure(
        followed(receiver.route()),
        delivery={"targets": dict.fromkeys(("usual", "first", "second"), receiver.route())},
        network={"rememberListings": False},  # or one target would read lists for the other
        targets=[
            target("usual", usual, **topic),
            target("learnt", learnt, learnFromReviews={"enabled": learns}, **topic),
        ],
        schedules=[schedule(name, targetIds=[name.partition("-")[0]]) for name in names],
    )


async def timed(log, slot_id):
    """Wait for the slot's selection, and return its milliseconds and its scan."""

    async def times():
        found = {type(each.event): each.time for each in await log.read(subjects.slot(slot_id))}
        return SelectionEnded in found and found[SelectionEnded] - found[SlotClaimed]

    await asyncio.sleep(0.5)  # so that looking takes no time from the slot
    taken = await eventually(times)
    await asyncio.sleep(0.3)  # for its projection
    parts = await log.read(subjects.scan(slot_id, slot_id.partition("-")[0], 0))
    assert sum(len(each.event.candidates) for each in parts) == CANDIDATES
    return 1000 * taken.total_seconds(), parts[0].event


async def run_slots(deployment, scheduler, names, verdicts):
    """Return the milliseconds and the CPU time of each target's slots, without its first."""
    costs, cpu = {"usual": [], "learnt": []}, {"usual": [], "learnt": []}
    async with log_and_files(deployment.nats_url) as (log, _):
        for name in names:
            before = cpu_seconds(scheduler.process.pid)
            taken, scan = await timed(log, deployment.trigger(name, via=scheduler))
            duplicates = sum(each.fate == "duplicate" for each in scan.candidates)
            assert duplicates == len(costs[scan.target_id]), (name, duplicates)
            costs[scan.target_id].append(taken)
            cpu[scan.target_id].append(1000 * (cpu_seconds(scheduler.process.pid) - before))
            if scan.target_id == "learnt":
                assert (scan.ranking.verdicts if scan.ranking else None) == verdicts
    return {id: (costs[id][1:], cpu[id][1:]) for id in costs}


def measure(deployment, receiver, verdicts):
    """Return the scheduler's MB after its slots, and their times. With None, nothing learns."""
    turns = ("usual", "learnt"), ("learnt", "usual")
    names = [f"{id}-{verdicts}-{n}" for n in range(SLOTS) for id in turns[n % 2]]
    configure(deployment, receiver, names, learns=bool(verdicts))
    scheduler = deployment.start("scheduler")
    times = asyncio.run(run_slots(deployment, scheduler, names, verdicts))
    memory = memory_mib(scheduler.process.pid, "VmRSS") * MIB / 1e6
    scheduler.stop()
    return memory, times


def main(verdicts=60_000):
    with sink() as receiver, deployed() as (deployment, pixiv):
        random, yesterday = Random(1), datetime.now(UTC) - timedelta(days=1)
        for number in range(CANDIDATES):
            bookmarks = random.randrange(100, 500)
            pixiv.add_illust(
                tags=[TOPICS[number % len(TOPICS)], *some_tags(random)],
                author_id=int(1 + ARTISTS * random.random() ** 2),
                bookmarks=bookmarks,
                views=10 * bookmarks,
                created=yesterday,
                size=(8, 8),
            )
        configure(deployment, receiver, ["usual"], learns=False)
        asyncio.run(fill(deployment.nats_url, verdicts))
        deployment.cli("slots", timeout=600).check_returncode()  # which projects them
        took, cpu, stall = asyncio.run(first_reading(deployment.nats_url, deployment.database_url))
        without, _ = measure(deployment, receiver, None)
        memory, times = measure(deployment, receiver, verdicts)
    (usual, usual_cpu), (learnt, learnt_cpu) = times["usual"], times["learnt"]
    low, added, high = quantiles(map(sub, learnt, usual))
    grown = memory - without
    print(f"{verdicts:,} verdicts, {CANDIDATES} candidates")
    print(f"a slot takes {median(usual):.0f} ms, and {median(learnt):.0f} ms if it learns")
    print(f"of CPU it takes {mean(usual_cpu):.0f} ms, and {mean(learnt_cpu):.0f} ms if it learns")
    print(f"added to a slot    {added:6.1f} ms (under {MOST_MS}: {met_or_missed(added < MOST_MS)})")
    print(
        f"  which is the median of {len(usual)} pairs; the quartiles are {low:.0f} and {high:.0f}"
    )
    print(f"added to a process {grown:6.1f} MB (under {MOST_MB}: {met_or_missed(grown < MOST_MB)})")
    print(f"the first reading  {took:6.1f} s, with {cpu:.1f} s of CPU")
    print(f"its longest stall  {1000 * stall:6.1f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
