"""Explains why a slot picked one work and not another, from the log alone."""

from datetime import date, datetime
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.reports.candidates import CandidateRow, holding, report_scan
from pixrelay_scheduler.reports.order import order_of
from pixrelay_scheduler.reports.scans import tally, whole_scans
from pixrelay_scheduler.slots.plan import target_of
from pixrelay_scheduler.slots.requests import delivery_id
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.deliveries.decider import Delivery, evolve
from pixrelay_shared.eventlog.log import EventLog, last_event
from pixrelay_shared.events import subjects, words
from pixrelay_shared.events.delivery import DeliveryEvent
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.outcome import ReviewOutcome, Verdict
from pixrelay_shared.events.scan import Candidate, CandidatesScanned, Ranking
from pixrelay_shared.events.values import Failure, WorkSummary, WorkType
from pixrelay_shared.events.work import Owner, WorkClaimed, WorkReleased
from pixrelay_shared.text import count


class ScanTotals(Struct, frozen=True, kw_only=True):
    """One scan in totals: how many works it listed, and what became of them."""

    stage: int
    source: str
    order: str
    day: date | None
    listed: int
    fates: dict[str, int]
    ranking: Ranking | None


class PastOwner(Struct, frozen=True, kw_only=True):
    """A pick that owned a work on a route. With no slot, it was imported from PixivFlow."""

    route: str
    slot_id: str | None
    target_id: str | None
    since: datetime
    status: str
    """Of its delivery now, as a sent work has it, or else `picked` or `downloaded`."""
    verdict: Verdict | None = None


class Turn(Struct, frozen=True, kw_only=True):
    """A work's place and fate in one scan."""

    stage: int
    source: str
    order: str
    limit: int
    position: int
    listed: int
    candidate: Candidate
    score: float | None
    """None where the scores did not decide the order."""
    reason: str
    forecast: str = ""
    """Its chance of being published and the reasons, where the scan had learnt from verdicts."""
    overtook: CandidateRow | None = None
    """If it was picked by its chance, the unpicked work that the usual order has first."""
    before: tuple[Candidate, ...] = ()
    """If it was picked, the candidates that were tried first."""
    skipped: tuple[CandidateRow, ...] = ()
    """Those of them that came after the pick before it, each with its reason."""
    held_by: tuple[PastOwner, ...] = ()
    """If it was a duplicate, who owned it."""


class DeliveryProgress(Struct, frozen=True, kw_only=True):
    """How far a work's delivery on one route has come. `last` describes its latest event."""

    route: str
    status: str
    attempts: int
    remote_id: str | None
    last: str
    may_have_arrived: bool
    verdict: Verdict | None
    verdict_at: datetime | None
    is_repeat: bool
    """The route had had the work, and an operator chose to send it again."""
    messages: tuple[str, ...] = ()
    """What each message holds, if the route is a chat."""
    message_ids: tuple[tuple[str, ...], ...] = ()
    """The chat's ids for those that have arrived, which are the first."""

    @property
    def progress(self) -> words.Label:
        return words.progress(self.status, self.verdict)

    @property
    def account(self) -> str:
        """Say it in a line, with the verdict first."""
        went = f"{words.DELIVERIES[self.status]} after {count(self.attempts, 'attempt')}"
        where = f"To {self.route}" + (", once more on request" if self.is_repeat else "")
        if self.verdict:
            return f"{where}: {self.progress} (review {self.remote_id}), {went}"
        if self.status in ("waiting", "sending") and self.message_ids:
            went += f", with {len(self.message_ids)} of {len(self.messages)} messages posted"
        return f"{where}: {went}" + (f": {self.last}" if self.last else "")


class WorkExplanation(Struct, frozen=True, kw_only=True):
    """What one target did with one work."""

    work: WorkSummary
    won: bool
    dropped: str | None
    turns: list[Turn]
    deliveries: list[DeliveryProgress]

    @property
    def is_only_downloaded(self) -> bool:
        return self.won and not self.deliveries


