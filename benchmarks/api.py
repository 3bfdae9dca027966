"""How long each list of the API takes over a large log, through a running scheduler.

python -m benchmarks.api [EVENTS]
"""

import sys
import time
from statistics import median

import httpx

from benchmarks.dashboard import REQUESTS, TARGET_MS, TOKEN, configure_every_schedule
from benchmarks.large_log import large_deployment


def paths(deployment):
    """Each filter appears with a common value, and with one that matches little or nothing."""
    slots = deployment.sql("SELECT slot_id, seq, local_date FROM slots ORDER BY seq")
    slot, seq, day = slots[len(slots) // 2].values()
    [work] = deployment.sql(f"SELECT work_id FROM works WHERE id > {seq} ORDER BY id LIMIT 1")
    period = [f"cursor={seq}", f"since={day}", f"until={day}", f"since={day}&until={day}T23:59"]
    lists = {
        "slots": [*period, "schedule=bot7", "schedule=none", "status=success", "status=running"],
        "works": [*period, "target=none", "route=none", "artist=1", "artist=none", "search=none"],
        "deliveries": [period[0], "status=dead", "status=discarded", "route=none", f"slot={slot}"],
        "errors": [*period, "resolved=false", "resolved=true", "bot_id=none"],
        "events": [*period, f"slot={slot}", "type=CandidatesScanned", "type=SchedulePaused"],
    }
    lists["works"] += ["verdict=pending", "verdict=given_up", f"search={work['work_id']}"]
    lists["events"] += [f"type=SlotOutcome&type=DeliveryDeadLettered&since={day}"]
    for name, filters in lists.items():
        yield from (f"/{name}?limit=200&{each}".rstrip("&") for each in ("", *filters))
    yield from ("/schedules", "/blocks", "/paused-routes")
    yield from (f"/slots/{slot}", f"/slots/{slot}/explanation")
    yield f"/works/illustration/{work['work_id']}"


def milliseconds(client, path):
    started = time.perf_counter()
    client.get(f"/api/v1{path}").raise_for_status()
    return (time.perf_counter() - started) * 1000


def main(events=1_000_000):
    with large_deployment(events) as deployment:
        configure_every_schedule(deployment)
        deployment.cli("slots", "--limit", "1", timeout=None, check=True)  # fills the tables
        scheduler = deployment.start("scheduler", env={"PIXRELAY_READ_TOKEN": TOKEN})
        worst = 0
        print(f"{events:,} events, {REQUESTS} requests for each address, the first included")
        with httpx.Client(base_url=scheduler.url, auth=("", TOKEN), trust_env=False) as client:
            for path in paths(deployment):
                times = [milliseconds(client, path) for _ in range(REQUESTS)]
                print(f"median {median(times):4.0f} ms   worst {max(times):4.0f} ms   {path}")
                worst = max(worst, *times)
    if worst >= TARGET_MS:
        sys.exit(f"a request took {worst:.0f} ms; the target is {TARGET_MS} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
