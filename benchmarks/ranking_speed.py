"""What the ranking model alone costs after 60,000 verdicts. `learnt_slot` measures a whole slot."""

import time
import timeit
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryFile

from msgspec import json

from benchmarks.rig import MIB, memory_mib, met_or_missed
from pixrelay_scheduler.selection.taste import Taste, Verdict
from tests.support.channels import START, Supply, Team

VERDICTS, CANDIDATES, TARGETS, PER_DAY = 60_000, 250, 5, 100


def verdicts(supply, team):
    dice = Random(0)
    for number in range(VERDICTS):
        work, quality = supply.work()
        yield Verdict(
            work=work,
            outcome="published" if team.publishes(work, quality, dice) else "rejected",
            target_id=f"art{number % TARGETS}",
            route="bot",
            at=START - timedelta(days=(VERDICTS - number) / PER_DAY),
        )


def fold(lines):
    """Fold from a file, so that all that the process grows by is the model's."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    taste, before, began = Taste(), memory_mib("self", "VmRSS"), time.process_time()
    for line in lines:
        taste.learn(json.decode(line, type=Verdict))
    took, grown = time.process_time() - began, (memory_mib("self", "VmHWM") - before) * MIB / 1e6
    print(f"folding {VERDICTS:,} verdicts: {took:.1f} s of CPU, and {taste.weights:,} weights")
    print(f"peak RSS grew by {grown:.1f} MB (under 20: {met_or_missed(grown < 20)})")
    return taste


def main():
    # Both live to the end, or the model would reuse their memory and seem smaller.
    supply, team = Supply(0, artists=15_000, tags=50_000), Team(0)
    with TemporaryFile() as file:
        file.writelines(json.encode(each) + b"\n" for each in verdicts(supply, team))
        file.seek(0)
        taste = fold(file)
    works = [supply.work()[0] for _ in range(CANDIDATES)]
    rank = partial(taste.rank, works, target_id="art0", routes=["bot"], now=START)
    took = 1000 * median(timeit.repeat(rank, timer=time.process_time, repeat=50, number=1))
    print(f"ranking {CANDIDATES}: {took:.1f} ms of CPU (under 20: {met_or_missed(took < 20)})")


if __name__ == "__main__":
    main()
