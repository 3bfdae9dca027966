"""Reads the Bot API's answers. It has few error codes, so their descriptions must be searched."""

import math
import re

from msgspec.structs import replace

from pixrelay_delivery.senders.endpoints import fix_hint, token_remedy
from pixrelay_delivery.senders.replies import NoReply, Reply, not_ready
from pixrelay_delivery.senders.retry_after import LONGEST_S
from pixrelay_delivery.senders.telegram_channel.bot import Bot
from pixrelay_shared.deliveries.results import (
    Blocked,
    Failed,
    Moved,
    Posted,
    PostResult,
    describe,
    rejected,
)
from pixrelay_shared.events.delivery import Answer

GIVE_THE_RIGHT = (
    "In a channel, make the bot an administrator who may post messages. In a group, add it and let "
    "it send photos, files and GIFs. A person must first send it /start. Sending resumes by itself."
)

_NO_CHAT = re.compile(r"chat not found|was deactivated|PEER_ID_INVALID|CHANNEL_INVALID", re.I)
_NO_TOPIC = re.compile(r"thread not found|TOPIC_(CLOSED|DELETED|ID_INVALID)", re.I)
_NO_RIGHT = re.compile(r"rights|_FORBIDDEN|CHAT_(ADMIN_REQUIRED|RESTRICTED)|_PRIVATE|BANNED", re.I)
_UNCLEAR = re.compile(r"group send failed", re.I)  # it does not say that no item arrived
_USUAL_WAIT_S = 30


def posted(reply: Reply | NoReply, bot: Bot) -> PostResult:
    """Judge the answer to a message."""
    if isinstance(reply, NoReply):
        return reply.as_result(bot.redact)
    if ids := _message_ids(reply):
        return Posted(ids)
    if chat := new_chat(reply):
        return Moved(chat)
    answer = _answer(reply, bot)
    if reply.is_success or reply.is_temporary or _UNCLEAR.search(answer.message):
        return Failed(answer, may_have_arrived=True)
    remedy = "Retry the delivery if the cause has passed, or discard it."
    return _route_fault(reply, bot) or rejected("Telegram refused the message", answer, remedy)


def unanswered(reply: Reply | NoReply, bot: Bot) -> Blocked | None:
    """Judge the answer to a question that posts nothing. None if it has a result."""
    if isinstance(reply, NoReply):
        return reply.as_fault(bot.redact)
    if reply.is_success and reply.value("ok") is True:
        return None
    answer = _answer(reply, bot)
    fault = None if reply.is_temporary else _route_fault(reply, bot)
    return fault or not_ready(f"Telegram is not ready ({describe(answer)})", answer)


def new_chat(reply: Reply | NoReply) -> str | None:
    """Return the id of the supergroup that a group has become."""
    chat = reply.value("parameters.migrate_to_chat_id") if isinstance(reply, Reply) else None
    return str(chat) if type(chat) is int else None


def _message_ids(reply: Reply) -> tuple[str, ...]:
    result = reply.value("result") if reply.is_success and reply.value("ok") else None
    messages = result if isinstance(result, list) else [result]
    ids = (each.get("message_id") for each in messages if isinstance(each, dict))
    return tuple(str(each) for each in ids if type(each) is int)


def _route_fault(reply: Reply, bot: Bot) -> Blocked | None:
    """Recognise a fault that every message of the route would meet."""
    route, answer = bot.route, _answer(reply, bot)
    said, words = f"({describe(answer)})", reply.text("description")
    if reply.status == 429:
        answer = replace(answer, retry_after_s=_wait_s(reply))
        problem = f"Telegram asks for a wait of {answer.retry_after_s} s"
        return Blocked("rate_limited", problem, "Sending resumes by itself.", answer)
    if reply.value("error_code") is None and reply.status != 413:
        remedy = fix_hint("apiBaseUrl", route.api_base_url)
        return Blocked("misconfigured", f"no Bot API server answers {said}", remedy, answer)
    if reply.status in (401, 404):
        remedy = f"Ask @BotFather for the bot's token. {token_remedy([route.bot_token])}"
        return Blocked("unauthorized", f"Telegram refused the bot's token {said}", remedy, answer)
    if _NO_CHAT.search(words):
        remedy = f"Add the bot to the chat, if it is not there. {fix_hint('chatId', route.chat_id)}"
        return Blocked("misconfigured", f"the bot cannot find the chat {said}", remedy, answer)
    if _NO_TOPIC.search(words):
        remedy = "Reopen the topic, or correct the route's threadId in the config."
        return Blocked("misconfigured", f"the topic takes no posts {said}", remedy, answer)
    if reply.status == 403 or _NO_RIGHT.search(words):
        problem = f"the bot may not post in the chat {said}"
        return Blocked("unauthorized", problem, GIVE_THE_RIGHT, answer)
    return None


def _wait_s(reply: Reply) -> int:
    asked = reply.value("parameters.retry_after")
    if isinstance(asked, int | float) and asked > 0:
        return math.ceil(min(asked, LONGEST_S))
    return reply.retry_after_s or _USUAL_WAIT_S


def _answer(reply: Reply, bot: Bot) -> Answer:
    return reply.answer("", bot.redact(reply.text("description")))
