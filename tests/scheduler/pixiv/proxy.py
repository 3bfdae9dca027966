"""A proxy that speaks HTTP, SOCKS4 and SOCKS5, and forwards to one loopback port only."""

import asyncio
import base64
import re
import socket
from contextlib import closing, suppress


class LoopbackProxy:
    def __init__(self, upstream_port, *, refuse=False):
        self.asked_for = []  # (host, credentials) of each connection
        self._upstream_port = upstream_port
        self._refuse = refuse
        self._tasks = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _serve(self, reader, writer):
        self._tasks.append(asyncio.current_task())
        with suppress(asyncio.CancelledError, ConnectionError), closing(writer):
            first = await reader.readexactly(1)
            if self._refuse:
                await reader.read(4096)
                writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
                return
            greet = {b"\x04": self._socks4, b"\x05": self._socks5}.get(first, self._http)
            unsent = await greet(first, reader, writer)
            back, forth = await asyncio.open_connection("127.0.0.1", self._upstream_port)
            with closing(forth):
                forth.write(unsent)
                await asyncio.gather(_pipe(reader, forth), _pipe(back, writer))

    async def _http(self, first, reader, writer):
        head = first + await reader.readuntil(b"\r\n\r\n")
        login = re.search(rb"Proxy-Authorization: Basic (\S+)", head)
        host = re.match(rb"\w+ http://([^:/]+)", head)[1]
        self.asked_for.append((host.decode(), login and base64.b64decode(login[1]).decode()))
        return head

    async def _socks4(self, first, reader, writer):
        host = socket.inet_ntoa((await reader.readexactly(7))[3:])
        user = (await reader.readuntil(b"\0"))[:-1].decode()
        if host.startswith("0.0.0."):
            host = (await reader.readuntil(b"\0"))[:-1].decode()
        self.asked_for.append((host, user))
        writer.write(b"\x00\x5a" + bytes(6))
        return b""

    async def _socks5(self, first, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        await counted()
        writer.write(b"\x05\x02")
        await reader.readexactly(1)
        login = f"{(await counted()).decode()}:{(await counted()).decode()}"
        writer.write(b"\x01\x00")
        await reader.readexactly(4)
        self.asked_for.append(((await counted()).decode(), login))
        await reader.readexactly(2)
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        return b""


async def _pipe(reader, writer):
    while chunk := await reader.read(65536):
        writer.write(chunk)
        await writer.drain()
    writer.close()
