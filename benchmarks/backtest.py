"""How long `pixrelay backtest` takes over 1,000 topic slots, and how many it cannot answer.

python -m benchmarks.backtest [SLOTS]

The real selection writes the log, one slot a day, from generated lists of about 250 candidates.
The time is the whole command's, from its start to its exit, on a terminal and a running NATS.
The changes take turns for five runs each, since the machine's speed drifts.
"""

import asyncio
import json
import os
import pty
import re
import resource
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from random import Random
from statistics import median

import msgspec

from benchmarks.rig import deployed, met_or_missed
from pixrelay_scheduler.handlers.worker import RunWorker
from pixrelay_scheduler.pixiv.models import Listing, Tag, Work
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.schedules.uptime import Uptime
from pixrelay_scheduler.selection.selector import PixivSelection
from pixrelay_scheduler.slots.commands import Settle
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.config import TOKYO, load_config
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import RunRequested
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.telemetry.logs import configure_logging
from tests.support.clock import FakeClock
from tests.support.memory import memory_runtime

TARGET_S, RUNS = 10, 5
TOPIC = Tag("風景", "landscape")
RELATED = [Tag(name, f"tag {n}") for n, name in enumerate("空雲海山森川夜朝雪桜街")]
OTHERS = [Tag(f"タグ{n}", f"other {n}" if n % 2 else None) for n in range(2000)]
CHANGES = (
    "targets.landscape.minBookmarks=1500",
    "blocklist.artistCooldownDays=30",
    "learnFromReviews.enabled=true",
)
CONFIG = {
    "schedules": [{"id": "daily", "enabled": True, "cron": "0 1 * * *"}],
    "delivery": {"targets": {"bot": {"type": "webhook", "url": "http://127.0.0.1:9/unused"}}},
    "targets": [
        {
            "id": "landscape",
            "type": "illustration",
            "mode": "topic",
            "excludeAI": True,
            "topicDiscovery": {"maxTags": 1},
            "topicProfile": {
                "primary": [TOPIC.name],
                "related": [tag.name for tag in RELATED],
                "inventory": {"enabled": True},
            },
            "storageMode": "cache",
            "delivery": {"target": "bot"},
        }
    ],
}


@lru_cache(maxsize=2)
def works_of(day):
    random, midnight = Random(day.toordinal()), datetime(*day.timetuple()[:3], tzinfo=TOKYO)
    return [
        Work(
            id=day.toordinal() * 1000 - n,
            type="illustration",
            title=f"雨上がりの坂道 {n}",
            author=f"artist {(artist := int(random.paretovariate(0.4)) % 500 + 1)}",
            author_id=artist,
            tags=(TOPIC, random.choice(RELATED), *random.sample(OTHERS, 4)),
            created=midnight + timedelta(minutes=1400 - 4 * n),
            bookmarks=int(random.lognormvariate(4, 1.2)),
            views=random.randrange(5000),
            ai_type=2 if random.random() < 0.1 else 1,
        )
        for n in range(300)
    ]


class GeneratedPixiv(PixivSession):
    """Answers searches from `works_of`, since 1,000 days over HTTP would take too long."""

    async def autocomplete(self, word):
        return ()

    async def _follow(self, type, url, keep):
        day = url.params.get("start_date")
        works = works_of(datetime.fromisoformat(day).date()) if day else []
        found = [work for work in works if url.params["word"] in (tag.name for tag in work.tags)]
        for start in range(0, len(found), 30):
            yield Listing(tuple(found[start:][:30]), (), "next" if found[start + 30 :] else None)


class Account:
    def __init__(self, clock):
        self.session = lambda: GeneratedPixiv(None, None, clock)