class TargetExplanation(Struct, frozen=True, kw_only=True):
    """What one target searched and picked."""

    target_id: str
    work_type: WorkType
    status: str
    failure: Failure | None
    searched: list[ScanTotals]
    winners: list[WorkExplanation]
    work: WorkExplanation | None
    """The work that was asked about, unless this target never listed it."""


class Explanation(Struct, frozen=True):
    """The explanation of one slot."""

    slot_id: str
    status: str
    business_status: str | None
    work_id: int | None
    targets: list[TargetExplanation]


async def explain_slot(
    log: EventLog, slot: Slot, work_type: str | None, work_id: int | None
) -> Explanation:
    """Explain each target's picks and, if one is given, what it made of that work."""
    targets = []
    for cell in slot.cells.values():
        asked = work_id if work_type in (None, cell.plan.work_type) else None
        targets.append(await _explain_cell(log, slot, cell, asked))
    outcome = slot.finished.business_status if slot.finished else None
    return Explanation(slot.id, slot.status, outcome, work_id, targets)


async def explain_work(
    log: EventLog, slot: Slot, target_id: str, work_id: int
) -> WorkExplanation | None:
    """Explain what one target made of a work, unless it never met it. Its rivals are left out."""
    cell = slot.cells[target_id]
    return await _explain_work(
        log, slot, cell, await _scans(log, slot, cell), work_id, with_rivals=False
    )


async def _scans(log: EventLog, slot: Slot, cell: Cell) -> list[tuple[int, CandidatesScanned]]:
    return [
        scan
        for stage in range(cell.stage + 1)
        for scan in whole_scans(await log.read(subjects.scan(slot.id, cell.id, stage)))
    ]


async def _explain_cell(
    log: EventLog, slot: Slot, cell: Cell, work_id: int | None
) -> TargetExplanation:
    scans = await _scans(log, slot, cell)
    winners = [await _explain_work(log, slot, cell, scans, pick.work.id) for pick in cell.sent]
    return TargetExplanation(
        target_id=cell.id,
        work_type=cell.plan.work_type,
        status=cell.state,
        failure=cell.setback,
        searched=[
            ScanTotals(
                stage=scan.stage,
                source=scan.source,
                order=order_of(scan, target_of(cell.plan)),
                day=scan.day,
                listed=len(scan.candidates),
                fates=tally(scan.candidates),
                ranking=scan.ranking,
            )
            for _, scan in scans
        ],
        winners=list(filter(None, winners)),
        work=None if work_id is None else await _explain_work(log, slot, cell, scans, work_id),
    )


async def _explain_work(
    log: EventLog,
    slot: Slot,
    cell: Cell,
    scans: list[tuple[int, CandidatesScanned]],
    work_id: int,
    *,
    with_rivals: bool = True,
) -> WorkExplanation | None:
    turns = [
        await _turn(log, cell, seq, scan, index, with_rivals)
        for seq, scan in scans
        for index, each in enumerate(scan.candidates)
        if each.work.id == work_id
    ]
    picks = [pick for pick in cell.picks if pick.work.id == work_id]
    if not (picks or turns):
        return None
    pick = next((each for each in picks if each.stored), picks[-1] if picks else None)
    return WorkExplanation(
        work=pick.work if pick else turns[0].candidate.work,
        won=bool(pick and pick.stored),
        dropped=pick.dropped.why if pick and pick.dropped else None,
        turns=turns,
        deliveries=await _deliveries(log, slot, cell, pick) if pick else [],
    )


async def _turn(
    log: EventLog, cell: Cell, seq: int, scan: CandidatesScanned, index: int, with_rivals: bool
) -> Turn:
    report = report_scan(scan, target_of(cell.plan), cell.plan.limit)

    async def with_owners(at: int) -> tuple[CandidateRow, tuple[PastOwner, ...]]:
        row, is_taken = report.rows[at], scan.candidates[at].is_taken
        owners = await _past_owners(log, cell, row.work.id, seq) if is_taken else ()
        held = (holding(each.slot_id, each.route, each.status, each.verdict) for each in owners)
        return replace(row, reason="; ".join(dict.fromkeys(held)) or row.reason), owners

    row, owners = await with_owners(index)
    before = scan.candidates[:index] if with_rivals and row.fate == "picked" else ()
    start = max((n for n, each in enumerate(before, start=1) if each.fate == "picked"), default=0)
    return Turn(
        stage=scan.stage,
        source=scan.source,
        order=report.order,
        limit=report.limit,
        position=index + 1,
        listed=len(scan.candidates),
        candidate=scan.candidates[index],
        score=row.score,
        reason=row.reason,
        forecast=row.forecast,
        overtook=_overtaken(scan, report.rows, index) if with_rivals else None,
        before=before,
        skipped=tuple([(await with_owners(at))[0] for at in range(start, len(before))]),
        held_by=owners,
    )


