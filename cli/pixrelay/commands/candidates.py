"""Scans as tables for people."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from pixrelay.commands.output import console, plain, print_table
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.scan import CANDIDATES_PER_EVENT, Candidate, CandidatesScanned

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
        print_candidates(scan.candidates[:shown])
        if rest := scan.candidates[shown:]:
            out.print(plain(f"and {len(rest)} more: {in_words(tally(rest))}"))


def print_candidates(candidates: Iterable[Candidate]) -> None:
    rows = (
        (each.work.id, each.work.title, f"{each.score:g}", each.fate, reason(each))
        for each in candidates
    )
    print_table(("Work", "Title", "Score", "Fate", "Why"), rows, empty="Nothing was listed.")


def tally(candidates: Iterable[Candidate]) -> dict[str, int]:
    """How many each rule removed or, where no rule did, met each fate."""
    return dict(Counter(each.rule or each.fate for each in candidates).most_common())


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {fate}" for fate, count in counts.items())


def whole_scans(records: Iterable[Record]) -> list[tuple[int, CandidatesScanned]]:
    """Each scan with the sequence of its first event. A long one was stored in parts."""
    scans: list[tuple[int, CandidatesScanned]] = []
    for record in records:
        if not isinstance(part := record.event, CandidatesScanned):
            continue
        if scans and _continues(scans[-1][1], part):
            seq, start = scans.pop()
            scans.append((seq, replace(start, candidates=start.candidates + part.candidates)))
        else:
            scans.append((record.seq, part))
    return scans


def _continues(start: CandidatesScanned, part: CandidatesScanned) -> bool:
    is_cut = bool(start.candidates) and len(start.candidates) % CANDIDATES_PER_EVENT == 0
    is_alike = replace(start, candidates=()) == replace(part, candidates=())
    # A scan that a later pass repeats begins with a work that the first one has listed.
    listed = {each.work.id for each in start.candidates}
    return is_cut and is_alike and not any(each.work.id in listed for each in part.candidates[:1])
