"""Reads the addresses of Pixiv's works, users and series, as people copy them."""

import re
from typing import Literal, NamedTuple
from unicodedata import normalize

AddressKind = Literal["illustration", "novel", "user", "novel_series", "manga_series"]

KIND_NAMES: dict[AddressKind, str] = {
    "illustration": "an illustration",
    "novel": "a novel",
    "user": "a user",
    "novel_series": "a series of novels",
    "manga_series": "a series of manga",
}

_LONGEST_TEXT = 2000
_ID = r"([1-9]\d{0,17})(?=$|[/?&#]|[.,;!]+$)"
_QUERY = r"\.php\?(?:[^#]*[&;])?"  # the semicolon ends an `&amp;` that was copied from HTML
_SITE = r"(?:[a-z]+\.)?pixiv\.net/(?:[a-z]{2}(?:[-_][a-z]{2,4})?/)?"
_PATHS: tuple[tuple[AddressKind, str], ...] = (
    ("illustration", rf"{_SITE}(?:artworks/|i/|(?:member_illust|index){_QUERY}illust_id=){_ID}"),
    ("illustration", rf"pixiv://illusts/{_ID}"),
    ("illustration", r"i\.pximg\.net/\S*img-[a-z-]+/img/(?:\d+/){6}([1-9]\d{0,17})[-_]"),
    ("novel", rf"(?:{_SITE}(?:n/|novel/show{_QUERY}id=)|pixiv://novels/){_ID}"),
    ("novel_series", rf"{_SITE}(?:novel/series/|(?:novel/)?series{_QUERY}id=){_ID}"),
    ("manga_series", rf"{_SITE}users?/\d+/series/{_ID}"),
    ("user", rf"(?:{_SITE}(?:users?|u)/|pixiv://users/){_ID}"),
    ("user", rf"{_SITE}(?:novel/)?(?:member|member_illust|bookmark){_QUERY}id={_ID}"),
)
_FORMS = [(kind, re.compile(rf"(?:https?://|//)?{path}", re.ASCII)) for kind, path in _PATHS]
# The app shares an address after the title, and chats and Markdown put it in brackets.
_BETWEEN_WORDS = re.compile(r"[^!-~]|[<>()\[\]\"'|]|[,:;!](?=http)")


class Address(NamedTuple):
    """What an address on Pixiv points at."""

    kind: AddressKind
    id: int


def parse_address(text: str) -> Address | None:
    """Return what the address in `text` points at, or None if it holds none, or several.

    A bare id is no address, since it does not say what kind of thing it names.
    """
    if len(text) > _LONGEST_TEXT:
        return None
    words = _BETWEEN_WORDS.split(normalize("NFKC", text).lower())
    found = {address for word in words if (address := _parse_word(word))}
    return found.pop() if len(found) == 1 else None


def _parse_word(word: str) -> Address | None:
    for kind, form in _FORMS:
        if match := form.match(word):
            return Address(kind, int(match[1]))
    return None
