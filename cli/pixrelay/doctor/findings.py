"""Collects what the checks find, so that one that fails does not stop the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from pixrelay_shared.errors import PixrelayError

Status = Literal["ok", "unknown", "warning", "failure"]


class Finding(Struct, frozen=True):
    """One line of the doctor's report. `check` is its heading."""

    check: str
    status: Status
    message: str
    remedy: str = ""


class Section:
    """The findings under one heading. All but "ok" need a remedy."""

    def __init__(self, check: str) -> None:
        self.check = check
        self.findings: list[Finding] = []

    def ok(self, message: str) -> None:
        self.add("ok", message, "")

    def add(self, status: Status, message: str, remedy: str) -> None:
        self.findings.append(Finding(self.check, status, message, remedy))

    def warn(self, message: str, remedy: str) -> None:
        self.add("warning", message, remedy)

    def fail(self, message: str, remedy: str) -> None:
        self.add("failure", message, remedy)

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Turn an error that ends the block into a failed finding."""
        try:
            yield
        except PixrelayError as error:
            self.fail(error.problem, error.remedy or "Run the check again in a minute.")
