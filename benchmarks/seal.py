"""How fast a backup is checked against a seal, and in how much memory.

python -m benchmarks.seal [EVENTS]

The backups are written directly, since appending a million events takes minutes. The time is
that of the whole command, with its start. A tenth of the events shows whether memory is constant.
"""

import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.large_log import many_events
from benchmarks.rig import MIB, met_or_missed, wait_for_peak_mib
from pixrelay_scheduler.admin.audit.chain import Chain
from pixrelay_scheduler.admin.backup.format import VERSION, Manifest, to_line
from pixrelay_scheduler.admin.backup.writing import writing_backup

TARGET_PER_SECOND = 50_000
MOST_GROWTH_MIB = 5


def write(path, events):
    """Write a backup, and return its seal and the size of its events."""
    chain, size, records = Chain(), 0, many_events(events)
    with writing_backup(path) as writer:
        while batch := list(islice(records, 1000)):
            writer.add_lines(b"".join(map(to_line, batch)))
            for record in batch:
                chain.add(record.subject, record.raw)
                size += len(record.raw)
        contents = {"events": events, "files": [], "handled": [], "has_checksums": True}
        writer.add_manifest(Manifest(version=VERSION, created_at=datetime.now(UTC), **contents))
    return chain.seal, size


def measure(events):
    with TemporaryDirectory() as directory:
        seal, size = write(Path(directory, "backup.zip"), events)
        command = [sys.executable, "-m", "pixrelay", "audit", "verify", "backup.zip"]
        started = time.monotonic()
        process = subprocess.Popen(
            [*command, "--seal", str(seal)], cwd=directory, stdout=subprocess.DEVNULL
        )
        peak = wait_for_peak_mib(process)
        seconds = time.monotonic() - started
    assert process.returncode == 0
    rate = events / seconds
    print(
        f"{events:>9,} events {size / MIB:6,.0f} MiB {seconds:6.1f} s {rate:8,.0f} events/s "
        f"{peak:5.0f} MiB peak RSS"
    )
    return rate, peak


def main(events=1_000_000):
    _, least = measure(events // 10)
    rate, peak = measure(events)
    print(f"{TARGET_PER_SECOND:,} events/s: {met_or_missed(rate >= TARGET_PER_SECOND)}")
    print(f"constant memory: {met_or_missed(peak - least < MOST_GROWTH_MIB)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
