"""What a 100-page, 400 MB work costs the delivery service on each type of chat route. Linux only.

Four pages must be scaled: the largest and the dearest that each way of decoding takes. Growth is
the service's peak RSS less its idle RSS, plus the peak RSS of its largest child. The stall is the
slowest answer to a request for /health, of which one is sent every 5 ms, so it is an upper bound.
On a busy machine, read instead the most CPU time that the event loop took during one such request.

python -m benchmarks.chat_work
"""

import http.client
import multiprocessing
import os
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random

from PIL import Image

from benchmarks.rig import HOST, MIB, deployed, memory_mib, met_or_missed
from pixrelay.simulator.pictures import padded, picture
from tests.support.artwork import encoded
from tests.support.discord import Discord
from tests.support.telegram import PERSON_ID, Telegram

PAGES, WORK_BYTES = 100, 400_000_000
MOST_GROWTH_MB = 150
LONGEST_STALL_MS = 100
_OVER_BOTH_LIMITS = 11 * MIB
_EVERY_S = 0.005


def make_pages():
    def painted(mode, size, grain):
        small = (size[0] // grain, size[1] // grain)
        noise = Random(0).randbytes(small[0] * small[1] * len(mode))
        return Image.frombytes(mode, small, noise).resize(size, Image.Resampling.NEAREST)

    hard = [
        encoded(painted("RGBA", (12_000, 8000), 40)),
        encoded(painted("RGB", (12_000, 8000), 40), "JPEG"),
        encoded(painted("RGB", (4700, 3500), 2), "JPEG", quality=90),  # decoded at its full size
        encoded(painted("RGB", (3600, 2600), 2), "JPEG", progressive=True),
    ]
    hard = [padded(page, _OVER_BOTH_LIMITS, "hard") for page in hard]
    each = -(-(WORK_BYTES - sum(map(len, hard))) // (PAGES - len(hard)))
    return hard + [padded(picture("easy", (320, 240), "png"), each, "easy")] * (PAGES - len(hard))


def _loop_cpu_s(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9


def _watch(pid, port, stop, readings):
    connection = http.client.HTTPConnection(HOST, port)
    stall_s, busy_s, children = 0, 0, {}
    while not stop.wait(_EVERY_S):
        began, cpu_s = time.monotonic(), _loop_cpu_s(pid)
        connection.request("GET", "/health")
        connection.getresponse().read()
        stall_s = max(stall_s, time.monotonic() - began)
        busy_s = max(busy_s, _loop_cpu_s(pid) - cpu_s)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(OSError, TypeError):  # it has just ended
                if b"scaling" in Path(f"/proc/{child}/cmdline").read_bytes():
                    children[child] = memory_mib(child, "VmHWM")
    readings.put((stall_s, busy_s, list(children.values())))


@contextmanager
def watching(service):
    """Watch from another process, which the fakes in this one cannot hold up."""
    context, result = multiprocessing.get_context("spawn"), []
    stop, readings = context.Event(), context.Queue()
    watcher = context.Process(
        target=_watch, args=(service.process.pid, service.port, stop, readings), daemon=True
    )
    watcher.start()
    try:
        yield result
    finally:
        stop.set()
    result += readings.get(timeout=30)


def measure(route, pages, count_arrived):
    with deployed(with_servers=False) as (deployment, pixiv):
        pixiv.add_illust(pages=PAGES, page_bytes=pages)
        deployment.configure(route)
        _, service = deployment.start_all("scheduler", "delivery")
        idle = memory_mib(service.process.pid, "VmRSS")
        with watching(service) as readings:
            slot = deployment.trigger()
            deadline = time.monotonic() + 600
            while count_arrived() < PAGES and time.monotonic() < deadline:
                time.sleep(0.2)
        own = memory_mib(service.process.pid, "VmHWM") - idle
        outcome = deployment.outcome(slot)
    stall_s, busy_s, children = readings
    if outcome.status != "success" or count_arrived() != PAGES or not children:
        sys.exit(f"{count_arrived()} pages arrived, and {len(children)} were scaled: {outcome}")
    growth_mb, stall_ms = (own + max(children)) * MIB / 1e6, stall_s * 1000
    is_small, is_quick = growth_mb < MOST_GROWTH_MB, stall_ms < LONGEST_STALL_MS
    print(
        f"{route['type']}: idle {idle:.0f} MiB, {len(children)} pages scaled\n"
        f"  growth {growth_mb:.0f} MB (service {own:.0f} MiB, child {max(children):.0f} MiB), "
        f"target under {MOST_GROWTH_MB}: {met_or_missed(is_small)}\n"
        f"  longest stall {stall_ms:.0f} ms (most CPU in one: {busy_s * 1000:.0f} ms), "
        f"target under {LONGEST_STALL_MS}: {met_or_missed(is_quick)}"
    )
    return is_small


def main():
    pages = make_pages()
    print(f"{PAGES} pages, {sum(map(len, pages)) / 1e6:.0f} MB, {os.cpu_count()} cores")
    with Telegram() as telegram:
        # A person's chat has no limit for the minute, which would make this take five.
        route = telegram.route(chatId=str(PERSON_ID))
        results = [measure(route, pages, lambda: len(telegram.messages))]
    with Discord() as discord:
        posted = discord.messages
        results += [measure(discord.route(), pages, lambda: sum(len(it.files) for it in posted))]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
