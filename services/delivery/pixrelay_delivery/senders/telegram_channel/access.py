"""Asks whether a bot may post in its chat, and posts nothing. A paused lane and `doctor` do so."""

from collections.abc import Awaitable, Callable

import httpx

from pixrelay_delivery.senders.checkup import TRY_A_WORK, Checkup
from pixrelay_delivery.senders.replies import NoReply, Reply
from pixrelay_delivery.senders.telegram_channel.answers import GIVE_THE_RIGHT, new_chat, unanswered
from pixrelay_delivery.senders.telegram_channel.bot import Bot
from pixrelay_shared.config.routes.telegram_channel import TelegramChannelRoute
from pixrelay_shared.deliveries.results import Blocked

Get = Callable[[httpx.URL], Awaitable[Reply | NoReply]]

_OTHER_RIGHTS = {
    "can_send_documents": "files, so a novel or an original",
    "can_send_other_messages": "GIFs, so an ugoira",
}


async def fault(bot: Bot, get: Get) -> Blocked | None:
    """Return what keeps the bot from posting, as far as Telegram tells."""
    chat = await get(bot.url("getChat", chat_id=bot.chat))
    if new_chat(chat):
        return None  # the next message learns of the move, and the lane records it
    if found := unanswered(chat, bot):
        return found
    assert isinstance(chat, Reply)
    lacking = await _lacking(bot, chat, get)
    return lacking if isinstance(lacking, Blocked) else _topic_fault(bot, chat)


async def examine(route: TelegramChannelRoute, checkup: Checkup) -> None:
    async def get(url: httpx.URL) -> Reply | NoReply:
        return await checkup.ask("GET", url)

    def accepted(reply: Reply | NoReply, success: str, *paths: str) -> Reply | None:
        name = bot.redact(reply.text(*paths)) if isinstance(reply, Reply) else ""
        is_fine = checkup.passes(unanswered(reply, bot), success.format(name))
        return reply if is_fine and isinstance(reply, Reply) else None

    bot = Bot(route, checkup.setup)
    if not accepted(await get(bot.url("getMe")), "the token is that of @{}", "result.username"):
        return
    reply = await get(bot.url("getChat", chat_id=bot.chat))
    if moved := new_chat(reply):
        remedy = f"pixrelay follows it. To end this warning, make chatId {moved}."
        checkup.report("warning", "the group has become a supergroup", remedy)
        bot = Bot(route.moved_to(moved), checkup.setup)
        reply = await get(bot.url("getChat", chat_id=bot.chat))
    if not (chat := accepted(reply, 'the chat is "{}"', "result.title", "result.first_name")):
        return
    lacking = await _lacking(bot, chat, get)
    if isinstance(lacking, Blocked):
        checkup.passes(lacking)
        return
    checkup.passes(_topic_fault(bot, chat), "the bot may post there")
    for what in lacking:
        message = f"the bot may not send {what} would pause the route"
        checkup.report("warning", message, GIVE_THE_RIGHT)
    if route.thread_id and not _topic_fault(bot, chat):
        checkup.report("unknown", "only a real post can test its threadId", TRY_A_WORK)


async def _lacking(bot: Bot, chat: Reply, get: Get) -> Blocked | list[str]:
    """Return why the bot may not post photos, or else the other things that it may not send."""
    if (kind := chat.text("result.type")) == "private":
        return []
    member = await get(bot.url("getChatMember", chat_id=bot.chat, user_id=bot.id))
    if found := unanswered(member, bot):
        return found
    assert isinstance(member, Reply)
    status = member.text("result.status")

    def may(right: str) -> bool:
        if status in ("left", "kicked") or member.value("result.is_member") is False:
            return False
        if kind == "channel":
            return member.value("result.can_post_messages") is True
        own, everyones = member.value(f"result.{right}"), chat.value(f"result.permissions.{right}")
        return status == "administrator" or False not in (own, everyones)

    if not may("can_send_photos"):
        problem = f"the bot may not post in the chat (its status there is {bot.redact(status)})"
        return Blocked("unauthorized", problem, GIVE_THE_RIGHT)
    return [what for right, what in _OTHER_RIGHTS.items() if not may(right)]


def _topic_fault(bot: Bot, chat: Reply) -> Blocked | None:
    if bot.route.thread_id and chat.text("result.type") in ("channel", "group"):
        remedy = "Remove the route's threadId from the config."
        return Blocked("misconfigured", "it has a threadId, but the chat has no topics", remedy)
    return None
