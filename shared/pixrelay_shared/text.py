"""Small helpers for text that people read."""

import unicodedata

# These turn the rest of a line around. Other invisible characters belong to words and emoji.
_DIRECTION_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """Return `text` on one line, with nothing that a terminal would act on."""
    return "".join(
        ascii(each)[1:-1] if is_control(each) or each in _DIRECTION_CONTROLS else each
        for each in text
    )


def is_control(character: str) -> bool:
    """Tell a control character, or half of a surrogate pair."""
    return unicodedata.category(character) in ("Cc", "Cs")


def normalize(text: str) -> str:
    """Remove what comparisons ignore: case, character width and outer space."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
