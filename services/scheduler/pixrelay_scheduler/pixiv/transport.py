"""Makes single requests to Pixiv's hosts, and bounds how much of an answer is read."""

import asyncio
import re
import ssl
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import BinaryIO

import httpx

from pixrelay_scheduler.pixiv.classify import Reply, file_failure
from pixrelay_scheduler.pixiv.errors import BadReply, Corrupted, TooLarge, Transient, Unreachable
from pixrelay_shared.config import Network, Proxy
from pixrelay_shared.config.secrets import Redactor
from pixrelay_shared.errors import UsageError
from pixrelay_shared.telemetry.tracing import traced_request
from pixrelay_shared.web.client import new_client
from pixrelay_shared.web.proxies import ProxyRule

API_ORIGIN = "https://app-api.pixiv.net"
WEBSITE_ORIGIN = "https://www.pixiv.net"
MAX_REPLY_BYTES = 16 * 2**20  # a listing is under 1 MiB, and the longest novels a few

_ERROR_PAGE_BYTES = 2**16
_INFLATED_CHUNK_BYTES = 2**18
_ANDROID_APP = re.compile(r"PixivAndroidApp/([\d.]+) \(Android ([\d.]+)", re.ASCII)
_IOS_APP = re.compile(r"PixivIOSApp/([\d.]+) \(iOS ([\d.]+)", re.ASCII)


class Transport:
    """The HTTP client for the API, the login server and the image hosts."""

    def __init__(
        self,
        network: Network,
        *,
        user_agent: str,
        env: Mapping[str, str],
        base_url: str | None,
        language: str = "en",
    ) -> None:
        self.on_reply: Callable[[httpx.URL, Reply], None] = lambda *_: None
        """Sees every answer to `call`, the login server's included."""
        self._base = _parse_base(base_url) if base_url else None
        self._timeout = network.timeout_ms / 1000
        self._headers = identity_headers(user_agent) | {
            "Accept-Encoding": "gzip",
            "Accept-Language": language,
            "Referer": f"{API_ORIGIN}/",
        }
        self._env = env
        self._clients: dict[Proxy, httpx.AsyncClient] = {}  # an earlier one may still be in use
        self.use_proxy(network.proxy)

    def use_proxy(self, proxy: Proxy) -> None:
        if proxy not in self._clients:
            self._clients[proxy] = new_client(
                proxy, self._env, timeout=self._timeout, for_pixiv=True
            )
        self._client, self._rule = self._clients[proxy], ProxyRule(proxy, self._env, for_pixiv=True)
        # A proxy may echo its login.
        self._redact = Redactor({}, urls=[each.url for each in self._clients])

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def call(
        self, url: httpx.URL, *, headers: Mapping[str, str], form: Mapping[str, str] | None = None
    ) -> Reply:
        """Send a GET, or a POST of `form`. Any status is a reply; no answer is a `PixivError`."""
        async with self._open(url, headers, form, self._timeout) as response:
            body = await _read_past(response, MAX_REPLY_BYTES)
        status = response.status_code
        if len(body) > MAX_REPLY_BYTES:
            raise BadReply(f"Pixiv's reply exceeds {MAX_REPLY_BYTES >> 20} MiB", status=status)
        reply = Reply(status, response.headers, body)
        self.on_reply(url, reply)
        return reply

    async def download(
        self, address: str, into: BinaryIO, *, seconds: float, max_bytes: int | None
    ) -> int:
        url = parse_url(address)
        if self._base is None and not is_image_url(url):
            # File URLs come from replies. Following any of them would let a reply aim this
            # process at the operator's own network.
            raise BadReply(f"{address[:200]!r} is not an https URL on Pixiv's image hosts")
        headers = {"Accept-Encoding": "identity"}
        async with self._open(url, headers, None, seconds) as response:
            if response.status_code != 200:
                page = await _read_past(response, _ERROR_PAGE_BYTES)
                raise file_failure(Reply(response.status_code, response.headers, page))
            return await _copy(response, into, max_bytes)

    @asynccontextmanager
    async def _open(
        self,
        url: httpx.URL,
        headers: Mapping[str, str],
        form: Mapping[str, str] | None,
        seconds: float,
    ) -> AsyncIterator[httpx.Response]:
        """Bound a whole exchange in time, and turn network errors into `PixivError`s."""
        span = traced_request("pixiv", "GET" if form is None else "POST", path=url.path)
        if self._base:
            url = self._base.copy_with(raw_path=self._base.raw_path.rstrip(b"/") + url.raw_path)
        request = self._client.stream(
            "GET" if form is None else "POST",
            url,
            headers=httpx.Headers({**self._headers, **headers}, encoding="utf-8"),
            data=form,
            # Connecting gives up before the deadline, so a dead host is an outage, not a timeout.
            timeout=httpx.Timeout(seconds, connect=min(seconds, self._timeout) / 2),
        )
        host, via = url.netloc.decode(), self._rule.note(url)
        try:
            async with span as traced, asyncio.timeout(seconds), request as response:
                traced.status = response.status_code
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = self._redact(str(error)) or type(error).__name__
            raise Unreachable(f"cannot connect to Pixiv at {host}: {cause}{via}") from None
        except (TimeoutError, httpx.TimeoutException):
            raise Transient(
                f"Pixiv at {host} took over {seconds:g} s{via}", timed_out=True
            ) from None
        except httpx.DecodingError:
            raise BadReply(f"the reply from {host} cannot be decompressed") from None
        except (httpx.HTTPError, OSError) as error:
            if isinstance(error, OSError) and not isinstance(error, ssl.SSLError):
                raise  # the caller's own disk, not the network
            kind = type(error).__name__  # not the text, which can quote a header, and so a token
            raise Transient(f"the connection to {host} broke ({kind}){via}") from None


