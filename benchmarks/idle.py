"""`pixrelay up` with its embedded servers: the second start, then memory and CPU over a minute."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.import_history import ROWS, old_database, timed, version_2
from benchmarks.rig import cpu_seconds, deployed, memory_mib, met_or_missed, sink
from tests.scheduler.admin.importing.pixivflow import OLD_TABLES
from tests.support.deployment import target
from tests.support.waiting import wait_until

SETTLE_S, WATCH_S = 10, 60
ROUTES, SCHEDULES = 50, 200


class Usage(NamedTuple):
    """What the three programs take together."""

    mib: float
    cores: float


def process_tree(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in process_tree(int(child)))]


def watch(deployment, up):
    time.sleep(SETTLE_S)
    parts = {"pixrelay": [up.process.pid]}
    parts |= {name: process_tree(deployment.server_pid(name)) for name in ("nats", "postgres")}
    before = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
    time.sleep(WATCH_S)
    cpu = {
        name: (sum(map(cpu_seconds, pids)) - before[name]) / WATCH_S for name, pids in parts.items()
    }
    pss = {
        name: sum(memory_mib(pid, "Pss", "smaps_rollup") for pid in pids)
        for name, pids in parts.items()
    }
    for name in parts:
        print(f"  {name:<10}{pss[name]:5.0f} MiB PSS {cpu[name]:7.2%} of a core")
    return Usage(sum(pss.values()), sum(cpu.values()))


def run_one_slot(deployment, pixiv):
    pixiv.add_illust()
    first = deployment.start("up")
    deployment.outcome(deployment.trigger())
    first.stop()


def one_route(deployment, pixiv, route):
    print("One route")
    deployment.configure(route)
    run_one_slot(deployment, pixiv)
    started = time.monotonic()
    up = deployment.start("up")
    ready = time.monotonic() - started
    mib, cores = watch(deployment, up)
    print(f"  {mib:.0f} MiB, target under 100: {met_or_missed(mib < 100)}")
    print(f"  {cores:.2%} CPU, target under 0.5%: {met_or_missed(cores < 0.005)}")
    print(f"  ready in {ready:.1f} s, target 3: {met_or_missed(ready <= 3)}")


def many_routes(deployment, _, route):
    print(f"{ROUTES} routes, and {SCHEDULES} schedules on pixrelay's own clock")
    names = ["telepost", *(f"route{n}" for n in range(1, ROUTES))]
    hour = (datetime.now(UTC).hour + 12) % 24
    daily = {"enabled": True, "timezone": "UTC"}
    deployment.configure(
        route,
        schedulerRuntime={"mode": "internal"},
        delivery={"targets": {name: route | {"url": f"{route['url']}/{name}"} for name in names}},
        targets=[target(f"t{n}", names[n % ROUTES]) for n in range(SCHEDULES)],
        schedules=[
            daily | {"id": f"s{n}", "cron": f"{n % 60} {hour} * * *", "targetIds": [f"t{n}"]}
            for n in range(SCHEDULES)
        ],
    )
    deployment.start("up").stop()
    _, cores = watch(deployment, deployment.start("up"))
    print(f"  {cores:.2%} CPU, target under 2%: {met_or_missed(cores < 0.02)}")


def after_an_import(deployment, pixiv, route):
    print(f"After importing {ROWS:,} works")
    deployment.configure(route)
    old_database(deployment, OLD_TABLES, version_2)
    timed(deployment, "import-pixivflow")
    timed(deployment, "slots")  # which projects them
    run_one_slot(deployment, pixiv)
    up = deployment.start("up")
    # Until a service has read the whole log for gaps, it is not idle.
    wait_until(lambda: is_quiet(up.process.pid))
    mib, _ = watch(deployment, up)
    print(f"  {mib:.0f} MiB, target under 130: {met_or_missed(mib < 130)}")


def is_quiet(pid):
    before = cpu_seconds(pid)
    time.sleep(3)
    return cpu_seconds(pid) - before < 0.15


def measure(case):
    with sink() as receiver, deployed(with_servers=False) as (deployment, pixiv):
        case(deployment, pixiv, receiver.route())


if __name__ == "__main__":
    for each in (one_route, many_routes, after_an_import):
        measure(each)
