"""How fast the projection is rebuilt and verified, and in how much memory.

python -m benchmarks.rebuild [EVENTS]
"""

import sys
import time

import psycopg

from benchmarks.large_log import large_deployment
from benchmarks.rig import wait_for_peak_mib


def timed(deployment, events, label, *arguments):
    started = time.monotonic()
    command = deployment.spawn(*arguments)
    peak = wait_for_peak_mib(command.process)
    seconds = time.monotonic() - started
    assert command.process.returncode == 0, command.output
    rate = events / seconds
    print(f"{label:<36} {seconds:6.1f} s {rate:8,.0f} events/s {peak:5.0f} MiB peak RSS")


def main(events=1_000_000):
    with large_deployment(events) as deployment:
        with psycopg.connect(deployment.database_url) as connection:
            connection.execute("DROP SCHEMA IF EXISTS pixrelay CASCADE")
        timed(deployment, events, "rebuild into an empty database", "replay", "--rebuild")
        timed(deployment, events, "rebuild over a full projection", "replay", "--rebuild")
        timed(deployment, events, "verify", "replay", "--verify")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
