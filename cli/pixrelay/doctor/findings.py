"""What a check found, and how one check's failure is kept from the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from pixrelay_shared.errors import PixrelayError

Status = Literal["ok", "unknown", "warning", "failure"]


class Finding(Struct, frozen=True):
    check: str
    status: Status
    message: str
    remedy: str = ""


class Section:
    """The findings on one thing. All but a good one need a remedy."""

    def __init__(self, check: str) -> None:
        self.check = check
        self.findings: list[Finding] = []

    def ok(self, message: str) -> None:
        self.findings.append(Finding(self.check, "ok", message))

    def add(self, status: Status, message: str, remedy: str) -> None:
        self.findings.append(Finding(self.check, status, message, remedy))

    def warn(self, message: str, remedy: str) -> None:
        self.add("warning", message, remedy)

    def fail(self, message: str, remedy: str) -> None:
        self.add("failure", message, remedy)

    @contextmanager
    def trying(self) -> Iterator[None]:
        """An error ends the block and becomes a finding."""
        try:
            yield
        except PixrelayError as error:
            self.fail(error.problem, error.remedy or "Run the check again in a minute.")
