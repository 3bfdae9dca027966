"""Spells a planned message as a call of the Bot API. No I/O."""

from collections.abc import Sequence
from typing import Any

import msgspec

from pixrelay_delivery.senders import chats
from pixrelay_delivery.senders.base import Posting
from pixrelay_delivery.senders.telegram_channel import plan
from pixrelay_delivery.senders.telegram_channel.bot import Bot
from pixrelay_delivery.senders.telegram_channel.captions import caption
from pixrelay_delivery.senders.uploads import FormBody, Upload

_MEDIA_TYPES = {
    plan.PHOTOS: "photo",
    plan.COVER: "photo",
    plan.ANIMATION: "animation",
    plan.DOCUMENTS: "document",
}


def call(posting: Posting, uploads: Sequence[Upload], bot: Bot) -> tuple[str, FormBody]:
    """Return the method's name and its request's body."""
    request, route, media_type = posting.request, bot.route, _MEDIA_TYPES[posting.message.kind]
    fields: dict[str, Any] = {"chat_id": bot.chat}
    if route.thread_id:
        fields["message_thread_id"] = route.thread_id
    is_hidden = media_type != "document" and chats.is_hidden(request, route.spoiler)
    spoiler = {"has_spoiler": True} if is_hidden else {}
    template = chats.reminder(posting) if posting.earlier and route.caption else route.caption
    words = msgspec.to_builtins(caption(template, request))
    if len(uploads) == 1:
        body = _body([(media_type, uploads[0])], fields | spoiler | words)
        return f"send{media_type.title()}", body
    files = [(f"file{number}", upload) for number, upload in enumerate(uploads)]
    media = [{"type": media_type, "media": f"attach://{name}"} | spoiler for name, _ in files]
    # Apps show an album's one caption beneath it, but a document's beneath that document.
    media[-1 if media_type == "document" else 0] |= words
    return "sendMediaGroup", _body(files, fields | {"media": media})


def _body(files: list[tuple[str, Upload]], fields: dict[str, Any]) -> FormBody:
    def text(value: object) -> str:
        return value if isinstance(value, str) else msgspec.json.encode(value).decode()

    return FormBody(files, [(name, text(value)) for name, value in fields.items() if value])
