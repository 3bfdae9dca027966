"""Reads Discord's answers: whose fault a refusal is, and what mends it."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from pixrelay_delivery.senders.discord.endpoint import Webhook
from pixrelay_delivery.senders.replies import NoReply, Reply, not_ready
from pixrelay_delivery.senders.retry_after import LONGEST_S
from pixrelay_shared.config.routes.discord import COPY_THE_URL
from pixrelay_shared.deliveries.results import (
    Blocked,
    Failed,
    Posted,
    PostResult,
    describe,
    rejected,
)
from pixrelay_shared.events.delivery import Answer

UNKNOWN_CHANNEL = "10003"
_LOCKED_THREAD = "160005"
_USUAL_WAIT_S = 5
_DEEPEST_FIELD = 8

# These are for good: a new webhook or a new token has another URL.
DEAD_WEBHOOK = {
    "10015": "its webhook has been deleted, or never existed",
    "50027": "Discord refused its webhook's token",
}
_OTHER_THREAD = (
    "Give the route the threadId of a thread in the webhook's own channel: "
    "right-click the thread, and choose Copy Link."
)
_WRONG_CHANNEL = {
    UNKNOWN_CHANNEL: ("its thread is not in the webhook's channel", _OTHER_THREAD),
    _LOCKED_THREAD: ("its thread is locked", "Unlock the thread, or change the route's threadId."),
    "220001": (
        "its channel is a forum, where every message needs a thread",
        'Add "threadName": "{{title}}" to the route for a post per work, or give it a threadId.',
    ),
    "220003": (
        "its channel is no forum, so the webhook cannot open a thread",
        "Remove the route's threadName, or use the webhook of a forum or media channel.",
    ),
    "400001": (
        "Discord has limited uploads to its server",
        "Ask the server's owner to take that up with Discord, or post to another server.",
    ),
}
_LOOSEN_AUTOMOD = "Change the server's AutoMod rule or the route's templates, then retry it."
_REFUSED_CONTENT = {
    "20009": "Make the channel age-restricted and retry the delivery, or discard it.",
    "200000": _LOOSEN_AUTOMOD,
    "200001": _LOOSEN_AUTOMOD,
    "240000": "Take the link out of the route's caption and retry the delivery, or discard it.",
}


def classify(reply: Reply | NoReply, webhook: Webhook, *, in_own_thread: bool) -> PostResult:
    """Read the answer to a post. A thread that the work itself opened is no part of the route."""
    if isinstance(reply, NoReply):
        return reply.as_result(webhook.redact)
    if reply.is_success and (id := _snowflake(reply, "id")):
        return Posted((id,), wait_s=_time_to_refill(reply))
    answer = _answer(reply, webhook)
    if reply.is_success or reply.is_temporary:
        return Failed(answer, may_have_arrived=True)
    if remedy := _REFUSED_CONTENT.get(answer.code):
        return rejected("Discord refused its content", answer, remedy)
    if in_own_thread and answer.code in (UNKNOWN_CHANNEL, _LOCKED_THREAD):
        remedy = "Discard the delivery, or unlock the post and retry it."
        return rejected("its post in the forum was deleted or locked", answer, remedy)
    remedy = "Mend the cause and retry, or discard the delivery."
    return route_fault(reply, webhook) or rejected("Discord refused it", answer, remedy)


def webhook_fault(reply: Reply | NoReply, webhook: Webhook) -> Blocked | None:
    """Read the answer to a `GET` of the webhook, which must describe it."""
    if isinstance(reply, NoReply):
        return reply.as_fault(webhook.redact)
    if reply.is_success and _snowflake(reply, "channel_id"):
        return None
    answer = _answer(reply, webhook)
    if reply.is_temporary:
        return not_ready(f"Discord is failing ({describe(answer)})", answer)
    return route_fault(reply, webhook) or _not_discord(answer, webhook)


def route_fault(reply: Reply, webhook: Webhook) -> Blocked | None:
    """Return the fault if every other work would be refused in the same way."""
    answer = _answer(reply, webhook)
    said = f"({describe(answer)})"
    if reply.status == 429:
        wait_s = _seconds(reply.value("retry_after")) or reply.retry_after_s or _USUAL_WAIT_S
        answer = replace(answer, retry_after_s=math.ceil(wait_s))
        problem = f"Discord asks for a wait of {answer.retry_after_s} s {said}"
        return Blocked("rate_limited", problem, "Sending resumes by itself.", answer)
    if dead := DEAD_WEBHOOK.get(answer.code):
        remedy = f"Get a webhook's URL in Discord with {COPY_THE_URL}. {webhook.url_remedy}"
        return Blocked("unauthorized", f"{dead} {said}", remedy, answer)
    if wrong := _WRONG_CHANNEL.get(answer.code):
        return Blocked("misconfigured", f"{wrong[0]} {said}", wrong[1], answer)
    if reply.status in (401, 403):
        remedy = (
            "Check the webhook and its channel in Discord, and that neither a proxy nor Discord "
            "blocks this machine's address. Sending resumes by itself."
        )
        return Blocked("unauthorized", f"its webhook may not post {said}", remedy, answer)
    is_elsewhere = reply.status in (404, 405) or 300 <= reply.status < 400
    return _not_discord(answer, webhook) if is_elsewhere else None


def _not_discord(answer: Answer, webhook: Webhook) -> Blocked:
    problem = f"its url does not answer as a Discord webhook does ({describe(answer)})"
    return Blocked("misconfigured", problem, webhook.url_remedy, answer)


def _answer(reply: Reply, webhook: Webhook) -> Answer:
    message = "; ".join([reply.error_message, *_field_errors(reply.value("errors"))])
    code = reply.text("code")
    return reply.answer("" if code == "0" else webhook.redact(code), webhook.redact(message))


def _field_errors(errors: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Flatten the tree in which Discord says what is wrong with each field."""
    if isinstance(errors, dict) and len(path) < _DEEPEST_FIELD:
        for key, value in errors.items():
            yield from _field_errors(value, path if key == "_errors" else (*path, key))
    elif isinstance(errors, list):
        messages = (each.get("message") for each in errors if isinstance(each, dict))
        yield from (f"{'.'.join(path)}: {message}" for message in messages)


def _snowflake(reply: Reply, key: str) -> str | None:
    text = reply.text(key)
    return text if text.isascii() and text.isdigit() and len(text) <= 20 else None


def _time_to_refill(reply: Reply) -> float:
    is_used_up = reply.headers.get("x-ratelimit-remaining") == "0"
    return _seconds(reply.headers.get("x-ratelimit-reset-after")) if is_used_up else 0


def _seconds(value: object) -> float:
    try:
        seconds = float(str(value))
    except ValueError:
        return 0
    return min(seconds, LONGEST_S) if seconds > 0 else 0
