"""Prints candidates, for `explain` and for a dry run."""

from collections.abc import Iterable

from pixrelay.commands.output import print_table, say
from pixrelay_scheduler.reports.scans import tally
from pixrelay_shared.events.scan import Candidate, CandidatesScanned

_RUNNERS_UP = 5


def reason(candidate: Candidate) -> str:
    if candidate.fate == "picked":
        return "it was the first usable work in turn"
    return f"{candidate.why} ({candidate.rule})" if candidate.rule else candidate.why


def print_scans(scans: Iterable[CandidatesScanned]) -> None:
    """Print each scan's candidates up to its last pick and a few more, and count the rest."""
    for scan in scans:
        say(f"\n{scan.target_id}, stage {scan.stage}: {scan.source}", style="bold")
        picked = (n for n, each in enumerate(scan.candidates, start=1) if each.fate == "picked")
        shown = max(picked, default=0) + _RUNNERS_UP
        print_candidates(scan.candidates[:shown])
        if rest := scan.candidates[shown:]:
            say(f"and {len(rest)} more: {in_words(tally(rest))}")


def print_candidates(candidates: Iterable[Candidate]) -> None:
    rows = (
        (each.work.id, each.work.title, f"{each.score:g}", each.fate, reason(each))
        for each in candidates
    )
    print_table(("Work", "Title", "Score", "Fate", "Why"), rows, empty="Nothing was listed.")


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {fate}" for fate, count in counts.items())
