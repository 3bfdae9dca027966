"""`pixrelay up` with its embedded servers: the second start, then memory and CPU over a minute."""

import time
from pathlib import Path

from benchmarks.rig import cpu_seconds, deployed, memory_mib, met_or_missed, sink

SETTLE_S, WATCH_S = 10, 60


def process_tree(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in process_tree(int(child)))]


def main():
    with sink() as receiver, deployed(with_servers=False) as (deployment, pixiv):
        pixiv.add_illust()
        deployment.configure(receiver.route())
        first = deployment.start("up")
        deployment.outcome(deployment.trigger())
        first.stop()

        started = time.monotonic()
        up = deployment.start("up")
        ready = time.monotonic() - started
        time.sleep(SETTLE_S)
        parts = {"pixrelay": [up.process.pid]}
        parts |= {name: process_tree(deployment.server_pid(name)) for name in ("nats", "postgres")}
        before = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
        time.sleep(WATCH_S)
        cpu = {
            name: (sum(map(cpu_seconds, pids)) - before[name]) / WATCH_S
            for name, pids in parts.items()
        }
        pss = {
            name: sum(memory_mib(pid, "Pss", "smaps_rollup") for pid in pids)
            for name, pids in parts.items()
        }
    for name in parts:
        print(f"{name:<10}{pss[name]:5.0f} MiB PSS {cpu[name]:7.2%} of a core")
    print(f"{sum(pss.values()):.0f} MiB: {met_or_missed(sum(pss.values()) < 200)}")
    print(f"{sum(cpu.values()):.2%} CPU: {met_or_missed(sum(cpu.values()) < 0.01)}")
    print(f"ready in {ready:.1f} s: {met_or_missed(ready <= 3)}")


if __name__ == "__main__":
    main()
