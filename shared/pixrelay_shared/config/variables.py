"""Finds and expands `${NAME}` references to the environment."""

import re
from collections.abc import Mapping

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


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace each `${NAME}`, in one pass. An empty variable is allowed, an unset one is not."""

    def lookup(reference: re.Match[str]) -> str:
        if (value := env.get(reference[1])) is None:
            raise UnsetVariable(reference[1])
        return value

    return _REFERENCE.sub(lookup, text)
