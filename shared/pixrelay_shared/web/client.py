"""The one way to build an HTTP client, so that both services treat proxies and TLS alike."""

import asyncio
import ipaddress
import ssl
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from functools import cache

import httpcore
import httpx
import socksio
from socksio import socks4, socks5

from pixrelay_shared.config import Proxy


def new_client(proxy: Proxy, env: Mapping[str, str], *, timeout: float) -> httpx.AsyncClient:
    """A client that follows no redirect and takes only `NO_PROXY` from the environment.

    `timeout` bounds each connect, read and write, not the request as a whole.
    """
    transport: httpx.AsyncBaseTransport = httpx.AsyncHTTPTransport(verify=_ssl_context())
    if proxy.url is not None:
        transport = _ProxyUnlessExempt(
            proxied=_proxy_transport(httpx.URL(proxy.url)),
            direct=transport,
            no_proxy=f"{env.get('no_proxy', '')},{env.get('NO_PROXY', '')}",
        )
    return httpx.AsyncClient(
        transport=transport, timeout=timeout, trust_env=False, follow_redirects=False
    )


def is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """Whether a `NO_PROXY` list names this URL: by `*`, domain, `host:port`, address or CIDR."""
    return any(_names(entry, url) for entry in no_proxy.lower().replace(",", " ").split())


def _names(entry: str, url: httpx.URL) -> bool:
    if entry == "*":
        return True
    port = url.port or (443 if url.scheme == "https" else 80)
    for name in (entry, entry.removesuffix(f":{port}")):
        domain = name.lstrip("*.").strip("[]")
        try:
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(domain, strict=False):
                return True
        except ValueError:
            if url.host == domain or url.host.endswith(f".{domain}"):
                return True
    return False


@cache
def _ssl_context() -> ssl.SSLContext:
    # Loading the certificate bundle takes about 20 ms, and the result can be shared.
    return httpx.create_ssl_context(trust_env=False)


def _proxy_transport(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    if url.scheme in ("socks4", "socks5"):
        return _SocksTransport(url)
    to_proxy = _ssl_context() if url.scheme == "https" else None
    return httpx.AsyncHTTPTransport(
        verify=_ssl_context(), proxy=httpx.Proxy(url, ssl_context=to_proxy)
    )


class _ProxyUnlessExempt(httpx.AsyncBaseTransport):
    def __init__(
        self, *, proxied: httpx.AsyncBaseTransport, direct: httpx.AsyncBaseTransport, no_proxy: str
    ) -> None:
        self._proxied = proxied
        self._direct = direct
        self._no_proxy = no_proxy

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if is_exempt(request.url, self._no_proxy):
            return await self._direct.handle_async_request(request)
        return await self._proxied.handle_async_request(request)

    async def aclose(self) -> None:
        await self._proxied.aclose()
        await self._direct.aclose()


class _SocksTransport(httpx.AsyncHTTPTransport):
    """httpx lacks SOCKS4, and its SOCKS5 handshake has no timeout and leaks when it fails."""

    def __init__(self, proxy: httpx.URL) -> None:
        super().__init__(verify=_ssl_context())
        # There is no public way to choose how the pool connects.
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=_ssl_context(),
            max_connections=100,
            keepalive_expiry=5,
            network_backend=_SocksBackend(proxy),
        )


class _SocksBackend(httpcore.AsyncNetworkBackend):
    """Leaves host names to the proxy: where Pixiv is blocked, local DNS lies about it."""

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
        stream = await httpcore.AnyIOBackend().connect_tcp(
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
