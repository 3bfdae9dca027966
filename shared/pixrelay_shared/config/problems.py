"""What is wrong with a config, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from pixrelay_shared.errors import UsageError
from pixrelay_shared.text import printable


class Problem(Struct, frozen=True):
    """An error or a warning about one key."""

    path: str
    """Such as `targets[0].limit`. Empty for the file as a whole."""
    message: str

    def __str__(self) -> str:
        return printable(f"{self.path}: {self.message}" if self.path else self.message)


class ConfigError(UsageError):
    """The config cannot be used. It holds every problem that was found."""

    def __init__(
        self,
        file: Path,
        problems: Iterable[Problem],
        warnings: Iterable[Problem] = (),
        *,
        remedy: str = "",
    ) -> None:
        self.problems = tuple(problems)
        self.warnings = tuple(warnings)
        lines = [f"cannot use the config {file}", *(f"  {problem}" for problem in self.problems)]
        super().__init__(
            "\n".join(lines), remedy=remedy or "Correct it, then run: pixrelay config check"
        )


class Findings:
    """Collects problems, so that one pass reports them all.

    A refused value leaves a stand-in in the model. So that later checks do not complain about
    the stand-in, nothing more is recorded at or under a path that has an error.
    """

    def __init__(self) -> None:
        self.errors: dict[str, Problem] = {}
        self.warnings: dict[Problem, None] = {}  # an ordered set

    def error(self, path: str, message: str) -> None:
        if not self.refused(path):
            self.errors[path] = Problem(path, message)

    def warn(self, path: str, message: str) -> None:
        if not self.refused(path):
            self.warnings[Problem(path, message)] = None

    def pardon(self, path: str, why: str) -> None:
        """Turn the error at `path`, if there is one, into a warning."""
        if error := self.errors.pop(path, None):
            self.warn(path, f"{error.message}; {why}")

    def refused(self, path: str) -> bool:
        """Whether `path`, or a block around it, has an error."""
        blocks = (path[:end] for end, character in enumerate(path) if character in ".[")
        return path in self.errors or any(block in self.errors for block in blocks)


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 70 else f'"{text[:70]}…"'


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message that names the nearest choice, or "" when none is near."""

    def folded(text: str) -> str:
        return text.casefold().replace("_", "").replace("-", "").strip()

    spellings = {folded(choice): choice for choice in choices}
    nearest = get_close_matches(folded(word[:100]), spellings, n=1, cutoff=0.7)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""
