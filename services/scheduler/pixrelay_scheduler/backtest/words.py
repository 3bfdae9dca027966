"""Says a backtest's results in words, for the command line and the console."""

from collections.abc import Mapping, Sequence

from pixrelay_scheduler.backtest.results import (
    PickedWork,
    Review,
    SlotComparison,
    Status,
    Tally,
    Totals,
)
from pixrelay_shared.events.words import VERDICTS, Label
from pixrelay_shared.text import count

STATUSES: dict[Status, Label] = {
    "same": Label("good", "same"),
    "changed": Label("open", "changed"),
    "unknown": Label("partial", "unknown"),
}
REVIEWS = VERDICTS | {
    "no_verdict": Label("empty", "not reviewed"),
    "never_sent": Label("empty", "never sent"),
}


def summary(totals: Totals) -> list[str]:
    """Sum up in sentences. What is only estimated is kept apart from what is known."""
    known, guessed = totals.known, totals.estimated
    same = known.slots - known.changed
    lines = [
        f"Of {count(totals.slots, 'slot')}: {known.changed} changed, {same} the same, "
        f"{totals.unknown} unknown."
    ]
    if known.changed:
        lines.append(f"In the known slots, {_effects(known)}")
    if guessed.slots:
        lines.append(
            f"Of the unknown slots, {guessed.slots} can be estimated, and {guessed.changed} of "
            "those would change."
        )
    if guessed.changed:
        lines.append(f"By that estimate, {_effects(guessed)}")
    return lines


def first_unknowns(slots: Sequence[SlotComparison]) -> list[str]:
    """Say where each target first becomes unknown, since that is often the cause of the rest."""
    unknown = {each.target_id: each for each in reversed(slots) if each.why_unknown}
    return [
        f"{each.target_id} is first unknown in {each.slot_id}: {each.why_unknown}."
        for each in sorted(unknown.values(), key=lambda each: each.at)
    ]


def works(counts: Mapping[Review, int], noun: str = "") -> str:
    """Count works with their verdicts, as in `5 (3 rejected, 2 published)`."""
    parts = ", ".join(f"{number} {REVIEWS[name].text}" for name, number in counts.items())
    total = count(sum(counts.values()), noun) if noun else str(sum(counts.values()))
    return f"{total} ({parts})" if parts else total


def reason(pick: PickedWork, *, is_real: bool) -> str:
    """Say why only one side picks the work in this slot."""
    if not pick.why:
        return ""
    if is_real:
        moved = f". It would go in {pick.moved_to} instead" if pick.moved_to else ""
        return f"The trial passes it over: {pick.why}{moved}"
    moved = f". It really went in {pick.moved_to}" if pick.moved_to else ""
    return f"The real slot passed it over: {pick.why}{moved}"


def _effects(tally: Tally) -> str:
    moved = f", and moves {tally.moved} to another slot" if tally.moved else ""
    return (
        f"the trial drops {works(tally.dropped, 'work')} and adds {sum(tally.added.values())}"
        f"{moved}. It leaves {count(tally.empty_in_trial, 'slot')} empty, where the real run "
        f"left {tally.empty_really}."
    )
