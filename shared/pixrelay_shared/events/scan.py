"""Events on `scan.…`: why one work was picked and the others were not."""

from datetime import date
from typing import ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import SkipCode, WorkSummary

CANDIDATES_PER_EVENT = 200
NAMED = "named by an operator"  # the source of the works that are sent by hand
NOT_NEEDED = "it was not needed"

# `passed_over`: usable, but the cell was filled or the scan limit reached before its turn.
Fate = Literal["picked", "passed_over"] | SkipCode


class Candidate(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A work that a scan saw, and what became of it."""

    work: WorkSummary
    score: float
    fate: Fate
    rule: str = ""
    """The filter that removed it, by the name of its config key where it has one."""
    why: str = ""
    banked: bool = False
    """It is among the day's best for a target that keeps a reserve, or was drawn from that."""

    @property
    def is_taken(self) -> bool:
        """Whether an earlier pick or an import had this very work, and not one that is alike."""
        return self.fate == "duplicate" and not self.rule


class CandidatesScanned(Event, frozen=True, kw_only=True):
    """A scan saw these candidates, in the order in which it tried them."""

    stored_as: ClassVar[str] = "pixrelay.CandidatesScanned.v1"
    slot_id: str
    target_id: str
    stage: int
    source: str
    """Where they came from and how they were ordered, in words."""
    candidates: tuple[Candidate, ...]
    day: date | None = None
    """The day whose works were searched, if it was one."""
    topic: str | None = None
