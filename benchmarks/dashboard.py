"""How long each page of the dashboard takes over a large log, through a running scheduler.

python -m benchmarks.dashboard [EVENTS]
"""

import json
import sys
import time
from statistics import median

import httpx

from benchmarks.large_log import SCHEDULES, large_deployment
from tests.support.deployment import schedule

TARGET_MS = 300
REQUESTS = 20
TOKEN = "admin-token"


def configure_every_schedule(deployment):
    """The overview reads the status of each."""
    config = json.loads(deployment.config_file.read_text())
    config["schedules"] = [schedule(f"bot{number}") for number in range(SCHEDULES)]
    deployment.config_file.write_text(json.dumps(config))


def pages(deployment):
    slots = deployment.sql("SELECT slot_id, local_date FROM slots ORDER BY seq")
    slot_id, day = slots[len(slots) // 2].values()
    return {
        "overview": "",
        "dead letters": "/dead",
        "waiting deliveries": "/waiting",
        "errors": "/errors",
        "this month": "/calendar",
        "a month in the middle": f"/calendar?month={day:%Y-%m}",
        "the same, one schedule": f"/calendar?month={day:%Y-%m}&schedule=bot7",
        "a day": f"/day?date={day}",
        "a slot": f"/slot?id={slot_id}",
    }


def milliseconds(client, path):
    started = time.perf_counter()
    client.get(f"/dashboard{path}").raise_for_status()
    return (time.perf_counter() - started) * 1000


def main(events=1_000_000):
    with large_deployment(events) as deployment:
        configure_every_schedule(deployment)
        deployment.cli("slots", "--limit", "1", timeout=None, check=True)  # fills the tables
        scheduler = deployment.start("scheduler", env={"PIXRELAY_ADMIN_TOKEN": TOKEN})
        worst = 0
        print(f"{events:,} events, {REQUESTS} requests for each page, the first included")
        with httpx.Client(base_url=scheduler.url, auth=("", TOKEN), trust_env=False) as client:
            for name, path in pages(deployment).items():
                times = [milliseconds(client, path) for _ in range(REQUESTS)]
                print(f"{name:<24} median {median(times):4.0f} ms   worst {max(times):4.0f} ms")
                worst = max(worst, *times)
    if worst >= TARGET_MS:
        sys.exit(f"a page took {worst:.0f} ms; the target is {TARGET_MS} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
