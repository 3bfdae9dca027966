"""Judges many seeds on all cores."""

import multiprocessing
from collections import Counter

import structlog

from tests.simulation.scenario import simulate

_REPORT_EVERY = 1000


def quieten():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))


def judge(seed):
    """Return the seed, its totals and its violations. A crash is one, and ends no other seed."""
    try:
        run = simulate(seed)
    except Exception as error:
        return seed, Counter(seeds=1), [f"crashed: {error!r}"]
    totals = Counter(seeds=1, events=len(run.records), faults=len(run.faults))
    totals.update({"reviews": run.reviews, "messages": run.posts, "admitted doubles": run.admitted})
    return seed, totals, run.violations


def soak(seeds):
    """Print each violation as it is found, and the totals so far. Return the seeds that fail."""
    totals, failed = Counter(), []
    with multiprocessing.Pool(initializer=quieten) as pool:
        for seed, own, violations in pool.imap(judge, seeds, chunksize=5):
            totals.update(own)
            failed += [seed] if violations else []
            for each in violations:
                print(f"seed {seed}: {each}", flush=True)
            if totals["seeds"] % _REPORT_EVERY == 0 or seed == seeds[-1]:
                print(", ".join(f"{n:,} {name}" for name, n in totals.items()), flush=True)
    return failed
