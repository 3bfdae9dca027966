"""Start-up and trigger latency on a log of a million events, beside those on an empty one.

python -m benchmarks.long_log [EVENTS]

The servers are already running, the projection has caught up, and the long log has been sealed.
"""

import statistics
import sys
import time
from secrets import token_hex

import httpx

from benchmarks import trigger
from benchmarks.large_log import large_deployment, wait_for_first_seal
from benchmarks.rig import deployed, met_or_missed, sink

STARTS = 3


def measure(deployment, pixiv, receiver):
    names = trigger.configure(deployment, pixiv, receiver, prefix=f"s{token_hex(3)}-")
    deployment.cli("slots", "--limit", "1", timeout=3600).check_returncode()
    starts = []
    for number in range(STARTS):
        started = time.monotonic()
        up = deployment.start("up")
        starts.append(time.monotonic() - started)
        if number < STARTS - 1:
            up.stop()
    with httpx.Client(trust_env=False) as client:
        samples = [trigger.trigger_once(client, up, receiver, name) for name in names]
    up.stop()
    answers, first_bytes = zip(*samples[trigger.WARM_UP :], strict=True)
    return (
        statistics.median(starts) * 1000,
        statistics.median(answers),
        statistics.median(first_bytes),
    )


def main(events=1_000_000):
    with sink() as receiver:
        with deployed() as (deployment, pixiv):
            empty = measure(deployment, pixiv, receiver)
        with large_deployment(events) as deployment:
            wait_for_first_seal(deployment)
            long = measure(deployment, deployment.pixiv, receiver)
    for label, few, many in zip(
        ("start-up", "trigger's answer", "first byte"), empty, long, strict=True
    ):
        ratio = f"{many / few:5.1f}x: {met_or_missed(many <= 3 * few)}"
        print(f"{label:<18}{few:7.1f} ms empty {many:7.1f} ms long {ratio}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
