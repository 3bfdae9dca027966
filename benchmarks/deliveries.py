"""JSON deliveries a second, and their latency at 25 a second, beside PgQueuer and DBOS.

python -m benchmarks.deliveries [PEER...]

A round gives each system 30 jobs to warm up, 700 paced ones, and 800 from 8 producers. Rounds
are interleaved; the rate is the median round's, and the 2,100 latencies are pooled. Each peer may
have as many requests in flight as a lane of pixrelay's.
"""

import asyncio
import json
import statistics
import sys
import time
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime
from itertools import count

import psycopg

from benchmarks.peers import PEERS, PRODUCERS, Env
from benchmarks.rig import child, deployed, log_and_files, met_or_missed, sink
from pixrelay_delivery.lanes.handler import WORKERS_PER_LANE
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.request import NotificationRequested
from pixrelay_shared.events.values import DeliveryId

ROUNDS, WARM_UP, PACED, RATE, BURST = 3, 30, 700, 25, 800
_numbers = count()


@asynccontextmanager
async def appender(nats_url):
    async with log_and_files(nats_url) as (log, _):

        async def append(body):
            slot_id = f"bench@{next(_numbers)}"
            id = DeliveryId(
                route="telepost", lane="notice", slot_id=slot_id, target_id="", item="summary"
            )
            request = NotificationRequested(
                delivery=id,
                idempotency_key=slot_id,
                at=datetime.now(UTC),
                kind="summary",
                body=json.loads(body),
            )
            await log.append(id.request_subject, request, after=0, cause=Cause(slot_id))

        yield append


async def phase(receiver, send, jobs, rate=None):
    """Send the jobs, and return when each was enqueued and when it first arrived."""
    numbers = iter(range(jobs))

    async def one(number, delay=None):
        if delay:
            await asyncio.sleep(delay)
        await send(json.dumps({"stamp": [number, time.monotonic()], "pad": "x" * 980}).encode())

    async def flat_out():
        for number in numbers:
            await one(number)

    arrivals = {}
    async with asyncio.timeout(120):
        await asyncio.to_thread(receiver.posts)  # drops any repeat from the last phase
        if rate:
            await asyncio.gather(*(one(number, 0.05 + number / rate) for number in numbers))
        else:
            await asyncio.gather(*(flat_out() for _ in range(PRODUCERS)))
        while len(arrivals) < jobs:
            await asyncio.sleep(0.1)
            for post in await asyncio.to_thread(receiver.posts):
                number, enqueued = post.stamp
                arrivals.setdefault(number, (enqueued, post.last_byte))
    await asyncio.sleep(0.5)  # for the worker's last records
    return list(arrivals.values())


async def drive(producer, receiver):
    async with producer as send:
        await phase(receiver, send, WARM_UP)
        paced, burst = await phase(receiver, send, PACED, RATE), await phase(receiver, send, BURST)
    elapsed = max(arrived for _, arrived in burst) - min(enqueued for enqueued, _ in burst)
    return BURST / elapsed, [(arrived - enqueued) * 1000 for enqueued, arrived in paced]


def measure(name, deployment, receiver):
    with ExitStack() as stack:
        if name == "pixrelay":
            stack.callback(deployment.start("delivery").stop)
            return asyncio.run(drive(appender(deployment.nats_url), receiver))
        database = f"peer{next(_numbers)}"
        with psycopg.connect(deployment.database_url, autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {database}")
        dsn = f"{deployment.database_url.rpartition('/')[0]}/{database}"
        env = Env(f"{receiver.url}/stamped", dsn, WORKERS_PER_LANE)
        if PEERS[name].worker:
            stack.enter_context(child(PEERS[name].worker, env))
        return asyncio.run(drive(PEERS[name].producer(env), receiver))


def main(names):
    rounds = {name: [] for name in names}
    with sink() as receiver, deployed() as (deployment, _):
        url = f"{receiver.url}/stamped"
        route = {"type": "httpMultipart", "url": url, "scheduleOutcomeUrl": url}
        deployment.configure(route, logLevel="warn")  # the peers log no job either
        for _ in range(ROUNDS):
            for name in names:
                rounds[name].append(measure(name, deployment, receiver))
    results = {}
    print(f"{'':<18}{'jobs/s':>8}{'range':>12}{'p50 ms':>9}{'p99 ms':>9}")
    for name, each in rounds.items():
        rates = [rate for rate, _ in each]
        cuts = statistics.quantiles(
            [ms for _, all in each for ms in all], n=100, method="inclusive"
        )
        results[name] = rate, p50, p99 = statistics.median(rates), cuts[49], cuts[98]
        print(
            f"{name:<18}{rate:>8.0f}{f'{min(rates):.0f}-{max(rates):.0f}':>12}{p50:>9.1f}{p99:>9.1f}"
        )
    if results.keys() >= {"pixrelay", *PEERS}:
        compare_with_targets(results)


def compare_with_targets(results):
    rate, p50, p99 = results["pixrelay"]
    dbos = max(result[0] for name, result in results.items() if name.startswith("dbos"))
    their_rate, their_p50, their_p99 = results["pgqueuer"]
    share = rate / their_rate
    print(f"{rate / dbos:.2f}x DBOS at its best: {met_or_missed(rate >= 3 * dbos)}")
    print(f"{share:.0%} of PgQueuer: {met_or_missed(share >= 0.8)}")
    print(f"p50 below PgQueuer's: {met_or_missed(p50 < their_p50)}")
    print(f"p99 below PgQueuer's: {met_or_missed(p99 < their_p99)}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["pixrelay", *PEERS])
