"""Counts a recorded scan's fates, for the supply forecast."""

from collections import Counter, defaultdict
from datetime import date, datetime

from msgspec import Struct

from pixrelay_scheduler.selection.rules import needs_attempt
from pixrelay_shared.config import TOKYO
from pixrelay_shared.events.scan import Candidate, CandidatesScanned

# Only an attempt finds these out, so an untried work may yet meet them.
_FATES_OF_ATTEMPTS = {"deleted", "unsupported_media"}


class FateCounts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What became of the candidates of one scan. The `scans` table stores it as JSON."""

    used: dict[date, int] = {}
    """By day: works that were picked now or earlier, and so are known to be usable."""
    untried: dict[date, int] = {}
    picked: int = 0
    failed_on_trial: int = 0
    removed: dict[str, int] = {}
    """By filter."""
    removed_works: dict[str, list[int]] = {}
    """Their ids, by which a work that several slots scan counts once."""


class CountedScan(Struct, frozen=True, kw_only=True):
    """One row of the `scans` table."""

    slot_id: str
    target_id: str
    stage: int
    at: datetime
    day: date | None
    counts: FateCounts


def is_of_the_reserve(scan: CandidatesScanned) -> bool:
    return scan.topic is not None and scan.day is None


def count(scan: CandidatesScanned) -> FateCounts:
    used: Counter[date] = Counter()
    untried: Counter[date] = Counter()
    removed: defaultdict[str, list[int]] = defaultdict(list)
    picked = failed_on_trial = 0
    for each in scan.candidates:
        if each.fate == "access_denied":
            continue  # a placeholder: no filter removed it, and it has no date to count by
        if each.rule or each.fate not in ("picked", "duplicate", "passed_over", "unavailable"):
            removed[each.rule or each.fate].append(each.work.id)
            failed_on_trial += needs_attempt(each.rule) or each.fate in _FATES_OF_ATTEMPTS
        elif day := scan.day or _published(each):
            (used if each.fate in ("picked", "duplicate") else untried)[day] += 1
            picked += each.fate == "picked"
    return FateCounts(
        used=dict(used),
        untried=dict(untried),
        picked=picked,
        failed_on_trial=failed_on_trial,
        removed={rule: len(ids) for rule, ids in removed.items()},
        removed_works=dict(removed),
    )


def _published(candidate: Candidate) -> date | None:
    created = candidate.work.created
    return created.astimezone(TOKYO).date() if created else None
