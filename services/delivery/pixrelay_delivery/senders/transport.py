"""Makes one HTTP exchange with a receiver, bounded in time and size."""

import asyncio
import logging
from collections.abc import AsyncIterable, Mapping
from contextlib import aclosing, suppress
from typing import Protocol

import httpx
import msgspec

from pixrelay_delivery.senders.replies import NoReply, Reply
from pixrelay_delivery.senders.retry_after import retry_after_s
from pixrelay_shared.config import Config, Proxy
from pixrelay_shared.telemetry.tracing import traced_request
from pixrelay_shared.web.client import new_transport
from pixrelay_shared.web.proxies import ProxyRule

MAX_REPLY_BYTES = 1024 * 1024
PROBE_TIMEOUT_S = 3
_TIMEOUTS = {"timeout": httpx.Timeout(None, connect=10).as_dict()}
_USUAL_HEADERS = httpx.Headers(
    {
        "Accept": "*/*",
        "Accept-Encoding": "identity",
        "Connection": "keep-alive",
        "User-Agent": f"python-httpx/{httpx.__version__}",
    }
)


class Setup(Protocol):
    """The current config and environment. A service's `Runtime` is one."""

    @property
    def config(self) -> Config: ...

    @property
    def env(self) -> Mapping[str, str]: ...


class Transport:
    """Makes requests through the config's proxy.

    Each exchange borrows a pool of its own, because a shared one slows down as it grows. No httpx
    client stands in between: its cookies and redirects are unwanted, and cost a fifth of the time.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._idle: dict[Proxy, list[httpx.AsyncBaseTransport]] = {}
        self._building = asyncio.Lock()
        # Below this level they log each request's URL, which can hold a secret.
        for library in ("httpx", "httpcore"):
            logging.getLogger(library).setLevel(logging.WARNING)

    async def exchange(
        self,
        method: str,
        url: httpx.URL,
        *,
        timeout_s: float,
        headers: Mapping[str, str] | None = None,
        content: bytes | AsyncIterable[bytes] | None = None,
    ) -> Reply | NoReply:
        """`timeout_s` bounds the whole exchange, however slowly the receiver reads or answers."""
        proxy = self._setup.config.network.proxy
        idle = self._idle.setdefault(proxy, [])
        request = httpx.Request(
            method, url, headers=_with_usual(headers), content=content, extensions=_TIMEOUTS
        )
        if url.userinfo:
            request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
        pool = idle.pop() if idle else await self._new_pool(proxy)
        via = self.proxy_note(url)
        try:
            async with (
                traced_request("receiver", method, headers=request.headers) as traced,
                asyncio.timeout(timeout_s),
                aclosing(await pool.handle_async_request(request)) as response,
            ):
                traced.status = response.status_code
                wait_s = retry_after_s(response.status_code, response.headers)
                json = await _json_of(response)
                return Reply(response.status_code, json, wait_s, via, response.headers)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = str(error)[:150] or "connecting timed out"
            return NoReply("unreachable", cause + via, connected=False)
        except (TimeoutError, httpx.TimeoutException):
            return NoReply("timeout", f"no answer in {timeout_s:g} s{via}", connected=True)
        except httpx.RequestError as error:
            # Its text may quote what was sent or received.
            return NoReply("connection_lost", type(error).__name__ + via, connected=True)
        finally:
            idle.append(pool)

    async def _new_pool(self, proxy: Proxy) -> httpx.AsyncBaseTransport:
        # The first loads the certificates, which would stall the event loop for 0.1 s. The others
        # wait for it, or each would load its own copy.
        async with self._building:
            return await asyncio.to_thread(new_transport, proxy, self._setup.env)

    def proxy_note(self, url: httpx.URL) -> str:
        return ProxyRule(self._setup.config.network.proxy, self._setup.env).note(url)

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                await idle.pop().aclose()


def _with_usual(headers: Mapping[str, str] | None) -> httpx.Headers:
    merged = _USUAL_HEADERS.copy()
    merged.update(headers)
    return merged


async def _json_of(response: httpx.Response) -> object:
    if "," in response.headers.get("content-encoding", ""):
        return None  # httpx inflates each read whole, and layers of gzip make that gigabytes
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            return None
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(body)
    return None
