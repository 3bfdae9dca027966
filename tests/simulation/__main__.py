import sys

import structlog

from pixrelay_shared.timeline import describe
from tests.simulation.scenario import simulate

structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
run = simulate(int(sys.argv[1]))
lines = [
    (r.time, r.seq, f"{r.name:<22} {r.correlation_id} {describe(r.event)}") for r in run.records
]
lines += [(time, seq + 0.5, f"! {fault}") for time, seq, fault in run.faults]
for time, _, text in sorted(lines, key=lambda line: line[1]):
    print(f"{time:%H:%M:%S.%f}"[:-3], text)
print(*run.violations or ["The promise held."], sep="\n")
sys.exit(bool(run.violations))
