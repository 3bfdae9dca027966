"""What the benchmarks share: a deployment on embedded servers, a sink, and readings of /proc."""

import asyncio
import json
import os
import re
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.peers import HOST, child
from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.eventlog.clock import SystemClock
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.files import JetStreamFiles
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.support.deployment import Deployment
from tests.support.telepost import free_port

_ACCEPTED = b'{"ok":true,"data":{"status":"pending_review","review_id":1,"delivered":true}}'


@contextmanager
def deployed(*, with_servers=True):
    with (
        TemporaryDirectory() as directory,
        PixivSimulator() as pixiv,
        Deployment(directory, pixiv) as deployment,
    ):
        try:
            if with_servers:
                with open_servers(deployment.data_dir, {}):
                    yield deployment, pixiv
            else:
                yield deployment, pixiv
        finally:
            for service in deployment.services:
                service.kill()
            deployment.services.clear()  # or their output would be printed


@asynccontextmanager
async def log_and_files(nats_url):
    async with connect(nats_url) as client:
        js = client.jetstream()
        yield (
            await JetStreamLog.open(js, "pixrelay", SystemClock()),
            await JetStreamFiles.open(js, "pixrelay"),
        )


async def _swallow(port, ready):
    """Keeps, for each POST, its path and the times of its first and last byte."""
    posts = []

    async def serve(reader, writer):
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                began, (method, path) = time.monotonic(), head.split()[:2]
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                left = int(length[1]) if length else 0
                while left > 0:
                    left -= len(await reader.readexactly(min(left, 2**20)))
                reply = _ACCEPTED
                if method == b"POST":
                    posts.append((path.decode(), began, time.monotonic()))
                elif path == b"/posts":
                    reply, posts[:] = json.dumps(posts).encode(), []
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(serve, HOST, port, limit=2**22)
    ready()
    await server.serve_forever()


class Sink:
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

    def take(self, path, number, *, every=0.05, timeout=600):
        """Waits for that many POSTs to the path. Returns their (first byte, last byte) times."""
        found, deadline = [], time.monotonic() + timeout
        while len(found) < number:
            assert time.monotonic() < deadline, f"{len(found)} of {number} came"
            time.sleep(every)
            posts = self._client.get(f"{self.url}/posts").json()
            found += [(first, last) for to, first, last in posts if to == path]
        return found


@contextmanager
def sink():
    port = free_port()
    with child(_swallow, port):
        yield Sink(f"http://{HOST}:{port}")


def megabytes(pid, field, file="status"):
    return (
        int(re.search(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1])
        / 1024
    )


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def verdict(is_met):
    return "met" if is_met else "MISSED"
