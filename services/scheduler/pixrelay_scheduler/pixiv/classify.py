"""Decides what a failed reply means, from its status and Pixiv's error body."""

import re
from collections.abc import Callable

import httpx
from msgspec import Struct

from pixrelay_scheduler.pixiv.errors import (
    AuthFailed,
    BadReply,
    Forbidden,
    NotFound,
    OffsetLimit,
    PixivError,
    RateLimited,
    TokenRejected,
    Transient,
    Unreachable,
)
from pixrelay_scheduler.pixiv.lenient import Fields, fields, parse, text

# Only `message` is matched, and from its start: `user_message` is localised and may quote a user.
_RATE_LIMIT = re.compile(r"rate limit\b", re.IGNORECASE)
_OAUTH = re.compile(r"error occurred at the oauth process", re.IGNORECASE)
_OFFSET = re.compile(r'(\{\s*"offset"\s*:|offset must be)', re.IGNORECASE)
# This one comes only as `user_message`, in the language that was asked for.
_NO_ENDPOINT = re.compile(
    "end-?point|エンドポイント|端[点點]|终端|終端|엔드 ?포인트", re.IGNORECASE
)


class Reply(Struct, frozen=True):
    """An HTTP response with its body."""

    status: int
    headers: httpx.Headers
    body: bytes


def api_failure(reply: Reply, redact: Callable[[str], str] = str) -> PixivError | None:
    """Say what went wrong with an API call, or None if it succeeded."""
    status = reply.status
    # Errors are small, so a listing is not parsed twice.
    error = fields(_json(reply).get("error")) if status != 200 or len(reply.body) < 2048 else {}
    message, for_user = text(error.get("message")), text(error.get("user_message"))
    if status == 200 and not (message or for_user or _is_challenge(reply)):
        return None
    if _RATE_LIMIT.match(message):
        return RateLimited("Pixiv is limiting this account's requests", status=status)
    if trouble := _host_trouble("Pixiv", reply, blocked=_is_block_page(reply)):
        return trouble
    if status == 401 or _OAUTH.match(message):
        return TokenRejected("Pixiv refused the access token", status=status)
    if _OFFSET.match(message):
        return OffsetLimit("Pixiv lists no more than 5000 works", status=status)

    said = f": {redact(for_user or message)[:200]}" if for_user or message else ""
    problem = f"Pixiv answered {status}{said}"
    if status == 404 and _NO_ENDPOINT.search(for_user):  # it must not mark the work as deleted
        return BadReply(problem, status=status, remedy="Pixiv changed its API: update pixrelay.")
    if not error:  # without Pixiv's error body, a 403 or 404 says nothing about the work
        return Transient(problem, status=status)
    if status in (404, 410):
        return NotFound(problem, status=status)
    # The status of "this work is private" is unknown, but it comes as a message for the user.
    if status == 403 or (for_user and status < 500):
        return Forbidden(problem, status=status)
    return Transient(problem, status=status)


def website_failure(reply: Reply) -> PixivError | None:
    """Say what went wrong with a call to the website, which is asked without a login."""
    if reply.status == 200 and not _is_challenge(reply):
        return None
    trouble = _host_trouble("Pixiv's website", reply, blocked=_is_block_page(reply))
    return trouble or Transient(f"Pixiv's website answered {reply.status}", status=reply.status)


def token_failure(reply: Reply, *, credential: str) -> PixivError | None:
    """Say what went wrong with a token call, without quoting a body that may hold a secret."""
    status = reply.status
    if status == 200 and not _is_challenge(reply):
        return None
    body = _json(reply)
    if _RATE_LIMIT.match(text(fields(body.get("error")).get("message"))):
        return RateLimited("Pixiv is limiting this account's logins", status=status)
    # Only Pixiv's own JSON proves a token invalid. A 403 page comes from whatever stands in front.
    blocked = _is_block_page(reply) or (status == 403 and not body)
    if trouble := _host_trouble("Pixiv's login server", reply, blocked=blocked):
        return trouble
    if status in (400, 401, 403):
        return AuthFailed(f"Pixiv refused the {credential} ({status})", status=status)
    return Transient(f"Pixiv's login server answered {status}", status=status)


def file_failure(reply: Reply) -> PixivError:
    """Say what the image host means by a status other than 200."""
    status = reply.status
    # Its ordinary 403 is a web page too, so only a real challenge is an outage here.
    if trouble := _host_trouble("Pixiv's image host", reply, blocked=_is_challenge(reply)):
        return trouble
    problem = f"Pixiv's image host answered {status}"
    if status in (401, 403):
        return Forbidden(problem, status=status, cdn=True)
    if status in (404, 410):
        return NotFound(problem, status=status, cdn=True)
    return Transient(problem, status=status)


def _host_trouble(host: str, reply: Reply, *, blocked: bool) -> PixivError | None:
    status = reply.status
    if status == 429:
        return RateLimited(f"{host} is limiting requests", status=status)
    if blocked:
        return Unreachable(
            f"Cloudflare blocked the request to {host} ({status})",
            status=status,
            remedy="The token is not the cause. Try later, or from another address through "
            "network.proxy, and keep pixiv.userAgent that of a Pixiv app.",
        )
    if status == 407:
        return Unreachable(
            "the proxy refused its credentials (407)",
            status=status,
            remedy="Check network.proxy.username and network.proxy.password.",
        )
    if 502 <= status <= 504 or 520 <= status <= 530:  # the latter: Cloudflare lost the origin
        return Unreachable(f"{host} is down ({status})", status=status)
    return None


def _is_challenge(reply: Reply) -> bool:
    return reply.headers.get("cf-mitigated") == "challenge" or (
        reply.status in (403, 503) and b"_cf_chl_opt" in reply.body
    )


def _is_block_page(reply: Reply) -> bool:
    return _is_challenge(reply) or (
        reply.status == 403
        and reply.headers.get("server", "").lower() == "cloudflare"
        and not _json(reply)
    )


def _json(reply: Reply) -> Fields:
    try:
        return parse(reply.body)
    except BadReply:
        return {}