def _overtaken(
    scan: CandidatesScanned, rows: list[CandidateRow], index: int
) -> CandidateRow | None:
    own = scan.candidates[index]
    behind = [
        (each.usual_place, at)
        for at, each in enumerate(scan.candidates)
        if each.chance and each.fate == "passed_over" and each.usual_place < own.usual_place
    ]
    return rows[min(behind)[1]] if behind and own.fate == "picked" else None


async def _past_owners(
    log: EventLog, cell: Cell, work_id: int, scanned: int
) -> tuple[PastOwner, ...]:
    """Return who owned the work at the scan's sequence, since that may have changed later."""
    work_type = cell.plan.work_type
    imports = await log.read(subjects.imported_work(work_type, work_id))
    owners: dict[str, PastOwner] = {}
    names = (name for route in cell.plan.route_names for name in cell.plan.history_of(route))
    for route in dict.fromkeys(names):
        changes = await log.read(subjects.work(route, work_type, work_id))
        owner = None
        for record in (each for each in (*changes, *imports) if each.seq < scanned):
            match record.event:
                case WorkClaimed(by):
                    owner = by
                    owners[route] = await _past_owner(log, by, record.time)
                case WorkReleased(by) if by == owner:
                    # It stays listed unless another follows, since it let go during the scan.
                    owner = None
                case WorkImported() as imported if owner is None and imported.blocks(route):
                    owners[route] = PastOwner(
                        route=route,
                        slot_id=None,
                        target_id=None,
                        since=record.time,
                        status="imported",
                    )
                    break
    return tuple(owners.values())


async def _past_owner(log: EventLog, by: Owner, since: datetime) -> PastOwner:
    slot = await Slots(log).load(by.slot_id)
    cell = slot.cells[by.target_id]
    pick = cell.pick(by.pick)
    status = "downloaded" if pick.stored and not cell.plan.routes else "picked"
    owner = PastOwner(
        route=by.route, slot_id=slot.id, target_id=cell.id, since=since, status=status
    )
    for sent in await _deliveries(log, slot, cell, pick):
        if by.route in cell.plan.owned_under(sent.route):
            is_unsure = sent.status == "discarded" and sent.may_have_arrived
            status = "unconfirmed" if is_unsure else sent.status
            return replace(owner, status=status, verdict=sent.verdict)
    return owner


async def _deliveries(log: EventLog, slot: Slot, cell: Cell, pick: Pick) -> list[DeliveryProgress]:
    sent = []
    for route in pick.stored.routes if pick.stored else ():
        records = await log.read(delivery_id(slot, cell, pick, route).subject)
        events = [each.event for each in records if isinstance(each.event, DeliveryEvent)]
        state = reduce(evolve, events, Delivery())
        subject = subjects.verdict(route, slot.id, cell.id, pick.item)
        review = await last_event(log, subject, ReviewOutcome)
        sent.append(
            DeliveryProgress(
                route=route,
                status=state.status,
                attempts=state.tries,
                remote_id=state.answer.remote_id or state.remote_id,
                last=describe(events[-1]).partition(f" to {route}: ")[2] if events else "",
                may_have_arrived=state.in_doubt,
                verdict=review.verdict if review else None,
                verdict_at=review.seen_at if review else None,
                is_repeat=cell.plan.repeat(pick.work.id, route) is not None,
                messages=tuple(m.label for m in state.progress.messages) if state.progress else (),
                message_ids=state.progress.posted if state.progress else (),
            )
        )
    return sent
