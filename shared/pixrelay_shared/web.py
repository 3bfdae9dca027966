"""Serves an ASGI app inside the service's own event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version

import uvicorn
from litestar import Litestar

from pixrelay_shared.background import cancel
from pixrelay_shared.errors import PixrelayError

VERSION = version("pixrelay")


def listen(host: str, port: int, *, setting: str) -> socket.socket:
    """Bind before anything else starts, so that a busy port leaves nothing half done."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PixrelayError(
                f"port {port} is already in use",
                remedy=f"Stop the program that listens there, or set another port in {setting}.",
            ) from error
        raise PixrelayError(
            f"cannot listen on {host}:{port}: {error.strerror}",
            remedy=f"Name an address of this machine, and a port that you may use, in {setting}.",
        ) from error


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the process has its own handlers

    async def main_loop(self) -> None:
        # uvicorn's own loop wakes ten times a second, which is most of an idle service's CPU.
        await asyncio.Event().wait()


@asynccontextmanager
async def serving(app: Litestar, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        await cancel(task)
        if server.started:
            await server.shutdown([listener])
