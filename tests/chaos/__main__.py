import argparse
import secrets
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import structlog

from tests.chaos.run import run

parser = argparse.ArgumentParser(
    "python -m tests.chaos", description="See docs/internals/faults.md."
)
parser.add_argument("--slots", type=int, help="default: 200, or 80 on a cluster")
parser.add_argument("--faults", type=int, help="default: 100, or 4 on a cluster")
parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
parser.add_argument(
    "--cluster", action="store_true", help="kill and isolate the leader of three NATS servers"
)
args = parser.parse_args()
slots, faults = (80, 4) if args.cluster else (200, 100)
slots = slots if args.slots is None else args.slots
faults = faults if args.faults is None else args.faults
if slots < 1 or faults < 0:
    parser.error("give at least 1 slot and at least 0 faults")

structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
directory = Path(tempfile.mkdtemp(prefix="pixrelay-chaos-"))
print(f"Seed {args.seed}: {slots} slots and {faults} faults, in {directory}", flush=True)
report = run(directory, seed=args.seed, slots=slots, faults=faults, cluster=args.cluster)
print(report)
if report.violations:
    sys.exit(f"The logs and the data are kept in {directory}")
shutil.rmtree(directory)
