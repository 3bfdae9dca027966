"""Serves an ASGI app inside the service's own event loop."""

import asyncio
import errno
import resource
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn, cast

import structlog
import uvicorn
from litestar import Litestar
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from pixrelay_shared.background import cancel, repeat
from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

_MAX_CONNECTIONS = 256
_IDLE_S = 10.0
# A new connection has this long to send its request before a newer one may take its place.
_GRACE_S = 0.25
_WARN_AGAIN_S = 600
_SHUTDOWN_GRACE_S = 3


class ListenerLost(PixrelayError):
    """The listening socket will never accept again."""


def listen(host: str, port: int, *, setting: str) -> socket.socket:
    """Bind the port. Do this first, so that a busy port leaves nothing half started."""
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


class _Connection(H11Protocol):
    """Closes a connection that waits too long for its client.

    uvicorn times only the gap after a response, and any byte stops that timer. It does not
    document the attributes used here, so tests/shared/web/test_server.py guards them.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._unsent = 0
        self._start_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._start_waiting()
        super().on_response_complete()

    @property
    def is_idle(self) -> bool:
        """Tell whether it waits for the client, to send a whole request or to take an answer."""
        cycle = self.cycle
        return not cycle or cycle.response_complete or cycle.more_body or self.flow.write_paused

    def _start_waiting(self) -> None:
        self.waiting_since = time.monotonic()
        self._timer = self.loop.call_later(_IDLE_S, self._close_if_idle)

    def _close_if_idle(self) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        is_taking_an_answer = self._unsent not in (0, before)
        if self.is_idle and not is_taking_an_answer:
            self.transport.abort()
        else:
            self._start_waiting()


class _Server:
    """Accepts connections for uvicorn, up to a limit.

    uvicorn's own server accepts until the process has no descriptor left for its real work.
    """

    def __init__(self, app: Litestar, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_config=None, access_log=False, server_header=False
        )
        config.load()
        self._state = ServerState()
        self._new_connection = partial(_Connection, config, self._state, app_state={})
        self._connections = cast(set[_Connection], self._state.connections)
        self._listener = listener
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        is_unlimited = descriptors == resource.RLIM_INFINITY
        self._limit = _MAX_CONNECTIONS if is_unlimited else min(_MAX_CONNECTIONS, descriptors // 4)
        self._next_warning = 0.0

    async def serve(self) -> NoReturn:
        self._listener.setblocking(False)
        await repeat(self._accept, every=1, fatal=(ListenerLost,))

    async def _accept(self) -> float:
        loop = asyncio.get_running_loop()
        try:
            client, _ = await loop.sock_accept(self._listener)
        except ConnectionAbortedError:
            return 0
        except OSError as error:
            problem = f"cannot accept HTTP connections: {error.strerror}"
            if error.errno in (errno.EBADF, errno.EINVAL, errno.ENOTSOCK):
                raise ListenerLost(problem, remedy="Start pixrelay again.") from error
            remedy = "Check the limit on open files (`ulimit -n`). pixrelay keeps trying."
            raise PixrelayError(problem, remedy=remedy) from error
        # Without this a body waits 40 ms for the ack of its headers. asyncio would set it only
        # if the listener named its protocol. It fails on macOS once the client has gone.
        with suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while not self._make_room():  # noqa: ASYNC110 - connections also age into idleness
                await asyncio.sleep(_GRACE_S / 5)
            await loop.connect_accepted_socket(self._new_connection, client)
        except BaseException:
            client.close()
            raise
        return 0

    def _make_room(self) -> bool:
        """At the limit, close the connection idle longest. Return whether there is room."""
        if len(self._connections) < self._limit:
            return True
        now = time.monotonic()
        if now >= self._next_warning:
            self._next_warning = now + _WARN_AGAIN_S
            logger.warning(
                f"{self._limit} HTTP connections are open, so idle ones make way for new ones",
                remedy="Find the client that holds them, or let fewer hosts reach the port.",
            )
        idle = (each for each in self._connections if each.is_idle)
        oldest = min(idle, key=lambda each: each.waiting_since, default=None)
        if oldest is None or now - oldest.waiting_since < _GRACE_S:
            return False
        oldest.transport.abort()
        return True

    async def shut_down(self) -> None:
        """Give the requests under way a moment to finish, then close every connection."""
        self._listener.close()
        for connection in list(self._connections):
            connection.shutdown()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=_SHUTDOWN_GRACE_S)
        await cancel(*self._state.tasks)
        for connection in list(self._connections):
            connection.transport.abort()


@asynccontextmanager
async def serving(app: Litestar, listener: socket.socket) -> AsyncIterator[asyncio.Task[NoReturn]]:
    """Serve during the block, and yield the server's task for the caller to watch."""
    server = _Server(app, listener)
    task = asyncio.create_task(server.serve(), name="the HTTP server")
    try:
        yield task
    finally:
        await cancel(task)
        await server.shut_down()
