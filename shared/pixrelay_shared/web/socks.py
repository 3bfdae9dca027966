"""Connects httpx through a SOCKS4 or SOCKS5 proxy.

httpx lacks SOCKS4, and its SOCKS5 handshake has no timeout and leaks when it fails. httpx-socks
raises other errors than httpx's, from which a sender could not tell whether a request has left.
"""

import asyncio
import ipaddress
from collections.abc import Iterable
from contextlib import AsyncExitStack

import httpcore
import httpx
import socksio
from socksio import socks4, socks5

from pixrelay_shared.web.streams import AsyncioBackend


class SocksBackend(httpcore.AsyncNetworkBackend):
    """Opens tunnels. The proxy resolves names, since local DNS lies where Pixiv is blocked."""

    def __init__(self, proxy: httpx.URL) -> None:
        self._proxy = proxy

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        stream = await AsyncioBackend().connect_tcp(
            self._proxy.host, self._proxy.port or 1080, timeout, local_address, socket_options
        )
        handshake = self._socks4 if self._proxy.scheme == "socks4" else self._socks5
        async with AsyncExitStack() as on_failure:
            on_failure.push_async_callback(stream.aclose)
            try:
                async with asyncio.timeout(timeout):
                    await handshake(stream, host, port)
            except TimeoutError:
                raise httpcore.ConnectTimeout("the SOCKS proxy did not answer") from None
            except (socksio.SOCKSError, httpcore.NetworkError) as error:
                raise httpcore.ProxyError(f"no {self._proxy.scheme} proxy answered") from error
            on_failure.pop_all()
        return stream

    async def _socks4(self, stream: httpcore.AsyncNetworkStream, host: str, port: int) -> None:
        connect, user = socks4.SOCKS4Command.CONNECT, self._proxy.username.encode()
        try:
            address = ipaddress.IPv4Address(host).packed
            request = socks4.SOCKS4Request(connect, port, address, user).dumps()
        except ValueError:
            request = socks4.SOCKS4ARequest(connect, port, host.encode(), user).dumps()
        await stream.write(request)
        code = socks4.SOCKS4Reply.loads(await _read(stream, 8)).reply_code
        if code != socks4.SOCKS4ReplyCode.REQUEST_GRANTED:
            raise httpcore.ProxyError(f"the SOCKS proxy answered {code.name}")

    async def _socks5(self, stream: httpcore.AsyncNetworkStream, host: str, port: int) -> None:
        user, password = self._proxy.username.encode(), self._proxy.password.encode()
        anonymous = socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED
        login = socks5.SOCKS5AuthMethod.USERNAME_PASSWORD
        offer = socks5.SOCKS5AuthMethodsRequest([anonymous, login] if user else [anonymous])
        await stream.write(offer.dumps())
        method = socks5.SOCKS5AuthReply.loads(await _read(stream, 2)).method
        admitted = method == anonymous
        if method == login:
            await stream.write(socks5.SOCKS5UsernamePasswordRequest(user, password).dumps())
            admitted = socks5.SOCKS5UsernamePasswordReply.loads(await _read(stream, 2)).success
        if not admitted:
            raise httpcore.ProxyError("the SOCKS proxy refused its user name and password")

        connect = socks5.SOCKS5Command.CONNECT
        await stream.write(socks5.SOCKS5CommandRequest.from_address(connect, (host, port)).dumps())
        # The reply ends in an address and a port: IPv4, IPv6, or a name after its length.
        head = await _read(stream, 5)
        tail = await _read(stream, {1: 3, 4: 15}.get(head[3], head[4]) + 2)
        code = socks5.SOCKS5Reply.loads(head + tail).reply_code
        if code != socks5.SOCKS5ReplyCode.SUCCEEDED:
            raise httpcore.ProxyError(f"the SOCKS proxy answered {code.name}")


async def _read(stream: httpcore.AsyncNetworkStream, size: int) -> bytes:
    received = b""
    while len(received) < size:
        if not (part := await stream.read(size - len(received))):
            raise httpcore.ReadError("the proxy hung up")
        received += part
    return received
