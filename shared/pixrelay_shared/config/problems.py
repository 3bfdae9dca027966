"""What is wrong with a config, and where."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct

from pixrelay_shared.errors import UsageError


class Problem(Struct, frozen=True):
    path: str
    """Such as `targets[0].limit`. Empty for the file as a whole."""
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class ConfigError(UsageError):
    def __init__(
        self,
        file: Path,
        problems: Iterable[Problem],
        warnings: Iterable[Problem] = (),
        *,
        remedy: str = "",
    ) -> None:
        self.file = file
        self.problems = tuple(problems)
        self.warnings = tuple(warnings)
        lines = [f"cannot use the config {file}", *(f"  {problem}" for problem in self.problems)]
        super().__init__(
            "\n".join(lines), remedy=remedy or "Correct it, then run: pixrelay config check"
        )


class Findings:
    """Collects problems, so that one pass reports them all."""

    def __init__(self) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []

    def error(self, path: str, message: str) -> None:
        # A refused value is missing from the model, which later checks would report again.
        if not self.refused(path):
            self.errors.append(Problem(path, message))

    def warn(self, path: str, message: str) -> None:
        if (warning := Problem(path, message)) not in self.warnings and not self.refused(path):
            self.warnings.append(warning)

    def refused(self, path: str) -> bool:
        """Whether `path`, or a block around it, already has an error."""
        return any(
            path == error.path or path.startswith((f"{error.path}.", f"{error.path}["))
            for error in self.errors
        )


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The end of a message that names the nearest choice, or "" when none is near."""

    def folded(text: str) -> str:
        return text.casefold().replace("_", "").replace("-", "").strip()

    spellings = {folded(choice): choice for choice in choices}
    nearest = get_close_matches(folded(word[:100]), spellings, n=1, cutoff=0.7)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""
