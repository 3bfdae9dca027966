"""Gives httpx its connections straight from asyncio.

httpx otherwise goes through anyio, whose cancel scopes and socket look-ups take a fifth of the
CPU time of a small request.
"""

import asyncio
import select
import socket
import ssl
from collections import deque
from collections.abc import Iterable
from typing import Any, Self, cast

import httpcore
import httpx

_NEXT_ADDRESS_S = 0.25  # after which a host's next address is tried as well (RFC 8305)
_TLS_RECORD_BYTES = 2**14
_NO_HANDSHAKE = "the connection closed during the TLS handshake"


class BackendTransport(httpx.AsyncHTTPTransport):
    """httpx's own transport, with every connection made by `backend`."""

    def __init__(self, backend: httpcore.AsyncNetworkBackend, tls: ssl.SSLContext) -> None:
        super().__init__(verify=tls)
        # httpx has no public way to choose how it connects. If this private attribute stops
        # working, tests/scheduler/pixiv/test_proxy.py fails.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls, max_connections=100, keepalive_expiry=5, network_backend=backend
        )


class AsyncioBackend(httpcore.AsyncNetworkBackend):
    """Opens TCP connections."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            async with asyncio.timeout(timeout):
                _, stream = await asyncio.get_running_loop().create_connection(
                    _Stream, host, port, happy_eyeballs_delay=_NEXT_ADDRESS_S
                )
        except TimeoutError:
            raise httpcore.ConnectTimeout from None
        except socket.gaierror as error:
            raise httpcore.ConnectError(str(error)) from error
        except (OSError, UnicodeError) as error:  # asyncio's words would list every address
            raise httpcore.ConnectError("All connection attempts failed") from error
        return stream


class _Stream(asyncio.Protocol, httpcore.AsyncNetworkStream):
    """One connection, which reads at most two pieces ahead of its caller.

    A write returns once the kernel has its bytes. A sender looks at its delivery before the last
    chunk, and what the process still held then could leave much later, after a freeze.
    """

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._pieces: deque[bytes] = deque()
        self._has_ended = self._is_secured = False
        self._error: Exception | None = None
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(high=0)

    def data_received(self, data: bytes) -> None:
        self._pieces.append(data)
        self._readable.set()
        if len(self._pieces) > 1:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._has_ended, self._error = True, exc
        self._readable.set()
        self._writable.set()

    def eof_received(self) -> None:
        # asyncio would close only once the peer had taken all that is written, maybe never.
        self._transport.abort()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:  # noqa: ASYNC109
        if not (self._pieces or self._has_ended):
            self._readable.clear()
            self._transport.resume_reading()
            await _wait(self._readable, timeout, httpcore.ReadTimeout)
        if self._pieces:  # even after an error, since a refusal may come before the body has left
            piece = self._pieces.popleft()
            if len(piece) > max_bytes:
                self._pieces.appendleft(piece[max_bytes:])
            return piece[:max_bytes]
        if self._error:
            raise httpcore.ReadError(str(self._error)) from self._error
        return b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:  # noqa: ASYNC109
        whole = memoryview(buffer)
        # asyncio's TLS waits only for the write before, so the last byte is a write of its own.
        is_split = self._is_secured and len(whole) > _TLS_RECORD_BYTES
        for part in (whole[:-1], whole[-1:]) if is_split else (whole,):
            if self._has_ended or self._transport.is_closing():
                raise httpcore.WriteError("the connection is closed") from self._error
            self._transport.write(part)
            if not self._writable.is_set():
                await _wait(self._writable, timeout, httpcore.WriteTimeout)

    async def aclose(self) -> None:
        # What is still buffered belongs to a request that was given up, and must not arrive.
        if not self._has_ended:
            self._transport.abort()
            await asyncio.sleep(0)  # asyncio closes the socket in its next turn

    async def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,  # noqa: ASYNC109
    ) -> Self:
        if self._transport.is_closing():  # asyncio would wait for an answer all the same
            raise httpcore.ConnectError(_NO_HANDSHAKE)
        try:
            async with asyncio.timeout(timeout):
                secured = await asyncio.get_running_loop().start_tls(
                    self._transport, self, ssl_context, server_hostname=server_hostname
                )
        except TimeoutError:
            raise httpcore.ConnectTimeout from None
        except OSError as error:
            raise httpcore.ConnectError(str(error) or _NO_HANDSHAKE) from error
        if secured is None:
            raise httpcore.ConnectError(_NO_HANDSHAKE)
        secured.set_write_buffer_limits(high=1)  # at 0, it would pause with nothing to send
        self._transport, self._is_secured = secured, True
        return self

    def get_extra_info(self, info: str) -> Any:
        """Tell httpcore whether the peer has given an idle connection up. It needs nothing else."""
        if info != "is_readable":
            return None
        if self._pieces or self._has_ended or self._transport.is_closing():
            return True
        poll = select.poll()  # the event loop may not have looked since
        poll.register(self._transport.get_extra_info("socket"), select.POLLIN)
        return bool(poll.poll(0))


async def _wait(event: asyncio.Event, seconds: float | None, late: type[Exception]) -> None:
    try:
        async with asyncio.timeout(seconds):
            await event.wait()
    except TimeoutError:
        raise late from None
