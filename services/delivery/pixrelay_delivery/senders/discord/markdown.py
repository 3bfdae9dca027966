"""Keeps Pixiv's text from acting as Discord's Markdown, and within Discord's lengths."""

import re

# `<` starts a mention, and `:` an emoji or a link. Then come an invite, a heading and the lists.
_MARKUP = re.compile(r"[\\*_~`|<>\[\]()@:]|(?<=\.gg)/|^[#+-]|(?<=\d)\.(?=\s|$)", re.IGNORECASE)
_BREAKS = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029]+")


def one_line(text: str) -> str:
    """Return text for a place in which Discord reads no Markdown, such as an author's name."""
    return _BREAKS.sub(" ", text).strip()


def escaped(text: str) -> str:
    """Return Markdown that shows as `text`, on one line."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def cut(text: str, limit: int) -> str:
    """Shorten text to `limit` UTF-16 units, which fits however Discord counts an emoji."""
    units = text.encode("utf-16-le", errors="replace")
    if len(units) <= 2 * limit:
        return text
    kept = units[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore")
    return kept.rstrip("\\") + "…"  # or the cut could leave half of an escape
