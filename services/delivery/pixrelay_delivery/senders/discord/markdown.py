"""Keeps Pixiv's text from acting as Discord's Markdown, and within Discord's lengths."""

import re

from pixrelay_delivery.senders.chats import one_line, utf16_length, utf16_start

# `<` starts a mention, and `:` an emoji or a link. Then come an invite, a heading and the lists.
_MARKUP = re.compile(r"[\\*_~`|<>\[\]()@:]|(?<=\.gg)/|^[#+-]|(?<=\d)\.(?=\s|$)", re.IGNORECASE)


def escaped(text: str) -> str:
    """Return Markdown that shows as `text`, on one line."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def cut(text: str, limit: int) -> str:
    """Shorten text to `limit` UTF-16 units, which fits however Discord counts an emoji."""
    if utf16_length(text) <= limit:
        return text
    return utf16_start(text, limit - 1).rstrip("\\") + "…"  # never half of an escape
