"""Fills in a caption. Its links are entities, so no markup is parsed and nothing is escaped."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_delivery.senders.chats import one_line, utf16_length, utf16_start
from pixrelay_shared.config.templates import TEMPLATE_VARIABLES
from pixrelay_shared.events.request import DeliveryRequested

# Telegram counts code points. UTF-16 units are never fewer, and entities need them anyway.
_LONGEST_CAPTION = 1024
_LONGEST_HASHTAG = 64  # some of Telegram's apps link no longer one
_MOST_LINKS = 50
_TITLES = ("title", "displayTitle", "seriesTitle")
_PLACEHOLDER = re.compile(r"(#?)\{\{(" + "|".join(TEMPLATE_VARIABLES) + r")\}\}")


class Entity(Struct, frozen=True, kw_only=True):
    """A part of a caption that is a link. Its numbers count UTF-16 units."""

    type: str = "text_link"
    offset: int
    length: int
    url: str


class Caption(Struct, frozen=True):
    """A caption, with the Bot API's names."""

    caption: str
    caption_entities: list[Entity]


class _Piece(Struct, frozen=True):
    """A variable's value, or the template's text between two."""

    text: str
    url: str = ""
    is_tags: bool = False


def caption(template: str, request: DeliveryRequested) -> Caption:
    link = request.parcel.variables.get("link", "")
    text, entities = "", []
    for piece in _fitted(list(_pieces(template, request)), keep=_Piece(link)):
        if piece.url and piece.text:
            entities.append(
                Entity(offset=utf16_length(text), length=utf16_length(piece.text), url=piece.url)
            )
        text += piece.text
    return Caption(text, entities[:_MOST_LINKS])


def hashtag(tag: str) -> str:
    """Spell a tag so that Telegram links all of it, or return "" if nothing of it is left.

    A hashtag has only letters, digits and `_`, and at least one letter.
    """
    kinds = ((each, unicodedata.category(each)) for each in unicodedata.normalize("NFKC", tag))
    kept = "".join(c if k[0] == "L" or k == "Nd" else " " for c, k in kinds if k[0] != "M")
    name = "_".join(kept.split())[:_LONGEST_HASHTAG]
    if name and not any(map(str.isalpha, name)):
        name = f"tag_{name}"[:_LONGEST_HASHTAG]
    return name and f"#{name}"


def _pieces(template: str, request: DeliveryRequested) -> Iterator[_Piece]:
    values = request.parcel.variables | {"idempotencyKey": request.idempotency_key}
    # Telegram finds no @name, /command or address inside a link, so Pixiv's text stays text.
    links = dict.fromkeys((*_TITLES, "author"), values.get("link", ""))
    if request.work.author_id:
        links["author"] = f"https://www.pixiv.net/users/{request.work.author_id}"
    end = 0
    for found in _PLACEHOLDER.finditer(template):
        yield _Piece(template[end : found.start()])
        end, (sign, name) = found.end(), found.groups()
        value = values.get(name, "")
        if name == "workTags":
            yield _hashtags(request.work.tags)
        elif sign:
            yield _hashtags([value])
        else:
            yield _Piece(one_line(value), links.get(name, ""))
    yield _Piece(template[end:])


def _hashtags(tags: Iterable[str]) -> _Piece:
    return _Piece(" ".join(dict.fromkeys(filter(None, map(hashtag, tags)))), is_tags=True)


def _fitted(pieces: list[_Piece], *, keep: _Piece) -> list[_Piece]:
    """Cut the longest pieces to one length, so that the short ones and `keep` stay whole."""
    kept = pieces.index(keep) if keep in pieces else None
    room = _LONGEST_CAPTION - (0 if kept is None else utf16_length(keep.text))
    lengths = sorted(utf16_length(piece.text) for n, piece in enumerate(pieces) if n != kept)
    for done, length in enumerate(lengths):
        if length > (share := room // (len(lengths) - done)):
            return [piece if n == kept else _cut(piece, share) for n, piece in enumerate(pieces)]
        room -= length
    return pieces


def _cut(piece: _Piece, most: int) -> _Piece:
    if utf16_length(piece.text) <= most:
        return piece
    if piece.is_tags:  # half of a hashtag would be another one
        return replace(piece, text=utf16_start(piece.text, most + 1).rpartition(" ")[0])
    ending = "…" + piece.text[-1] * piece.text[-1].isspace()  # which may set the link apart
    return replace(
        piece, text=utf16_start(utf16_start(piece.text, most - len(ending)) + ending, most)
    )
