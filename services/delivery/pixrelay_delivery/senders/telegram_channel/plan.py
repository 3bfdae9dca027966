"""Splits a work into Telegram's messages. No I/O."""

from collections.abc import Iterator, Sequence

from pixrelay_delivery.senders import attachments, chats
from pixrelay_delivery.senders.attachments import Attachment
from pixrelay_delivery.senders.pictures.limits import PictureLimits
from pixrelay_shared.config.routes.telegram_channel import TelegramChannelRoute
from pixrelay_shared.events.delivery import Message
from pixrelay_shared.events.request import DeliveryRequested

PHOTO = PictureLimits(max_bytes=10_000_000, max_sides=10_000, max_ratio=20)
MOST_FILE_BYTES = 50 * 2**20
_MOST_IN_AN_ALBUM = 10
# A file's limit binds a whole request too. The margin is for pages that grow when scaled.
_MOST_ALBUM_BYTES = 40_000_000

# The kinds of message. Plans are stored, so each must keep its meaning.
PHOTOS, COVER, ANIMATION, DOCUMENTS = "photos", "cover", "animation", "documents"


def messages(
    request: DeliveryRequested, route: TelegramChannelRoute, *, with_cover: bool
) -> list[Message]:
    files = attachments.of(request)
    if request.work.type == "novel":
        cover = [Message(kind=COVER, label="the cover")] if with_cover else []
        return [*cover, Message(kind=DOCUMENTS, label="the novel's text", files=(0,))]
    if is_ugoira(files):
        return [Message(kind=ANIMATION, label="the animation", files=(0,))]
    planned = [_message(PHOTOS, "", album) for album in _albums(files, PHOTO.max_bytes)]
    # A document cannot be put behind a spoiler, and Telegram shows a thumbnail of it.
    if route.originals and not chats.is_hidden(request, route.spoiler):
        fitting = [each for each in files if each.file.size <= MOST_FILE_BYTES]
        too_large = [each.dropped("too_large") for each in files if each not in fitting]
        attachments.log_dropped(too_large, request)
        albums = _albums(fitting, MOST_FILE_BYTES)
        planned += [_message(DOCUMENTS, "the original of ", album) for album in albums]
    return planned


def is_ugoira(files: Sequence[Attachment]) -> bool:
    """An ugoira is stored as one GIF. Unlike a page that is a GIF, it has no address on Pixiv."""
    return len(files) == 1 and files[0].mime == "image/gif" and files[0].asset is None


def _albums(files: Sequence[Attachment], most_bytes_each: int) -> Iterator[list[Attachment]]:
    def fits(album: list[Attachment]) -> bool:
        size = sum(min(each.file.size, most_bytes_each) for each in album)
        return len(album) <= _MOST_IN_AN_ALBUM and size <= _MOST_ALBUM_BYTES

    return chats.groups(files, fits)


def _message(kind: str, prefix: str, album: list[Attachment]) -> Message:
    label = prefix + chats.pages_label(album)
    # Telegram counts each item of an album as a message.
    return Message(kind=kind, label=label, files=tuple(it.index for it in album), cost=len(album))
