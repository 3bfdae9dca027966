"""What the benchmarks share: a deployment on embedded servers, a sink, and readings of /proc."""

import asyncio
import json
import multiprocessing
import os
import re
import time
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.deployment import Deployment
from tests.support.ports import free_port

HOST = "127.0.0.1"
MIB = 2**20
_ACCEPTED = b'{"ok":true,"data":{"status":"pending_review","review_id":1,"delivered":true}}'


@contextmanager
def deployed(*, with_servers=True):
    with (
        TemporaryDirectory() as directory,
        PixivSimulator() as pixiv,
        Deployment(directory, pixiv) as deployment,
    ):
        try:
            with open_servers(deployment.data_dir, {}) if with_servers else nullcontext():
                yield deployment, pixiv
        finally:
            for service in deployment.services:
                service.kill()
            deployment.services.clear()  # or their output would be printed


@asynccontextmanager
async def log_and_files(nats_url):
    async with connect(nats_url) as client:
        yield (
            await JetStreamLog.open(client, "pixrelay", SystemClock()),
            await JetStreamFiles.open(client, "pixrelay"),
        )


def _run_child(target, argument, ready):
    asyncio.run(target(argument, ready.set))


@contextmanager
def child(target, argument):
    """Run `target(argument, ready)` in a new process, and enter once it has called `ready`."""
    context = multiprocessing.get_context("spawn")
    ready = context.Event()
    process = context.Process(target=_run_child, args=(target, argument, ready))
    process.start()
    try:
        if not ready.wait(60):
            raise RuntimeError(f"{target} did not start")
        yield
    finally:
        process.kill()
        process.join()


class Post(NamedTuple):
    """A POST that the sink received. The times are from `time.monotonic`."""

    path: str
    first_byte: float
    last_byte: float
    size: int
    stamp: object
    """The "stamp" in the JSON of a POST to /stamped."""


async def _serve_sink(port, ready):
    """Accept every request as TelePost would. `GET /posts` hands over the POSTs so far."""
    posts = []

    async def serve(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                began, (method, path) = time.monotonic(), head.split()[:2]
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                size = int(length[1]) if length else 0
                for start in range(0, size, MIB):
                    chunk = await reader.readexactly(min(size - start, MIB))
                reply = _ACCEPTED
                if method == b"POST":
                    stamp = json.loads(chunk)["stamp"] if path == b"/stamped" else None
                    posts.append(Post(path.decode(), began, time.monotonic(), size, stamp))
                elif path == b"/posts":
                    reply, posts[:] = json.dumps(posts).encode(), []
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(serve, HOST, port, limit=4 * MIB, backlog=1024)
    ready()
    await server.serve_forever()


class Sink:
    """A receiver in its own process, which times each POST and keeps no body."""

    def __init__(self, url):
        self.url = url
        self._client = httpx.Client(trust_env=False)

    def route(self):
        return {
            "type": "httpMultipart",
            "url": f"{self.url}/works",
            "scheduleOutcomeUrl": f"{self.url}/outcomes",
            "fields": {"tags": "{{workTags}}", "title": "{{title}}"},
        }

    def posts(self):
        """Return the POSTs that have come since the last call."""
        return [Post(*each) for each in self._client.get(f"{self.url}/posts").json()]

    def take(self, path, number, *, every=0.05, timeout=600):
        """Wait for that many POSTs to the path, and return them. Others are dropped."""
        found, deadline = [], time.monotonic() + timeout
        while len(found) < number:
            assert time.monotonic() < deadline, f"{len(found)} of {number} came"
            time.sleep(every)
            found += [post for post in self.posts() if post.path == path]
        return found


@contextmanager
def sink():
    port = free_port()
    with child(_serve_sink, port):
        yield Sink(f"http://{HOST}:{port}")


def memory_mib(pid, field, file="status"):
    """Read one of a process's memory figures, which Linux gives in units of 1,024 bytes."""
    text = Path(f"/proc/{pid}/{file}").read_text()
    return int(re.search(rf"^{field}:\s*(\d+)", text, re.M)[1]) / 1024


def wait_for_peak_mib(process):
    """Wait for the process to end, and return its peak RSS.

    `ru_maxrss` would not do: it starts from the size of the parent, which is this benchmark.
    """
    peak = 0
    while process.poll() is None:
        with suppress(OSError, TypeError):  # it has just ended
            peak = memory_mib(process.pid, "VmHWM")
        time.sleep(0.05)
    return peak


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def met_or_missed(is_met):
    return "met" if is_met else "MISSED"
