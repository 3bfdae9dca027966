import sys
from collections import Counter

import structlog

from pixrelay_shared.events.descriptions import describe
from tests.simulation.scenario import simulate


def show(seed):
    run = simulate(seed)
    lines = [
        (r.time, r.seq, f"{r.name:<22} {r.correlation_id} {describe(r.event)}") for r in run.records
    ]
    lines += [(time, seq + 0.5, f"! {fault}") for time, seq, fault in run.faults]
    for time, _, text in sorted(lines, key=lambda line: line[1]):
        print(f"{time:%H:%M:%S.%f}"[:-3], text)
    return run.violations


def sweep(first, last):
    totals, violations = Counter(), []
    for seed in range(first, last + 1):
        run = simulate(seed)
        totals.update(events=len(run.records), faults=len(run.faults), reviews=run.reviews)
        totals.update(messages=run.posts)
        violations += [f"seed {seed}: {each}" for each in run.violations]
    print(", ".join(f"{count:,} {name}" for name, count in totals.items()))
    return violations


structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
seeds = list(map(int, sys.argv[1:]))
violations = show(*seeds) if len(seeds) == 1 else sweep(*seeds)
print(*violations or ["The promise held."], sep="\n")
sys.exit(bool(violations))
