"""Splits a work into Discord's messages: the embed, and then the pages that it cannot hold."""

from pixrelay_delivery.senders import chats
from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.events.delivery import Message
from pixrelay_shared.events.request import DeliveryRequested

# The kinds of message. Plans are stored, so each must keep its meaning.
EMBED, PAGES = "embed", "pages"

MOST_FILE_BYTES = 10 * 2**20
# Discord joins the pictures of embeds that share a URL, and hides all after the fourth.
MOST_IN_AN_EMBED = 4
_MOST_FILES = 10
_MOST_MESSAGE_BYTES = 24 * 2**20  # a request has 25 MiB, with its text
_SCALED_PAGE_BYTES = 4 * 2**20


def messages(request: DeliveryRequested, route: DiscordRoute) -> list[Message]:
    # Hidden pictures go beside the embed, so the first message has room for more of them.
    in_first = _MOST_FILES if chats.is_hidden(request, route.spoiler) else MOST_IN_AN_EMBED

    def fits(group: list[Attachment]) -> bool:
        room = _MOST_FILES if group[0].index else in_first
        return len(group) <= room and sum(map(allowance, group)) <= _MOST_MESSAGE_BYTES

    files = chats.files_of(request)
    first, *others = list(chats.groups(files, fits)) or [[]]
    label = f"the embed with {chats.pages_label(first)}" if len(files) > 1 else "the embed"
    return [
        _message(EMBED, label, first),
        *(_message(PAGES, chats.pages_label(group), group) for group in others),
    ]


def allowance(attachment: Attachment) -> int:
    """How many bytes the file has at most when it is sent."""
    if attachment.file.size <= MOST_FILE_BYTES:
        return attachment.file.size
    return MOST_FILE_BYTES if attachment.mime == "image/gif" else _SCALED_PAGE_BYTES


def _message(kind: str, label: str, group: list[Attachment]) -> Message:
    return Message(kind=kind, label=label, files=tuple(each.index for each in group))
