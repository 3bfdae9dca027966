"""Errors that an operator can act on. The command line prints them without a traceback."""

from typing import ClassVar


class PixrelayError(Exception):
    """An error that says what failed and what to do next. It never holds a secret's value."""

    exit_code: ClassVar[int] = 1

    def __init__(self, problem: str, *, remedy: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.remedy = remedy


class UsageError(PixrelayError):
    """The command line, the environment or the config is wrong."""

    exit_code = 2
