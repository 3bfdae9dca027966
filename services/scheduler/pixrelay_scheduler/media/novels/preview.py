"""Publishes a novel as a web page, through TelePress."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import BinaryIO

import httpx
import msgspec
import structlog

from pixrelay_scheduler.media.context import DownloadContext
from pixrelay_scheduler.media.novels.images import Image
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config import expand
from pixrelay_shared.config.targets import RichNovelPreview
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.telemetry.tracing import traced_request
from pixrelay_shared.web.client import new_client
from pixrelay_shared.web.proxies import ProxyRule

logger = structlog.get_logger()

_LONGEST_TITLE = 200  # Telegraph takes 256, and TelePress numbers the pages of a long novel
_LONGEST_REPLY = 2**20
_PAGE_URL = re.compile(r"https?://[^\s/\x00-\x1f][^\s\x00-\x1f]{0,2000}")
_OWN_HEADERS = ("content-type", "content-length", "transfer-encoding")


class NotPublished(PixrelayError):
    """Publishing failed. The text never holds the URL, a header or the reply."""


class _Reply(msgspec.Struct):
    """TelePress's answer."""

    url: str


def settings_of(context: DownloadContext) -> RichNovelPreview | None:
    """Read today's config, because the slot's copy of the target has no secrets."""
    target = context.config.targets_of(None).get(context.plan.target_id)
    is_wanted = context.target.delivery.rich_novel_preview and not context.downloads_only
    return target.delivery.rich_novel_preview if target and is_wanted else None


async def publish(
    context: DownloadContext,
    settings: RichNovelPreview,
    work: Work,
    markdown: str,
    images: Sequence[Image],
    files: Mapping[Image, BinaryIO],
) -> str:
    """Return the page's URL. Every failure is logged and raised as `NotPublished`."""
    form = {
        "title": " ".join(work.title.split())[:_LONGEST_TITLE] or f"Novel {work.id}",
        "manifest": json.dumps([{"local": image.path, "source": image.url} for image in images]),
    }
    parts: list[tuple[str, tuple[str, bytes | BinaryIO, str | None]]] = [
        ("md", (f"{work.id}.md", markdown.encode(), "text/markdown")),
        *(("images", (image.path, file, None)) for image, file in files.items()),
    ]
    env, seconds = context.runtime.env, settings.timeout_ms / 1000
    proxy, via = context.config.network.proxy, ""
    try:
        url = expand(settings.url, env).strip()
        via = ProxyRule(proxy, env).note(httpx.URL(url))
        headers = {
            name: expand(value, env).strip()
            for name, value in settings.headers.items()
            if name.lower() not in _OWN_HEADERS
        }
        async with (
            traced_request("telepress", "POST", headers=headers) as traced,
            asyncio.timeout(seconds),
            new_client(proxy, env, timeout=seconds) as client,
            client.stream("POST", url, headers=headers, data=form, files=parts) as response,
        ):
            traced.status = response.status_code
            return await _page_url(response)
    except PixrelayError as error:
        problem = error.problem
    except (TimeoutError, httpx.TimeoutException):
        problem = f"TelePress did not answer within {seconds:g} s"
    except Exception as error:  # whatever it is, the novel goes without its link
        kind = type(error).__name__  # not the message, which may quote the URL or a header
        problem = f"the request failed ({kind}); check richNovelPreview.url and its headers"
    problem += via
    logger.warning("novel_preview_failed", pixiv_id=work.id, error=problem)
    raise NotPublished(problem)


async def _page_url(response: httpx.Response) -> str:
    if not response.is_success:
        advice = "; check richNovelPreview.headers" if response.status_code in (401, 403) else ""
        raise NotPublished(f"TelePress answered {response.status_code}{advice}")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _LONGEST_REPLY:
            raise NotPublished(f"TelePress's reply exceeds {_LONGEST_REPLY >> 20} MiB")
    try:
        url = msgspec.json.decode(body, type=_Reply).url.strip()
    except msgspec.DecodeError:
        url = ""
    if not _PAGE_URL.fullmatch(url):
        raise NotPublished("TelePress's reply has no http or https `url`")
    return url
