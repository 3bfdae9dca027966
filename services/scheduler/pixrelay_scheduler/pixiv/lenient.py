"""Reads JSON of no guaranteed shape. A value of the wrong type counts as absent."""

import json
import re
from collections.abc import Mapping, Sequence

from pixrelay_scheduler.pixiv.errors import BadReply

Fields = Mapping[str, object]

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_BIGINT_MAX = 2**63 - 1

# msgspec would reject a whole listing over one lone surrogate or control character in a title.
_DECODER = json.JSONDecoder(strict=False)


def parse(document: str | bytes, *, start: int = 0) -> Fields:
    """Parse the JSON object that begins at `start`, and ignore what follows it."""
    if isinstance(document, bytes):
        document = document.decode("utf-8-sig", errors="replace").lstrip()
    try:
        value, _ = _DECODER.raw_decode(document, start)
    except (ValueError, RecursionError):
        raise BadReply("Pixiv's reply is not valid JSON") from None
    if not isinstance(value, dict):
        raise BadReply("Pixiv's reply is not a JSON object")
    return value


def fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def items(value: object) -> Sequence[object]:
    return value if isinstance(value, list) else ()


def text(value: object) -> str:
    """Read text that UTF-8 and Postgres can hold: no NUL, and U+FFFD for half a surrogate pair."""
    if isinstance(value, str):
        return _LONE_SURROGATE.sub("\ufffd", value).replace("\0", "")
    return str(value) if type(value) is int else ""


def natural(value: object) -> int | None:
    """Read a whole number from 0 that fits in a bigint, whether sent as a number or a string."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,19}", value):
        value = int(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value <= _BIGINT_MAX else None


def url(*candidates: object) -> str | None:
    """Return the first candidate that is an HTTP URL."""
    texts = (text(candidate).strip() for candidate in candidates)
    return next((found for found in texts if found.startswith(("https://", "http://"))), None)
