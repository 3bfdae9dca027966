"""What a backtest reports: each slot beside the real one, and the totals."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from pixrelay_shared.events.outcome import Verdict
from pixrelay_shared.events.slot import SlotKind
from pixrelay_shared.events.values import WorkSummary

Status = Literal["same", "changed", "unknown"]
Review = Verdict | Literal["no_verdict", "never_sent"]


class PickedWork(Struct, kw_only=True):
    """A work that one side picks in a slot."""

    work: WorkSummary
    review: Review = "no_verdict"
    """What really became of it on this target's routes, in whichever slot."""
    why: str = ""
    """Why the other side does not pick it in this slot. Empty if it does, or may."""
    moved_to: str | None = None
    """The slot in which the other side picks it instead."""


class SlotComparison(Struct, kw_only=True):
    """One target in one slot: what it really picked, and what it would have."""

    slot_id: str
    target_id: str
    kind: SlotKind
    at: datetime
    status: Status
    real: list[PickedWork]
    trial: list[PickedWork] | None
    """Null if the slot is unknown. An empty list is a slot that would have found nothing."""
    why_unknown: str | None = None
    estimate: list[PickedWork] | None = None
    """For an unknown slot that could be run to its end on the likeliest facts."""
    has_failed: bool = False
    """An outage or a fault ended the real slot's selection."""
    is_replayed: bool = True
    """False if the real picks were taken over, since nothing that the slot reads had changed."""

    @property
    def differs(self) -> bool:
        """Whether the trial's picks, or else its estimate, are other than the real ones."""
        picks = self.estimate if self.trial is None else self.trial
        return picks is not None and _ids(picks) != _ids(self.real)


class Tally(Struct, frozen=True, kw_only=True):
    """How some slots differ. Works are counted by their `review`."""

    slots: int
    changed: int
    empty_really: int
    empty_in_trial: int
    dropped: dict[Review, int]
    """Works that were really picked, and that the trial picks in no slot, even by estimate."""
    added: dict[Review, int]
    """Works that the trial picks, and that were never really picked."""
    moved: int
    """Works that were really picked, and that the trial picks in another slot."""


class ReserveDay(Struct, frozen=True):
    """The unsent works in a target's reserve after a slot of that day. Null is unknown."""

    day: date
    real: int
    trial: int | None


class Totals(Struct, frozen=True, kw_only=True):
    """The figures of one target, or of all."""

    slots: int
    unknown: int
    known: Tally
    estimated: Tally
    """Of the unknown slots that have an estimate."""


class TargetTotals(Totals, frozen=True, kw_only=True):
    """One target's figures, and its reserve if it has one on either side."""

    target_id: str
    reserve: list[ReserveDay]


class Backtest(Struct, frozen=True, kw_only=True):
    """A changed config's picks, beside the real ones. Each target of a slot counts as a slot."""

    since: datetime | None
    notes: list[str]
    totals: Totals
    targets: list[TargetTotals]
    slots: list[SlotComparison]


def totals(slots: Sequence[SlotComparison]) -> Totals:
    return Totals(
        slots=len(slots),
        unknown=sum(each.status == "unknown" for each in slots),
        known=_tally(slots, lambda each: each.trial),
        estimated=_tally(slots, lambda each: each.estimate),
    )


def _tally(
    slots: Sequence[SlotComparison], side: Callable[[SlotComparison], list[PickedWork] | None]
) -> Tally:
    pairs = [(each, picks) for each in slots if (picks := side(each)) is not None]
    lost = [pick for each, picks in pairs for pick in _not_among(each.real, picks)]
    won = [pick for each, picks in pairs for pick in _not_among(picks, each.real)]
    return Tally(
        slots=len(pairs),
        changed=sum(each.differs for each, _ in pairs),
        empty_really=sum(not (each.real or each.has_failed) for each, _ in pairs),
        empty_in_trial=sum(not (picks or each.has_failed) for each, picks in pairs),
        dropped=dict(Counter(each.review for each in lost if not each.moved_to).most_common()),
        added=dict(Counter(each.review for each in won if not each.moved_to).most_common()),
        moved=sum(bool(each.moved_to) for each in lost),
    )


def _ids(picks: list[PickedWork]) -> set[int]:
    return {each.work.id for each in picks}


def _not_among(picks: list[PickedWork], others: list[PickedWork]) -> list[PickedWork]:
    ids = _ids(others)
    return [each for each in picks if each.work.id not in ids]
