"""Builds HTTP clients, so that both services treat proxies and TLS alike."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass

import httpx

from pixrelay_shared.config import Proxy
from pixrelay_shared.tls import tls_context
from pixrelay_shared.web.proxies import ProxyRule
from pixrelay_shared.web.streams import AsyncioBackend, BackendTransport


def new_client(
    proxy: Proxy, env: Mapping[str, str], *, timeout: float, for_pixiv: bool = False
) -> httpx.AsyncClient:
    """Build a client that follows no redirect. Of `env` it reads `NO_PROXY` and `SSL_CERT_FILE`.

    `timeout` bounds each connect, read and write, not the request as a whole.
    """
    transport = new_transport(proxy, env, for_pixiv=for_pixiv)
    return httpx.AsyncClient(
        transport=transport, timeout=timeout, trust_env=False, follow_redirects=False
    )


def new_transport(
    proxy: Proxy, env: Mapping[str, str], *, for_pixiv: bool = False
) -> httpx.AsyncBaseTransport:
    """Build the connection pool of a client. Alone, it keeps no cookie and adds no header."""
    tls = tls_context(env)
    direct = BackendTransport(AsyncioBackend(), tls)
    if proxy.url is None:
        return direct
    proxied = _proxy_transport(httpx.URL(proxy.url), tls)
    return _ProxyUnlessExempt(proxied=proxied, direct=direct, rule=ProxyRule(proxy, env, for_pixiv))


def _proxy_transport(url: httpx.URL, tls: ssl.SSLContext) -> httpx.AsyncHTTPTransport:
    if url.scheme in ("socks4", "socks5"):
        from pixrelay_shared.web.socks import SocksBackend  # few processes need it

        return BackendTransport(SocksBackend(url), tls)
    proxy = httpx.Proxy(url, ssl_context=tls if url.scheme == "https" else None)
    return httpx.AsyncHTTPTransport(verify=tls, proxy=proxy)


@dataclass(kw_only=True)
class _ProxyUnlessExempt(httpx.AsyncBaseTransport):
    """Sends each request through the proxy, if the rule covers it."""

    proxied: httpx.AsyncBaseTransport
    direct: httpx.AsyncBaseTransport
    rule: ProxyRule

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not self.rule.covers(request.url):
            return await self.direct.handle_async_request(request)
        response = await self.proxied.handle_async_request(request)
        # Without a tunnel the proxy's refusal comes as an answer, and would pass for the host's.
        if response.status_code == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            await response.aclose()
            raise httpx.ProxyError("407 Proxy Authentication Required", request=request)
        return response

    async def aclose(self) -> None:
        await self.proxied.aclose()
        await self.direct.aclose()
