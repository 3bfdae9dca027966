"""Builds HTTP clients, so that both services treat proxies and TLS alike."""

import ipaddress
import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from pixrelay_shared.config import Proxy
from pixrelay_shared.tls import tls_context


def new_client(proxy: Proxy, env: Mapping[str, str], *, timeout: float) -> httpx.AsyncClient:
    """Build a client that follows no redirect. Of `env` it reads `NO_PROXY` and `SSL_CERT_FILE`.

    `timeout` bounds each connect, read and write, not the request as a whole.
    """
    tls = tls_context(env)
    transport: httpx.AsyncBaseTransport = httpx.AsyncHTTPTransport(verify=tls)
    if proxy.url is not None:
        transport = _ProxyUnlessExempt(
            proxied=_proxy_transport(httpx.URL(proxy.url), tls),
            direct=transport,
            no_proxy=f"{env.get('no_proxy', '')},{env.get('NO_PROXY', '')}",
        )
    return httpx.AsyncClient(
        transport=transport, timeout=timeout, trust_env=False, follow_redirects=False
    )


def is_exempt(url: httpx.URL, no_proxy: str) -> bool:
    """Tell whether a `NO_PROXY` list names the URL by `*`, domain, `host:port` or network."""
    return any(_matches(entry, url) for entry in no_proxy.lower().replace(",", " ").split())


def _matches(entry: str, url: httpx.URL) -> bool:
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


def _proxy_transport(url: httpx.URL, tls: ssl.SSLContext) -> httpx.AsyncHTTPTransport:
    if url.scheme in ("socks4", "socks5"):
        from pixrelay_shared.web.socks import SocksTransport  # few processes need it

        return SocksTransport(url, tls)
    proxy = httpx.Proxy(url, ssl_context=tls if url.scheme == "https" else None)
    return httpx.AsyncHTTPTransport(verify=tls, proxy=proxy)


@dataclass(kw_only=True)
class _ProxyUnlessExempt(httpx.AsyncBaseTransport):
    """Sends each request through the proxy, unless `no_proxy` names its host."""

    proxied: httpx.AsyncBaseTransport
    direct: httpx.AsyncBaseTransport
    no_proxy: str

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport = self.direct if is_exempt(request.url, self.no_proxy) else self.proxied
        return await transport.handle_async_request(request)

    async def aclose(self) -> None:
        await self.proxied.aclose()
        await self.direct.aclose()
