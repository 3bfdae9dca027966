"""Examines a discord route for `pixrelay doctor`. It only reads."""

from pixrelay_delivery.senders.checkup import TRY_A_WORK, Checkup
from pixrelay_delivery.senders.discord.answers import UNKNOWN_CHANNEL, route_fault, webhook_fault
from pixrelay_delivery.senders.discord.endpoint import HEADERS, Webhook
from pixrelay_delivery.senders.replies import Reply
from pixrelay_shared.config.routes.discord import DiscordRoute


async def examine(route: DiscordRoute, checkup: Checkup) -> None:
    webhook = Webhook(route, checkup.setup)
    reply = await checkup.ask("GET", webhook.url, HEADERS)
    if not (checkup.passes(webhook_fault(reply, webhook)) and isinstance(reply, Reply)):
        return
    name, channel = webhook.redact(reply.text("name")), reply.text("channel_id")
    checkup.report("ok", f'Discord accepts its webhook "{name}", of the channel {channel}', "")
    if webhook.thread_id == channel:
        message = "its threadId is the id of the webhook's channel, not of a thread"
        checkup.report("failure", message, "Remove threadId, or give it the id of a thread.")
    elif webhook.thread_id:
        await _examine_thread(webhook, webhook.thread_id, checkup)
    elif route.thread_name:
        message = "only a real post can show that its channel is a forum, as threadName needs"
        checkup.report("unknown", message, TRY_A_WORK)


async def _examine_thread(webhook: Webhook, id: str, checkup: Checkup) -> None:
    """Ask for a message in the thread. A webhook can read no thread, but is told of a wrong one."""
    url = webhook.url.copy_with(path=f"{webhook.url.path}/messages/{id}", params={"thread_id": id})
    reply = await checkup.ask("GET", url, HEADERS)
    if isinstance(reply, Reply) and reply.text("code") == UNKNOWN_CHANNEL:
        checkup.passes(route_fault(reply, webhook))
    else:
        checkup.report("unknown", "only a real post can show that its thread is open", TRY_A_WORK)
