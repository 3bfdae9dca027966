"""The kinds of fault, and what one look at a deployment finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, cast

from pixrelay_shared.events.alert import Fault
from pixrelay_shared.text import printable

Kind = Literal[
    "nats",
    "postgres",
    "absent",
    "stuck",
    "disk",
    "reload",
    "token",
    "budget",
    "small_budget",
    "stopped",
    "missed",
    "paused",
    "dead",
]

STILL_NEWS = timedelta(days=1)
"""How long a fault that ended untold is worth a message, as after a restart."""
_LONGEST_PROBLEM = 500


def key_of(kind: Kind, name: str = "") -> str:
    return f"{kind}:{name}"


def parts_of(key: str) -> tuple[Kind, str]:
    kind, _, name = key.partition(":")
    return cast(Kind, kind), name


@dataclass(frozen=True)
class Sighting:
    """A fault as one process sees it now."""

    fault: Fault
    may_pass: bool = False
    """It often mends itself, so it is told only once it has lasted for `afterMs`."""
    is_over: bool = False
    """It has ended already, and is told all the same if it never was."""


def sighting(
    key: str,
    since: datetime,
    problem: str,
    remedy: str,
    *,
    mark: int = 0,
    may_pass: bool = False,
    is_over: bool = False,
) -> Sighting:
    # A problem may quote a receiver, whose text must not start a line of its own.
    problem = printable(" ".join(problem.split()))[:_LONGEST_PROBLEM]
    fault = Fault(key=key, since=since, problem=problem, remedy=remedy, mark=mark)
    return Sighting(fault, may_pass, is_over)


@dataclass
class Survey:
    """What one process finds in one look."""

    sightings: list[Sighting] = field(default_factory=list)
    unknown: set[str] = field(default_factory=set)
    """The kinds and the keys that it cannot judge, and so must not declare over."""

    @property
    def present(self) -> list[Fault]:
        return [each.fault for each in self.sightings if not each.is_over]

    def gone(self, keys: Iterable[str]) -> set[str]:
        """Return those of these faults that it knows to be over."""
        judged = (key for key in keys if self.unknown.isdisjoint((key, parts_of(key)[0])))
        return set(judged) - {fault.key for fault in self.present}
