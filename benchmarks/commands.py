"""How long short commands take from start to exit, beside a running `pixrelay up`."""

import subprocess
import sys
import time
from functools import partial
from statistics import median

from benchmarks.rig import deployed, met_or_missed, sink
from tests.support.deployment import schedule

RUNS, SLOTS = 11, 10
TARGETS_S = {"--help": 0.3, "slots": 0.7, "works": 0.7, "deliveries": 0.7, "schedules": 0.7}


def seconds(run):
    started = time.monotonic()
    run(check=True)
    return time.monotonic() - started


def main():
    with sink() as receiver, deployed() as (deployment, pixiv):
        ids = [f"s{n}" for n in range(SLOTS)]
        deployment.configure(receiver.route(), schedules=[schedule(id) for id in ids])
        deployment.start("up")
        for id in ids:
            pixiv.add_illust()
            deployment.outcome(deployment.trigger(id))
        runs = {name: partial(deployment.cli, name) for name in TARGETS_S}
        runs["bare Python"] = partial(subprocess.run, [sys.executable, "-c", ""])
        rounds = [{name: seconds(run) for name, run in runs.items()} for _ in range(RUNS)]
    for name in runs:
        taken, most = [each[name] for each in rounds], TARGETS_S.get(name)
        verdict = f", target under {most}: {met_or_missed(median(taken) < most)}" if most else ""
        print(f"{name:<12} {median(taken):.2f} s ({min(taken):.2f} to {max(taken):.2f}){verdict}")


if __name__ == "__main__":
    main()
