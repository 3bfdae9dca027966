"""Splits a work into Telegram's messages. No I/O."""

from collections.abc import Iterator, Sequence

from pixrelay_delivery.senders import attachments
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
    if route.originals and not is_hidden(request, route):
        fitting = [each for each in files if each.file.size <= MOST_FILE_BYTES]
        too_large = [each.dropped("too_large") for each in files if each not in fitting]
        attachments.log_dropped(too_large, request)
        albums = _albums(fitting, MOST_FILE_BYTES)
        planned += [_message(DOCUMENTS, "the original of ", album) for album in albums]
    return planned


def is_ugoira(files: Sequence[Attachment]) -> bool:
    """An ugoira is stored as one GIF. Unlike a page that is a GIF, it has no address on Pixiv."""
    return len(files) == 1 and files[0].mime == "image/gif" and files[0].asset is None


def is_hidden(request: DeliveryRequested, route: TelegramChannelRoute) -> bool:
    is_restricted = request.parcel.variables.get("spoiler") == "true"
    return route.spoiler == "always" or (route.spoiler == "auto" and is_restricted)


def _albums(files: Sequence[Attachment], most_bytes_each: int) -> Iterator[list[Attachment]]:
    album: list[Attachment] = []
    for each in files:
        size = sum(min(it.file.size, most_bytes_each) for it in (*album, each))
        if album and (len(album) == _MOST_IN_AN_ALBUM or size > _MOST_ALBUM_BYTES):
            yield album
            album = []
        album.append(each)
    if album:
        yield album


def _message(kind: str, prefix: str, album: list[Attachment]) -> Message:
    first, last = album[0].index + 1, album[-1].index + 1
    label = prefix + (f"page {first}" if first == last else f"pages {first} to {last}")
    # Telegram counts each item of an album as a message.
    return Message(kind=kind, label=label, files=tuple(it.index for it in album), cost=len(album))
