"""100 and then 1,000 schedules that all fire in the same second, each with a work of its own.

The time runs from the fire to the last outcome at the receiver. Growth is the peak RSS of
`pixrelay up` over its RSS once ready.
"""

import time
from datetime import UTC, datetime, timedelta

from benchmarks.rig import deployed, memory_mib, met_or_missed, sink
from tests.support.deployment import target

LEAST_RATE = 2 * 1000 / 85  # slots a second, on two cores


def measure(number):
    with sink() as receiver, deployed() as (deployment, pixiv):
        works = [pixiv.add_illust() for _ in range(number)]
        fire = (datetime.now(UTC) + timedelta(seconds=8 + number / 100)).replace(microsecond=0)
        cron = f"{fire.second} {fire.minute} {fire.hour} * * *"
        deployment.configure(
            receiver.route(),
            schedulerRuntime={"mode": "internal"},
            schedules=[
                {"id": f"s{w.id}", "enabled": True, "cron": cron, "targetIds": [f"t{w.id}"]}
                for w in works
            ],
            targets=[target(f"t{work.id}", illustId=work.id) for work in works],
        )
        pid = deployment.start("up").process.pid
        idle, lead = memory_mib(pid, "VmRSS"), (fire - datetime.now(UTC)).total_seconds()
        assert lead > 0, "the service was not ready before the fire"
        fired = time.monotonic() + lead
        ended = max(post.last_byte for post in receiver.take("/outcomes", number, every=0.5))
        growth = memory_mib(pid, "VmHWM") - idle
        succeeded = len(deployment.json("slots", "--status", "success", "--limit", "0"))
    print(f"{succeeded} of {number} succeeded in {ended - fired:.1f} s, growing {growth:.0f} MiB")
    return succeeded == number, ended - fired, growth


def main():
    (few_succeeded, few, _), (many_succeeded, many, growth) = measure(100), measure(1000)
    rate = 1000 / many
    print(f"all succeeded: {met_or_missed(few_succeeded and many_succeeded)}")
    print(f"{many / few:.1f}x the time of 100: {met_or_missed(many <= 10.5 * few)}")
    print(f"{rate:.1f} slots a second, of {LEAST_RATE:.1f}: {met_or_missed(rate >= LEAST_RATE)}")
    print(f"growth under 50 MiB: {met_or_missed(growth < 50)}")


if __name__ == "__main__":
    main()
