"""Reassembles recorded scans, and counts what became of their candidates."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events.scan import CANDIDATES_PER_EVENT, Candidate, CandidatesScanned


def tally(candidates: Iterable[Candidate]) -> dict[str, int]:
    """Count the candidates by the rule that removed them or, if none did, by their fate."""
    return dict(Counter(each.rule or each.fate for each in candidates).most_common())


def whole_scans(records: Iterable[Record]) -> list[tuple[int, CandidatesScanned]]:
    """Return each scan with the sequence of its first event. A long one is stored in parts."""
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
