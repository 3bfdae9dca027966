"""How much each service grows while a 100-page, 400 MB work passes through. Linux only.

python -m benchmarks.large_work
"""

import os
import sys
import time

from benchmarks.rig import deployed, memory_mib, sink

PAGES, PAGE_BYTES = 100, 4_000_000
MOST_GROWTH_MIB = 57
SERVICES = ("scheduler", "delivery")


def main():
    with sink() as receiver, deployed(with_servers=False) as (deployment, pixiv):
        pixiv.add_illust(pages=PAGES, page_bytes=PAGE_BYTES)
        deployment.configure(receiver.route())
        pids = [service.process.pid for service in deployment.start_all(*SERVICES)]
        idle = [memory_mib(pid, "VmRSS") for pid in pids]
        began = time.monotonic()
        outcome = deployment.outcome(deployment.trigger())
        seconds = time.monotonic() - began
        growth = [memory_mib(pid, "VmHWM") - low for pid, low in zip(pids, idle, strict=True)]
        received = sum(post.size for post in receiver.posts() if post.path == "/works")
    if outcome.status != "success" or received < PAGES * PAGE_BYTES:
        sys.exit(f"only {received} bytes arrived: {outcome}")
    print(f"{PAGES} pages, {received / 1e6:.0f} MB in {seconds:.1f} s, {os.cpu_count()} cores")
    for name, low, grown in zip(SERVICES, idle, growth, strict=True):
        print(f"{name:<10} idle {low:5.1f} MiB   peak growth {grown:5.1f} MiB")
    return int(max(growth) >= MOST_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