def is_image_url(url: httpx.URL) -> bool:
    is_plain_https = url.scheme == "https" and url.port is None and not url.userinfo
    return is_plain_https and url.raw_host.endswith(b".pximg.net")


def api_url(address: str) -> httpx.URL:
    """Put the path and query of `address` on the API host, the only one that may see the token."""
    return httpx.URL(API_ORIGIN).copy_with(raw_path=parse_url(address).raw_path)


def parse_url(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address)
        if url.raw_path.startswith(b"/"):
            return url
    raise BadReply(f"Pixiv named an invalid URL: {address[:200]!r}")


def _parse_base(base_url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(base_url)
        valid_port = 0 < (url.port or 80) < 2**16
        if url.scheme in ("http", "https") and url.host and valid_port and b"?" not in url.raw_path:
            return url
    raise UsageError(
        "PIXRELAY_PIXIV_BASE_URL is not an http or https URL",
        remedy="Set it to an origin such as https://mirror.example, or unset it to use Pixiv.",
    )


def identity_headers(user_agent: str) -> dict[str, str]:
    """Make the headers of Pixiv's app that match the User-Agent."""
    headers = {"User-Agent": user_agent}
    for system, pattern in (("android", _ANDROID_APP), ("ios", _IOS_APP)):
        if match := pattern.match(user_agent):
            headers |= {"App-OS": system, "App-Version": match[1], "App-OS-Version": match[2]}
    return headers


async def _chunks(response: httpx.Response) -> AsyncIterator[bytes]:
    """Inflate the body in bounded chunks. httpx could turn a few bytes into gigabytes at once."""
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip"):
        problem = f"Pixiv's reply has the encoding {encoding[:40]!r}, which was not asked for"
        raise BadReply(problem, status=response.status_code)
    inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    async for raw in response.aiter_raw():
        if encoding != "gzip":
            yield raw
            continue
        try:
            while not inflater.eof and (chunk := inflater.decompress(raw, _INFLATED_CHUNK_BYTES)):
                raw = inflater.unconsumed_tail
                yield chunk
        except zlib.error as error:
            raise httpx.DecodingError(str(error)) from None


async def _read_past(response: httpx.Response, limit: int) -> bytes:
    """Read the body, but stop as soon as it is longer than `limit`."""
    body = bytearray()
    async for chunk in _chunks(response):
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


async def _copy(response: httpx.Response, into: BinaryIO, max_bytes: int | None) -> int:
    def check(size: int) -> None:
        if max_bytes is not None and size > max_bytes:
            raise TooLarge(f"the file is larger than {max_bytes} bytes", status=200)

    if response.headers.get("content-type", "").startswith("text/html"):
        raise Corrupted("the image host sent a web page in place of the file", status=200)
    check(int(response.headers.get("content-length", 0)))
    size = 0
    try:
        async for chunk in _chunks(response):
            size += len(chunk)
            check(size)
            into.write(chunk)
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError):
        raise Corrupted(f"the download broke off after {size} bytes", status=200) from None
    if size == 0:
        raise Corrupted("the image host sent an empty file", status=200)
    return size
