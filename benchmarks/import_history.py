"""How long `pixrelay import-pixivflow` takes for 100,000 rows, and the run after it. Linux only.

python -m benchmarks.import_history
"""

import json
import os
import sys
import time
from datetime import UTC, datetime, timedelta

from benchmarks.rig import deployed, sink, wait_for_peak_mib
from tests.scheduler.admin.importing.pixivflow import CURRENT_TABLES, OLD_TABLES, PixivFlow
from tests.support.deployment import target

ROWS = 100_000
LISTED = 150
"""How many imported works Pixiv lists ahead of the one new work."""
FIRST_ID = 100_000_000
MOST_SECONDS = 90


def version_2(old):
    """The worst case: each row is another work, and so an event."""
    for n in range(ROWS):
        old.downloaded(FIRST_ID + n)


def current(old):
    """Also an event for each row: 90% are works, 9% slots and the rest a reserve."""
    now, works, slots = datetime.now(UTC), ROWS * 90 // 100, ROWS * 9 // 100
    for n in range(works):
        old.delivered(FIRST_ID + n, "telepost") if n % 2 else old.downloaded(FIRST_ID + n)
    for n in range(slots):
        old.ran(now - timedelta(hours=n + 1))
    for n in range(works, ROWS - slots):
        old.reserved(FIRST_ID + n, str(now.date()))


def old_database(deployment, tables, fill):
    old = PixivFlow(deployment.directory / "data" / "pixiv-downloader.db", tables)
    old.db.execute("BEGIN")
    fill(old)
    old.db.execute("COMMIT")
    old.stop()


def timed(deployment, *arguments):
    """Run a command, and return its JSON, its seconds and its peak RSS in MiB."""
    output, began = deployment.directory / "output.json", time.monotonic()
    with output.open("wb") as file:
        command = deployment.spawn(*arguments, "--json", stdout=file)
    peak = wait_for_peak_mib(command.process)
    if command.process.returncode:
        sys.exit(f"{arguments[0]} failed:\n{command.output}")
    return json.loads(output.read_bytes()), time.monotonic() - began, peak


def measure(tables, fill):
    with sink() as receiver, deployed(with_servers=False) as (deployment, pixiv):
        old_database(deployment, tables, fill)
        new = pixiv.add_illust(id=FIRST_ID - 1, created=pixiv.now - timedelta(hours=1))
        for n in range(LISTED):
            pixiv.add_illust(id=FIRST_ID + n * 401)
        profile = {"primary": ["風景"], "inventory": {"enabled": True}}
        reserving = target("art", mode="topic", tag=None, topicProfile=profile)
        daily = {"id": "daily", "cron": "0 * * * *", "targetIds": ["landscape"]}
        deployment.configure(receiver.route(), targets=[target(), reserving], schedules=[daily])

        first, seconds, peak = timed(deployment, "import-pixivflow")
        again, repeat_seconds, _ = timed(deployment, "import-pixivflow")
        appended = [sum(kind["new"] for kind in each["events"].values()) for each in (first, again)]
        sent = receiver.posts()
        if appended != [ROWS, 0] or sent:
            sys.exit(f"the imports appended {appended}, and sent {len(sent)} requests")
        outcome, run_seconds, _ = timed(deployment, "run", "--schedule", "daily")
    if [work["id"] for work in outcome["targets"][0]["works"]] != [new.id]:
        sys.exit(f"the run did not pick the one new work: {outcome}")
    return seconds, peak, repeat_seconds, run_seconds


def main():
    print(f"{ROWS:,} rows, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    slowest = 0
    for name, tables, fill in (
        ("2.0.x", OLD_TABLES, version_2),
        ("current", CURRENT_TABLES, current),
    ):
        seconds, peak, repeat, run = measure(tables, fill)
        print(
            f"{name:<8} import {seconds:5.1f} s, {peak:4.0f} MiB   repeat {repeat:5.1f} s   "
            f"next run {run:5.1f} s   load {os.getloadavg()[0]:.1f}",
            flush=True,
        )
        slowest = max(slowest, seconds)
    return int(slowest > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
