"""One HTTP exchange with a receiver, bounded in time and size."""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import httpx
import msgspec

from pixrelay_shared.config import Proxy
from pixrelay_shared.web.client import new_client

MAX_REPLY_BYTES = 1024 * 1024
_CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Reply:
    status: int
    json: object = None
    """None if the body is too long, or is not JSON."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


@dataclass(frozen=True)
class NoReply:
    code: str
    message: str
    connected: bool
    """If not, no byte of the request left."""


class Transport:
    """Lends each exchange a client of its own: a shared one slows down as its pool grows."""

    def __init__(
        self,
        env: Mapping[str, str],
        make_client: Callable[[Proxy], httpx.AsyncClient] | None = None,
    ) -> None:
        self._make_client = make_client or (lambda proxy: new_client(proxy, env, timeout=60))
        self._idle: dict[Proxy, list[httpx.AsyncClient]] = {}
        # Below this level they log each request's URL, which can hold a secret.
        for library in ("httpx", "httpcore"):
            logging.getLogger(library).setLevel(logging.WARNING)

    async def exchange(
        self,
        method: str,
        url: httpx.URL,
        *,
        proxy: Proxy,
        timeout_s: float,
        headers: Mapping[str, str] | None = None,
        content: bytes | AsyncIterable[bytes] | None = None,
    ) -> Reply | NoReply:
        """`timeout_s` bounds the whole exchange, however slowly the receiver reads or answers."""
        idle = self._idle.setdefault(proxy, [])
        client = idle.pop() if idle else self._make_client(proxy)
        all_headers = httpx.Headers({"Accept-Encoding": "identity"})
        all_headers.update(headers)
        timeout = httpx.Timeout(None, connect=_CONNECT_TIMEOUT_S)
        try:
            async with (
                asyncio.timeout(timeout_s),
                client.stream(
                    method, url, headers=all_headers, content=content, timeout=timeout
                ) as response,
            ):
                return Reply(response.status_code, await _json_of(response))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            return NoReply("unreachable", str(error) or "connecting timed out", connected=False)
        except (TimeoutError, httpx.TimeoutException):
            return NoReply("timeout", f"no answer in {timeout_s:g} s", connected=True)
        except httpx.RequestError as error:
            # Its text may quote what was sent or received.
            return NoReply("connection_lost", type(error).__name__, connected=True)
        finally:
            # A client serves every route, and a cookie knows no ports.
            client.cookies.clear()
            idle.append(client)

    async def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                await idle.pop().aclose()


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
