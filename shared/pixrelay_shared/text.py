"""Small helpers for text that people read."""

import unicodedata


def printable(text: str) -> str:
    """Return `text` on one line, with nothing that a terminal would act on."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in text
    )


def normalize(text: str) -> str:
    """Remove what comparisons ignore: case, character width and outer space."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
