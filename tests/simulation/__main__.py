import argparse
import sys

from pixrelay_shared.events.descriptions import describe
from tests.simulation.scenario import simulate
from tests.simulation.soak import quieten, soak


def show(seed):
    quieten()
    run = simulate(seed)
    lines = [
        (r.time, r.seq, f"{r.name:<22} {r.correlation_id} {describe(r.event)}") for r in run.records
    ]
    lines += [(time, seq + 0.5, f"! {fault}") for time, seq, fault in run.faults]
    for time, _, text in sorted(lines, key=lambda line: line[1]):
        print(f"{time:%H:%M:%S.%f}"[:-3], text)
    return "\n".join(run.violations)


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation")
    parser.add_argument("first", type=int, help="alone, print this seed's faults and events")
    parser.add_argument("last", type=int, nargs="?", help="judge the seeds up to this one")
    args = parser.parse_args()
    if args.last is None:
        problem = show(args.first)
    elif args.last < args.first:
        parser.error("the last seed is lower than the first")
    else:
        failed = " ".join(map(str, soak(range(args.first, args.last + 1))))
        problem = failed and f"These seeds fail: {failed}\nGive one alone to see its run."
    print(problem or "The promise held.")
    sys.exit(bool(problem))


if __name__ == "__main__":
    main()
