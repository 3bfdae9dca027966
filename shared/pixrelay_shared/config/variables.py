"""Finds and expands `${NAME}` references to the environment."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pixrelay_shared.errors import PixrelayError

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


class UnsetVariable(PixrelayError):
    """The config refers to a variable that the environment lacks."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"the config refers to ${{{name}}}, which is not set",
            remedy=f"Set {name} in the .env file, or in the environment and restart.",
        )
        self.name = name


def references(text: str) -> list[str]:
    """The names of the environment variables that `text` refers to."""
    return _REFERENCE.findall(text)


class Piece(NamedTuple):
    """A part of an expanded text, and where it starts in its variable, or else in the template."""

    text: str
    variable: str | None
    start: int


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace each `${NAME}`, in one pass. An empty variable is allowed, an unset one is not."""
    if "${" not in text:  # as is usual, and a delivery expands dozens of texts
        return text
    return "".join(piece.text for piece in pieces(text, env))


def pieces(text: str, env: Mapping[str, str]) -> Iterator[Piece]:
    end = 0
    for reference in _REFERENCE.finditer(text):
        if (value := env.get(name := reference[1])) is None:
            raise UnsetVariable(name)
        yield Piece(text[end : reference.start()], None, end)
        end = reference.end()
        fitted = _fitted(text[: reference.start()], value, text[end:])
        yield Piece(fitted, name, value.index(fitted))
    yield Piece(text[end:], None, end)


def _fitted(before: str, value: str, after: str) -> str:
    """Drop from a value what the text around it already has."""
    if not (before or after):
        return value
    value = value.strip()
    if after.startswith("/") and "://" in value:
        value = value.rstrip("/")
    if before.lower().endswith("bearer ") and value.lower().startswith("bearer "):
        value = value[len("bearer ") :].lstrip()
    return value
