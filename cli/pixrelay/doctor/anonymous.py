"""Reduces Pixiv's replies to their form, so that they can go into a public bug report.

A value is kept only if it is known to be harmless, since a field that Pixiv adds tomorrow may be
personal. Works and artists are disguised too: they show whom the account follows.
"""

import json
import re
from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

_SECRET_KEY = re.compile("token|secret|password|session|cookie|mail_address", re.IGNORECASE)
_RELATIONS = ("is_bookmarked", "is_followed", "is_muted")
_MESSAGES = ("message", "user_message", "reason", "error")
_PLAIN = (
    *("type", "token_type", "file", "restrict", "restriction_attributes", "mode", "sort", "filter"),
    *("search_target", "offset", "last_order", "viewer_version", "merge_plain_keyword_results"),
    "include_translated_tag_results",
)
_COUNT_KEY = re.compile(
    r"^total_|count$|length$|restrict$|type$|level$|^(?:width|height|delay|page|code|sl|expires_in"
    r"|search_span_limit|illust_book_style|comment_access_control)$",
    re.IGNORECASE,
)
_PIXIV_URL = re.compile(r"https://[a-z.-]+\.(?:pixiv|pximg)\.net/\S*")
_PATH_WORDS = re.compile(
    r"v\d|c|p\d+|\d+x\d+|(?:master|square|custom|ugoira)[\dx]*|img|original|zip|jpe?g|png|gif|webp"
    r"|illusts?|novels?|user|search|popular|preview|autocomplete|ranking|detail|series|follow"
    r"|bookmarks|related|metadata|webview|ajax|auth|token|common|images|limit|cover|thumb|profile"
)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d)?(Z|[+-]\d\d:\d\d)?")
_PAGE_PARTS = re.compile(
    r"""(</?[a-zA-Z]{1,10}\b|[{,]\s{0,20}\\?["']?[a-zA-Z_]{1,30}\\?["']?\s?:)"""
    r"""|(?:\\[a-z/]|[^\s<>{}\[\]"',:;=()\\])+"""
)
_LONGEST_TEXT, _LONGEST_PAGE, _DEEPEST = 60, 2**16, 30


class Disguise:
    """Disguises the replies of one check. An id gets the same stand-in in all of them."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        """`redact` removes the account's secrets and names from error messages, which are kept."""
        self._redact = redact
        self._ids: dict[str, int] = {"0": 0}  # the id of a deleted user, which means something

    def body(self, content: bytes) -> object:
        text = content.decode("utf-8-sig", errors="replace")
        try:
            return self._value("", json.loads(text, strict=False), ())
        except (ValueError, RecursionError):
            # Of a web page, only the tags and the keys in its scripts are left.
            return _PAGE_PARTS.sub(lambda part: part[1] or "x", self._redact(text))[:_LONGEST_PAGE]

    def url(self, address: str) -> str:
        url = urlsplit(address)
        path = re.sub(r"/\d{4}(?:/\d\d){5}/", "/", url.path)
        path = re.sub(r"[^/_.-]+", lambda part: self._in_path(part[0]), path)
        pairs = parse_qsl(url.query)
        query = [(self._name(key), self._text(key, value, ())) for key, value in pairs]
        return url._replace(path=path, query=urlencode(query), fragment="").geturl()

    def _value(self, key: str, value: object, parents: tuple[str, ...]) -> object:
        if len(parents) > _DEEPEST:
            return "..."
        match value:
            case dict():
                return {
                    self._name(name): self._value(name, each, (*parents, key))
                    for name, each in value.items()
                }
            case list():
                return [self._value(key, each, (*parents, key)) for each in value]
            case bool():
                return value and key not in _RELATIONS
            case int() | float():
                return value if _COUNT_KEY.search(key) else int(self._id(str(value)))
            case str():
                return self._text(key, value, parents)
        return None

    def _text(self, key: str, text: str, parents: tuple[str, ...]) -> str:
        if key in _PLAIN and re.fullmatch(r"[\w.-]{0,30}", text, re.ASCII):
            return text
        if _SECRET_KEY.search(key):
            return text and "***"
        is_error = parents == ("",) or "error" in parents or "errors" in parents
        if key in _MESSAGES and is_error:
            return self._redact(text)[:300]
        if _PIXIV_URL.fullmatch(text):
            return self.url(text)
        if moment := _MOMENT.fullmatch(text):
            return f"2000-01-01{'T00:00:00' if moment[1] else ''}{moment[2] or ''}"
        if text.isdigit():
            return self._id(text)
        # Punctuation stays, so that a new format of a date or an address can be recognised.
        masked = re.sub(r"[^\s!-/:-@\[-^`{-~]+", lambda run: "0" if run[0].isdigit() else "x", text)
        return masked[:_LONGEST_TEXT]

    def _in_path(self, part: str) -> str:
        if _PATH_WORDS.fullmatch(part):
            return part
        return self._id(part) if part.isdigit() else "x"

    def _id(self, id: str) -> str:
        return str(self._ids.setdefault(id, len(self._ids)))

    def _name(self, key: str) -> str:
        """Keep a field's name. In a map, the keys may be ids or tags instead."""
        is_name = re.fullmatch(r"(?!\d+$)[\w\[\]]{1,40}", key, re.ASCII)
        return key if is_name else self._id(key)
