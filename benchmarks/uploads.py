"""Multipart throughput for 50 MB files, beside bare httpx sending them from disk.

The files are in the object store beforehand. The time runs from the first request's append, or
httpx's first call, to the last byte at the sink. Both send one file at a time.
"""

import asyncio
import os
import statistics
import time
from datetime import UTC, datetime

import httpx

from benchmarks.rig import deployed, log_and_files, met_or_missed, sink
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import DeliveryId, Parcel, WorkSummary

ROUNDS, FILES, MEGABYTES = 3, 6, 50


async def through_pixrelay(nats_url, path, slot_id):
    async with log_and_files(nats_url) as (log, files):
        with path.open("rb") as file:
            stored = [await files.put(file, name="page.png", slot_id=slot_id) for _ in range(FILES)]
        started = time.monotonic()
        for number, each in enumerate(stored):
            id = DeliveryId(
                route="telepost", lane="work", slot_id=slot_id, target_id="a", item=str(number)
            )
            request = DeliveryRequested(
                delivery=id,
                idempotency_key=id.subject,
                at=datetime.now(UTC),
                work=WorkSummary(id=number, type="illustration"),
                parcel=Parcel(files=(each,)),
            )
            await log.append(id.request_subject, request, after=0, cause=Cause(slot_id))
    return started


async def through_httpx(url, path):
    async with httpx.AsyncClient(trust_env=False) as client:
        started = time.monotonic()
        for _ in range(FILES):
            with path.open("rb") as file:
                await client.post(url, files={"files": ("page.png", file)}, data={"tags": "a"})
    return started


def main():
    rates = {"pixrelay": [], "httpx": []}
    with sink() as receiver, deployed() as (deployment, _):
        path = deployment.directory / "page.png"
        path.write_bytes(os.urandom(MEGABYTES * 10**6))
        deployment.configure(receiver.route())
        deployment.start("delivery")
        for number in range(ROUNDS):
            for name, sending in (
                ("pixrelay", through_pixrelay(deployment.nats_url, path, f"bench@{number}")),
                ("httpx", through_httpx(f"{receiver.url}/works", path)),
            ):
                started = asyncio.run(sending)
                ended = max(post.last_byte for post in receiver.take("/works", FILES, every=0.2))
                rates[name].append(FILES * MEGABYTES / (ended - started))
    for name, each in rates.items():
        print(f"{name:<10}{statistics.median(each):6.0f} MB/s ({min(each):.0f}-{max(each):.0f})")
    share = statistics.median(rates["pixrelay"]) / statistics.median(rates["httpx"])
    print(f"{share:.0%} of bare httpx: {met_or_missed(share >= 0.6)}")


if __name__ == "__main__":
    main()
