"""Lists a slot's candidates, each with the reason for its fate."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.order import is_by_score, order_of, reasons
from pixrelay_scheduler.reports.scans import tally, whole_scans
from pixrelay_scheduler.reports.taste_words import forecast
from pixrelay_scheduler.reports.works import SentWork, sends_of
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_shared.config import Config, Target
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import words
from pixrelay_shared.events.scan import CandidatesScanned, Fate, Ranking
from pixrelay_shared.events.slot import SlotOpened
from pixrelay_shared.events.values import WorkSummary


class CandidateRow(Struct, frozen=True, kw_only=True):
    """One work in a scan."""

    work: WorkSummary
    score: float | None
    """None where the scores did not decide the order."""
    fate: Fate
    reason: str
    chance: float | None = None
    """Of being published, where the scan had learnt from verdicts."""
    forecast: str = ""
    """That chance and its reasons, in words."""
    held_by: tuple[SentWork, ...] = ()
    """For a work that was already taken: the earlier sends, each with its slot and progress."""


class ScanReport(Struct, frozen=True, kw_only=True):
    """One scan, with its candidates in the order in which it tried them."""

    target_id: str
    stage: int
    order: str
    limit: int
    is_by_score: bool
    counts: dict[str, int]
    """For `words.tallied`."""
    rows: list[CandidateRow]
    ranking: Ranking | None


def report_scan(scan: CandidatesScanned, target: Target, limit: int) -> ScanReport:
    by_score = is_by_score(scan, target)
    rows = [
        CandidateRow(
            work=each.work,
            score=each.score if by_score else None,
            fate=each.fate,
            reason=reason,
            chance=each.chance.value if each.chance else None,
            forecast=forecast(each.chance) if each.chance and not each.is_taken else "",
        )
        for each, reason in zip(scan.candidates, reasons(scan, target, limit), strict=True)
    ]
    return ScanReport(
        target_id=scan.target_id,
        stage=scan.stage,
        order=order_of(scan, target),
        limit=limit,
        is_by_score=by_score,
        counts=tally(scan.candidates),
        rows=rows,
        ranking=scan.ranking,
    )


async def slot_scans(query: Query, config: Config, timeline: Sequence[Record]) -> list[ScanReport]:
    """Report the scans in a slot's timeline, and say what holds each work that was taken."""
    opened = [record.event for record in timeline if isinstance(record.event, SlotOpened)]
    plans = {plan.target_id: plan for each in opened for plan in each.cells}
    scans = whole_scans(timeline)
    taken = {each.work.id for _, scan in scans for each in scan.candidates if each.is_taken}
    sends = await sends_of(query, config, None, *taken) if taken else []
    reports = []
    for seq, scan in scans:
        plan = plans[scan.target_id]
        routes = {None, *(name for route in plan.route_names for name in plan.history_of(route))}
        earlier = [
            each
            for each in sends
            if each.id < seq and each.route in routes and each.work_type == plan.work_type
        ]
        report = report_scan(scan, target_of(plan), plan.limit)
        rows = [
            _with_holders(row, earlier) if candidate.is_taken else row
            for row, candidate in zip(report.rows, scan.candidates, strict=True)
        ]
        reports.append(replace(report, rows=rows))
    return reports


def _with_holders(row: CandidateRow, earlier: list[SentWork]) -> CandidateRow:
    latest = {each.route: each for each in reversed(earlier) if each.work_id == row.work.id}
    said = [
        holding(each.slot_id, each.route, each.status, each.verdict) for each in latest.values()
    ]
    return replace(row, reason="; ".join(said) or row.reason, held_by=tuple(latest.values()))


def holding(slot_id: str | None, route: str | None, status: str, verdict: str | None) -> str:
    """Say what keeps a work from a later slot, by the status that its delivery has now."""
    match status:
        case "imported":
            return f"PixivFlow had it on {route or 'this route'}"
        case "dead":
            return f"a dead letter of {slot_id} holds it, and {route} has not confirmed it"
        case "waiting" | "sending":
            return f"{slot_id} holds it, and it waits to be sent to {route}"
        case "discarded":
            return f"{slot_id} held it for {route} then, and its delivery was discarded later"
        case "unconfirmed":
            return f"{slot_id} holds it: its delivery was discarded, but may have reached {route}"
        case "duplicate":
            return f"{slot_id} sent it to {route}, which had it already"
        case "confirmed":
            outcome = f" ({words.VERDICTS[verdict]})" if verdict else ""
            return f"{slot_id} sent it to {route}{outcome}"
        case "downloaded":
            return f"{slot_id} downloaded it"
        case _:
            return f"{slot_id} had picked it"