async def live(config, slots_to_run, nats_url):
    """Run the slots in memory, and copy each one's events to NATS. Return the scans' figures."""
    clock = FakeClock(datetime.now(UTC).replace(hour=1, minute=0) - timedelta(slots_to_run + 1))
    runtime = memory_runtime(config, clock=clock)
    memory, slots, copied, fences = runtime.log, Slots(runtime.log), 0, {}
    selection = PixivSelection(runtime, Account(clock), None, is_dry_run=True)
    worker = RunWorker(runtime, slots, selection.for_pass, "benchmark", Uptime(clock))
    async with connect(nats_url) as client:
        log = await JetStreamLog.open(client, "pixrelay", clock)
        for _ in range(slots_to_run):
            slot = await Triggers(runtime, slots).fire(config.schedules[0], clock.now(), "cron")
            run, cause = RunRequested(slot_id=slot.id, pass_number=1), Cause(slot.id)
            await worker.handle(
                await memory.append(subjects.run(slot.id, 1), run, after=0, cause=cause)
            )
            await review(memory, slots, slot.id, clock.now())
            for each in memory.records[copied:]:
                after, cause = fences.get(each.subject, 0), Cause(each.correlation_id)
                stored = await log.append(each.subject, each.event, after=after, cause=cause)
                fences[each.subject] = stored.seq
            copied = len(memory.records)
            clock.advance(86400)
    scans = [each for each in memory.records if isinstance(each.event, CandidatesScanned)]
    read = sum(len(msgspec.json.encode(each.event.reading)) for each in scans if each.event.reading)
    return sum(len(each.event.candidates) for each in scans), sum(len(r.raw) for r in scans), read


async def review(log, slots, slot_id, now):
    """Confirm the slot's pick. Reviewers reject the works of three of the tags."""
    [pick] = (await slots.load(slot_id)).cells["landscape"].sent
    where = {"target_id": "landscape", "route": "bot"}
    settle = Settle(at=now, pick=pick.number, result="confirmed", **where)
    await slots.execute(slot_id, settle, Cause(slot_id))
    verdict = ReviewOutcome(
        slot_id=slot_id,
        schedule_id="daily",
        work=pick.work,
        review_id="1",
        verdict="rejected" if pick.work.tags[1] in "山森川" else "published",
        detail="",
        submitted_at=now,
        seen_at=now,
        **where,
    )
    subject = subjects.verdict("bot", slot_id, "landscape", pick.item)
    await log.append(subject, verdict, after=0, cause=Cause(slot_id))


def timed(deployment, change, output):
    """Run the command with a terminal for its progress. Return its time, CPU time and drawings."""
    ours, theirs = pty.openpty()
    started, before, drawn = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN), b""
    with output.open("wb") as file:
        options = {"env": {"TERM": "xterm"}, "stdout": file, "stderr": theirs}
        process = deployment.spawn("backtest", "--json", "--set", change, **options).process
        os.close(theirs)
        with suppress(OSError):  # the terminal closes with the command
            while chunk := os.read(ours, 65536):
                drawn += chunk
        assert process.wait() == 0, drawn.decode()
    os.close(ours)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return time.monotonic() - started, cpu, len(set(re.findall(rb"\d+%", drawn)))


def main(slots=1000):
    configure_logging("error", {}, stream=None, directory=None)
    with deployed() as (deployment, _):
        deployment.config_file.parent.mkdir()
        deployment.config_file.write_text(json.dumps(CONFIG))
        config = load_config(deployment.config_file, {}, needs_pixiv=False).config
        candidates, size, read = asyncio.run(live(config, slots, deployment.nats_url))
        print(
            f"{slots:,} slots of {candidates / slots:.0f} candidates; a scan takes "
            f"{size / slots / 1024:.0f} KiB, {read / size:.0%} of it for its pages and translations"
        )
        outputs = {change: deployment.config_file.with_name(change) for change in CHANGES}
        runs = [{c: timed(deployment, c, outputs[c]) for c in CHANGES} for _ in range(RUNS)]
        for change in CHANGES:
            seconds, cpu, steps = zip(*(run[change] for run in runs), strict=True)
            totals = json.loads(outputs[change].read_text())["totals"]
            verdict = met_or_missed(median(seconds) * 1000 / slots < TARGET_S and min(steps) > 1)
            print(
                f"{change:<38}{median(seconds):5.1f} s; under {TARGET_S} s: {verdict}\n"
                f"  the median of {RUNS} runs, from {min(seconds):.1f} to {max(seconds):.1f} s, "
                f"with {median(cpu):.1f} s of CPU and at least {min(steps)} steps of progress\n"
                f"  {totals['known']['changed']} changed, {totals['unknown']} unknown, "
                f"{totals['estimated']['slots']} of those with an estimate"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
