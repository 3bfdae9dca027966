"""Splits a work into Discord's messages: the embed, and then the pages that it cannot hold."""

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_shared.events.delivery import Message
from pixrelay_shared.events.request import DeliveryRequested

EMBED, PAGES = "embed", "pages"

MAX_FILE_BYTES = 10 * 2**20
_MAX_FILES = 10
_MAX_MESSAGE_BYTES = 24 * 2**20  # a request has 25 MiB, with its text
# Discord joins the pictures of embeds that share a URL, and hides all after the fourth.
_MAX_IN_EMBED = 4
_SCALED_PAGE_BYTES = 4 * 2**20


def is_hidden(request: DeliveryRequested) -> bool:
    return request.parcel.variables.get("spoiler") == "true"


def files_of(request: DeliveryRequested) -> list[Attachment]:
    """The files that are posted. A novel's archive is there only for another route."""
    return [each for each in attachments.of(request) if each.mime != "application/zip"]


def allowance(attachment: Attachment) -> int:
    """How many bytes the file has at most when it is sent."""
    if attachment.file.size <= MAX_FILE_BYTES:
        return attachment.file.size
    return MAX_FILE_BYTES if attachment.mime == "image/gif" else _SCALED_PAGE_BYTES


def split(request: DeliveryRequested) -> list[Message]:
    # Hidden pictures go beside the embed, so the first message has room for more of them.
    room = _MAX_FILES if is_hidden(request) else _MAX_IN_EMBED
    groups: list[list[Attachment]] = [[]]
    for each in files_of(request):
        size = sum(map(allowance, [*groups[-1], each]))
        if len(groups[-1]) == room or size > _MAX_MESSAGE_BYTES:
            groups.append([])
            room = _MAX_FILES
        groups[-1].append(each)
    return [
        Message(
            kind=PAGES if number else EMBED,
            label=_pages(group) if number else _embed_label(request, group),
            files=tuple(each.index for each in group),
        )
        for number, group in enumerate(groups)
    ]


def _embed_label(request: DeliveryRequested, group: list[Attachment]) -> str:
    has_pages = request.work.type == "illustration" and len(request.parcel.files) > 1
    return f"the embed with {_pages(group)}" if has_pages else "the embed"


def _pages(group: list[Attachment]) -> str:
    first, last = group[0].index + 1, group[-1].index + 1
    return f"page {first}" if first == last else f"pages {first} to {last}"
