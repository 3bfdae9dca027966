"""Scans as tables for people."""

from collections import Counter
from collections.abc import Iterable

from pixrelay.output import console, plain, print_table
from pixrelay_shared.events.scan import Candidate, CandidatesScanned

_RUNNERS_UP = 5


def reason(candidate: Candidate) -> str:
    if candidate.fate == "picked":
        return "it was the first usable work in turn"
    return f"{candidate.why} ({candidate.rule})" if candidate.rule else candidate.why


def print_scans(scans: Iterable[CandidatesScanned], *, everything: bool = False) -> None:
    """Each scan's candidates up to its last pick and a few more; the rest are counted."""
    out = console()
    for scan in scans:
        out.print(plain(f"\n{scan.target_id}, stage {scan.stage}: {scan.source}"), style="bold")
        picked = (n for n, each in enumerate(scan.candidates, start=1) if each.fate == "picked")
        shown = len(scan.candidates) if everything else max(picked, default=0) + _RUNNERS_UP
        rows = (
            (each.work.id, each.work.title, f"{each.score:g}", each.fate, reason(each))
            for each in scan.candidates[:shown]
        )
        print_table(("Work", "Title", "Score", "Fate", "Why"), rows, empty="Nothing was listed.")
        if rest := Counter(each.rule or each.fate for each in scan.candidates[shown:]):
            tally = ", ".join(f"{count} {fate}" for fate, count in rest.most_common())
            out.print(plain(f"and {rest.total()} more: {tally}"))
