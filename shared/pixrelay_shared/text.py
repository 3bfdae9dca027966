"""Small helpers for text that people read."""

from unicodedata import category


def printable(text: str) -> str:
    """Return `text` on one line, with nothing that a terminal would act on."""
    return "".join(
        ascii(character)[1:-1] if category(character) in ("Cc", "Cs") else character
        for character in text
    )


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
