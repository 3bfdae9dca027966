"""Events on `scan.…`: why one work was picked and the others were not."""

from datetime import date, datetime
from typing import ClassVar, Literal

from msgspec import Struct

from pixrelay_shared.events.base import Event
from pixrelay_shared.events.values import SkipCode, WorkSummary

CANDIDATES_PER_EVENT = 200
NAMED = "named by an operator"  # the source of the works that are sent by hand
NOT_NEEDED = "it was not needed"
UNRECORDED = 0  # in a page, in place of works that the scan did not record

# `passed_over`: usable, but the cell was filled or the scan limit reached before its turn.
Fate = Literal["picked", "passed_over"] | SkipCode


class ChanceTerm(Struct, frozen=True, array_like=True, gc=False):
    """One reason for a work's chance. Of the last `reviewed` such works, `published` were."""

    kind: str
    """`tag`, `artist`, `popularity`, `bookmark_rate`, `age` or `pages`."""
    name: str
    """The tag or the artist, or else `high` or `low`."""
    effect: float
    published: int
    reviewed: int


class Crowding(Struct, frozen=True, array_like=True):
    """A tag or an artist that `count` of a target's latest `among` works have."""

    kind: str
    name: str
    count: int
    among: int


class Chance(Struct, frozen=True, omit_defaults=True, gc=False):
    """How likely the reviewers were to publish a work, by their earlier verdicts."""

    value: float
    terms: tuple[ChanceTerm, ...] = ()
    """The largest first."""
    crowding: Crowding | None = None
    """Why it was tried after a work with a lower chance."""
    through: int = 0
    """Set if another pass had read the log beyond the scan's `Ranking.through` by then."""


class Ranking(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a scan knew of the reviewers' taste when it ordered its candidates."""

    at: datetime
    through: int = 0
    """The sequence of the last event that the model had read."""
    verdicts: int = 0
    """On the target's routes. With none, the order is that of popularity."""
    fault: str = ""
    """Why the verdicts could not be read, so that the scan kept its usual order."""


class Candidate(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A work that a scan saw, and what became of it."""

    work: WorkSummary
    score: float
    fate: Fate
    rule: str = ""
    """The filter that removed it, by the name of its config key where it has one."""
    why: str = ""
    banked: bool = False
    """It is among the day's best for a target that keeps a reserve, or was drawn from that."""
    chance: Chance | None = None
    usual_place: int = 0
    """Its number in the source's own order, if the scan went by a learnt one."""
    seen_at: datetime | None = None
    """Set if it was judged as an earlier slot had read it then."""

    @property
    def is_taken(self) -> bool:
        """Whether an earlier pick or an import had this very work, and not one that is alike."""
        return self.fate == "duplicate" and not self.rule


class ListedPage(Struct, frozen=True, array_like=True):
    """The ids on one page of a list, in Pixiv's order, and those of its unreadable entries."""

    works: tuple[int, ...]
    malformed: tuple[int, ...] = ()


class ListRead(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The first pages of one of Pixiv's lists."""

    request: str
    pages: tuple[ListedPage, ...]
    is_whole: bool = False
    """Pixiv had no further page."""


class Reading(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the rules read besides the candidates' summaries, so that they can be run again."""

    lists: tuple[ListRead, ...] = ()
    others: tuple[WorkSummary, ...] = ()
    """Works of those lists that were looked at but are no candidates, as one of another day."""
    hidden: tuple[int, ...] = ()
    translations: dict[str, str] = {}
    """By tag."""
    own_translations: dict[int, tuple[str | None, ...]] = {}
    """By work, one for each tag, where they differ from `translations`."""
    mentions: dict[int, tuple[str, ...]] = {}
    """By work: the words that the target looks for in captions, and that its caption has."""
    is_premium: bool | None = None
    settings: str = ""
    """The digest of a `SettingsUsed`, or empty if those settings were at their defaults."""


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
    ranking: Ranking | None = None
    """Set if the target learns from reviews."""
    reading: Reading | None = None
    """On the last of the events that hold one source's candidates."""
