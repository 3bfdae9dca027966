"""Builds a webhook's message within the route's capabilities."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from pixrelay_delivery.senders import attachments
from pixrelay_delivery.senders.attachments import Attachment, Dropped
from pixrelay_shared.config.routes.base import Capabilities
from pixrelay_shared.config.routes.webhook import WebhookRoute
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import Failure

Json = dict[str, object]

_SMALLEST_ALBUM = 2
# A media item stands in `media`, and again in `parts`.
_COPIES = 2
_REMEDY = "and retry, or discard the delivery."


class Message(Struct, frozen=True, kw_only=True):
    """The texts and files that are sent, and what was left out."""

    texts: list[str]
    media: list[Attachment]
    dropped: list[Dropped]


def compose(request: DeliveryRequested, route: WebhookRoute) -> Message:
    limits, offered = route.capabilities, attachments.of(request)
    takes = {"image": limits.image, "video": limits.video, "file": limits.file}
    dropped = [each.dropped("unsupported") for each in offered if takes[each.kind] is False]
    supported = [each for each in offered if takes[each.kind] is not False]
    media, over = attachments.within_limits(supported, limits)
    dropped += over

    title, link = _title(request), _link(request)
    text = "\n".join(filter(None, (title, link)))
    room = _room(limits, is_caption=bool(media)) or len(text)
    if limits.text is False:
        return Message(texts=[], media=media, dropped=[Dropped("text", "unsupported"), *dropped])
    if len(text) <= room or limits.truncate_policy == "error":
        texts = [text]
    elif limits.truncate_policy == "truncate":
        texts, dropped = [_truncated(title, link, room)], [Dropped("text", "truncated"), *dropped]
    else:
        lines = (line for line in (title, link) if line)
        texts = [line[at : at + room] for line in lines for at in range(0, len(line), room)]
    return Message(texts=texts, media=media, dropped=dropped)


def objection(message: Message, route: WebhookRoute) -> Failure | None:
    """Why the message cannot be sent on this route."""
    if not message.texts and not message.media:
        detail = "the route's capabilities leave nothing of it to send"
        return Failure("configuration_error", detail, f"Loosen them {_REMEDY}")
    room = _room(route.capabilities, is_caption=bool(message.media))
    if room and (length := max(map(len, message.texts), default=0)) > room:
        detail = f"its text has {length} characters, and the route takes {room}"
        return Failure("delivery_failed", detail, f"Change the route's truncatePolicy {_REMEDY}")
    inline = _COPIES * sum(4 * -(-each.file.size // 3) for each in message.media)
    if route.media_transport == "base64" and 0 < (route.max_inline_bytes or 0) < inline:
        detail = (
            f"its files take {inline} bytes as base64 in `media` and `parts`, "
            f"and the route's maxInlineBytes is {route.max_inline_bytes}"
        )
        return Failure("delivery_failed", detail, f"Raise the limit {_REMEDY}")
    return None


def document(
    request: DeliveryRequested,
    route: WebhookRoute,
    message: Message,
    locate: Callable[[Attachment], str],
) -> Json:
    """`locate` gives an attachment's `path` or `dataBase64`."""
    work, delivery, variables = request.work, request.delivery, request.parcel.variables
    place = "path" if route.media_transport == "reference" else "dataBase64"
    media = [_item(each) | {place: locate(each)} for each in message.media]
    return {
        "schemaVersion": 1,
        "idempotencyKey": request.idempotency_key,
        "deliveryTarget": delivery.route,
        "work": {
            "id": str(work.id),
            "type": work.type,
            "title": _title(request),
            "sourceUrl": _link(request),
            "spoiler": variables.get("spoiler") == "true",
            "tags": work.tags,
        },
        "message": {
            "text": message.texts[0] if message.texts else "",
            "mediaTransport": route.media_transport,
            "parts": [*_text_parts(message.texts), *_media_parts(media, route.capabilities)],
            "media": media,
            "dropped": message.dropped,
        },
        "delivery": {
            "idempotencyKey": request.idempotency_key,
            "slotId": delivery.slot_id,
            "targetId": delivery.target_id,
            "executionId": variables.get("executionId", delivery.slot_id),
            "triggerSource": variables.get("triggerSource", ""),
        },
    }


def _title(request: DeliveryRequested) -> str:
    return request.parcel.variables.get("title", request.work.title)


def _link(request: DeliveryRequested) -> str:
    return request.parcel.variables.get("link", "")


def _room(limits: Capabilities, *, is_caption: bool) -> int | None:
    lengths = (limits.max_text_length, limits.max_caption_length if is_caption else None)
    return min(filter(None, lengths), default=None)


def _truncated(title: str, link: str, room: int) -> str:
    """Shorten the title first, since half a link is of no use."""
    ending = f"…\n{link}"
    if link and len(ending) < room:
        return title[: room - len(ending)] + ending
    if link and len(link) <= room:
        return link
    return title if len(title) <= room else f"{title[: room - 1]}…"


def _item(attachment: Attachment) -> Json:
    item: Json = {"kind": attachment.kind, "mime": attachment.mime, "size": attachment.file.size}
    if asset := attachment.asset:
        item |= {"sourceUrl": asset.source_url, "assetId": asset.asset_id}
    return item


def _text_parts(texts: list[str]) -> list[Json]:
    if len(texts) == 1:
        return [{"kind": "text"}]
    return [{"kind": "text", "text": text} for text in texts]


def _media_parts(media: list[Json], limits: Capabilities) -> Iterator[Json]:
    kinds = () if limits.album is False else ("image", "video")
    visual = [i for i, item in enumerate(media) if item["kind"] in kinds]
    size = limits.album_max or len(visual) or 1
    smallest = limits.album_min or _SMALLEST_ALBUM
    groups = [visual[at : at + size] for at in range(0, len(visual), size)]
    album_of = {i: n for n, group in enumerate(groups) if len(group) >= smallest for i in group}
    for i, item in enumerate(media):
        if i in album_of:
            yield {"kind": "album", "album": album_of[i], "media": item}
        else:
            yield {"kind": item["kind"], "media": item}
