"""The one way to build an HTTP client, so that both services treat proxies and TLS alike."""

import ipaddress
import ssl
from collections.abc import Iterable, Mapping
from functools import cache

import httpcore
import httpx
import socksio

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
    if url.scheme == "socks4":
        return _Socks4Transport(url)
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
        try:
            return await self._proxied.handle_async_request(request)
        except socksio.SOCKSError as error:
            # httpx lets these through, and callers catch only its own exceptions.
            raise httpx.ProxyError("the proxy does not speak this version of SOCKS") from error

    async def aclose(self) -> None:
        await self._proxied.aclose()
        await self._direct.aclose()


class _Socks4Transport(httpx.AsyncHTTPTransport):
    """httpx lacks SOCKS4 and has no public way to choose how its pool connects."""

    def __init__(self, proxy: httpx.URL) -> None:
        super().__init__(verify=_ssl_context())
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=_ssl_context(),
            max_connections=100,
            keepalive_expiry=5,
            network_backend=_Socks4Backend(proxy),
        )


class _Socks4Backend(httpcore.AsyncNetworkBackend):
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
        try:
            await stream.write(self._greeting(host, port), timeout)
            reply = b""
            while len(reply) < 8 and (part := await stream.read(8 - len(reply), timeout)):
                reply += part
            code = socksio.SOCKS4Reply.loads(reply).reply_code
            if code != socksio.SOCKS4ReplyCode.REQUEST_GRANTED:
                raise httpcore.ProxyError(f"the SOCKS4 proxy answered {code.name}")
        except BaseException:
            await stream.aclose()
            raise
        return stream

    def _greeting(self, host: str, port: int) -> bytes:
        connect, user = socksio.SOCKS4Command.CONNECT, self._proxy.username.encode()
        try:
            address = ipaddress.IPv4Address(host).packed
        except ValueError:
            # SOCKS4a leaves names to the proxy: where Pixiv is blocked, local DNS lies about it.
            return socksio.SOCKS4ARequest(connect, port, host.encode(), user).dumps()
        return socksio.SOCKS4Request(connect, port, address, user).dumps()
