"""How much each service grows while a 100-page, 400 MB work passes through. Linux only.

python -m benchmarks.large_work
"""

import io
import json
import os
import re
import sys
import threading
import time
from contextlib import contextmanager, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from pixrelay.simulator import PixivSimulator
from tests.support.deployment import Deployment

PAGES, PAGE_BYTES = 100, 4_000_000
MOST_GROWTH_MB = 60
SERVICES = ("scheduler", "delivery")


class Sink(BaseHTTPRequestHandler):
    """Counts a submission's bytes, keeps none, and answers as TelePost does."""

    def do_POST(self):
        left = int(self.headers["Content-Length"])
        while left and (chunk := self.rfile.read(min(left, 2**20))):
            left -= len(chunk)
            self.server.received += len(chunk)
        data = {"status": "pending_review", "review_id": 1, "business_status": "accepted"}
        body = json.dumps({"ok": True, "data": data}).encode()
        self.send_response(201)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_sink():
    with ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        server.received = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def memory_mb(service, field):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


def measure(directory, pixiv, sink):
    """Each service's idle and peak RSS, and the seconds that the slot took."""
    pixiv.add_illust(pages=PAGES, page_bytes=PAGE_BYTES)
    url = f"http://127.0.0.1:{sink.server_port}/api/v1/submissions"
    with Deployment(directory, pixiv) as deployment:
        deployment.configure({"type": "httpMultipart", "url": url, "fields": {"tags": "Pixiv"}})
        services = deployment.start_all(*SERVICES)
        idle = [memory_mb(service, "VmRSS") for service in services]
        began = time.monotonic()
        outcome = deployment.outcome(deployment.trigger())
        seconds = time.monotonic() - began
        peak = [memory_mb(service, "VmHWM") for service in services]
    if outcome.status != "success" or sink.received < PAGES * PAGE_BYTES:
        sys.exit(f"only {sink.received} bytes arrived: {outcome}")
    return idle, peak, seconds


def main():
    with (
        TemporaryDirectory() as directory,
        PixivSimulator() as pixiv,
        running_sink() as sink,
        redirect_stdout(io.StringIO()),  # the services' logs
    ):
        idle, peak, seconds = measure(directory, pixiv, sink)
    print(f"{PAGES} pages, {sink.received / 1e6:.0f} MB in {seconds:.1f} s, {os.cpu_count()} cores")
    growth = [high - low for low, high in zip(idle, peak, strict=True)]
    for name, low, grown in zip(SERVICES, idle, growth, strict=True):
        print(f"{name:<10} idle {low:5.1f} MB   peak growth {grown:5.1f} MB")
    return int(max(growth) >= MOST_GROWTH_MB)


if __name__ == "__main__":
    sys.exit(main())
