"""Prints candidates, for `explain` and for a dry run."""

from collections.abc import Sequence

from pixrelay.commands.output import print_table, say, shortened
from pixrelay_scheduler.reports.candidates import CandidateRow, report_scan
from pixrelay_scheduler.reports.scans import tally
from pixrelay_scheduler.slots.plan import limit_of
from pixrelay_shared.config import Target
from pixrelay_shared.events import words
from pixrelay_shared.events.scan import CandidatesScanned

_RUNNERS_UP = 5


def print_scan(scan: CandidatesScanned, target: Target) -> None:
    """Print the candidates up to the last pick and a few more, and count the rest."""
    report = report_scan(scan, target, limit_of(target))
    say(f"\n{scan.target_id}, stage {scan.stage}: {report.order}", style="bold")
    if scan.ranking and scan.ranking.fault:
        say(words.sentence(scan.ranking.fault))
    picked = (n for n, each in enumerate(report.rows, start=1) if each.fate == "picked")
    shown = max(picked, default=0) + _RUNNERS_UP
    print_candidates(report.rows[:shown])
    if rest := scan.candidates[shown:]:
        say(f"and {len(rest)} more: {words.tallied(tally(rest))}")


def print_candidates(rows: Sequence[CandidateRow]) -> None:
    headings = ["Work", "Title", "Fate"]
    cells: list[list[object]] = [
        [each.work.id, shortened(each.work.title, 24), words.FATES[each.fate], each.reason]
        + [each.forecast] * bool(each.forecast)
        for each in rows
    ]
    if any(each.score is not None for each in rows):
        headings.insert(2, "Score")
        for each, row in zip(rows, cells, strict=True):
            row.insert(2, f"{each.score:g}")
    print_table(headings, cells, empty="Nothing was listed.")
