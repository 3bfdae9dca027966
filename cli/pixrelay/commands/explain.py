"""`pixrelay explain`: why a slot picked one work and not another, from the log alone."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from functools import reduce

from msgspec import Struct

from pixrelay.commands.candidates import in_words, print_candidates, reason, tally, whole_scans
from pixrelay.commands.output import console, plain, print_json
from pixrelay.commands.slots import find_slot
from pixrelay.hosting.backend import Backend, with_backend
from pixrelay.hosting.settings import ANYWHERE, Json, Where, find_settings
from pixrelay_scheduler.slots.requests import delivery_id
from pixrelay_scheduler.slots.state import Cell, Pick, Slot
from pixrelay_shared.deliveries.decider import Delivery, evolve
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import EventLog
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import DeliveryEvent
from pixrelay_shared.events.descriptions import describe
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.values import Failure, WorkSummary, WorkType
from pixrelay_shared.events.work import WorkClaimed, WorkReleased
from pixrelay_shared.text import count, printable

_WORK = re.compile(
    r"(?:(?:https?://)?(?:\w+\.)?pixiv\.net/(?:[a-z]{2}/)?"
    r"(?:(?P<illustration>artworks/|i/|member_illust\.php\?(?:\S*&)?illust_id=)"
    r"|(?P<novel>n/|novel/show\.php\?(?:\S*&)?id=)))?"
    r"(?P<id>[0-9]{1,19})(?:[/?&#]\S*)?"
)


class Search(Struct, frozen=True, kw_only=True):
    stage: int
    source: str
    day: date | None
    listed: int
    fates: dict[str, int]


class Holder(Struct, frozen=True, kw_only=True):
    """Who had a work on a route. With no slot, it was imported from PixivFlow."""

    route: str
    slot_id: str | None
    target_id: str | None
    since: datetime


class Turn(Struct, frozen=True, kw_only=True):
    """A work's place and fate in one scan."""

    stage: int
    source: str
    position: int
    listed: int
    candidate: Candidate
    before: tuple[Candidate, ...] = ()
    """For a pick: all that had their turn first."""
    held_by: tuple[Holder, ...] = ()
    """For a duplicate."""


class Sent(Struct, frozen=True, kw_only=True):
    route: str
    status: str
    attempts: int
    remote_id: str | None
    last: str


class Story(Struct, frozen=True, kw_only=True):
    """All that one target made of one work."""

    work: WorkSummary
    won: bool
    dropped: str | None
    turns: list[Turn]
    deliveries: list[Sent]


class TargetExplanation(Struct, frozen=True, kw_only=True):
    target_id: str
    work_type: WorkType
    status: str
    failure: Failure | None
    searched: list[Search]
    winners: list[Story]
    work: Story | None
    """The work that was asked about, unless this target never listed it."""


class Explanation(Struct, frozen=True, kw_only=True):
    slot_id: str
    status: str
    work_id: int | None
    targets: list[TargetExplanation]


def explain(
    slot: str, work: str | None = None, /, *, json: Json = False, where: Where = ANYWHERE
) -> None:
    """Say why a slot picked its works, or what it made of one work. Pixiv is not asked.

    Parameters
    ----------
    slot
        The slot's id, as `pixrelay slots` lists it.
    work
        A work's id, or its URL on Pixiv.
    """
    work_type, work_id = (None, None) if work is None else parse_work(work)

    async def read(backend: Backend) -> Explanation:
        found = await find_slot(backend, slot)
        targets = [
            await _explain_cell(
                backend.log,
                found,
                cell,
                work_id if work_type in (None, cell.plan.work_type) else None,
            )
            for cell in found.cells.values()
        ]
        return Explanation(slot_id=found.id, status=found.status, work_id=work_id, targets=targets)

    explanation = with_backend(find_settings(where), read, database=False, checks_log=False)
    if json:
        print_json(explanation)
    else:
        _print(explanation)


def parse_work(text: str) -> tuple[str | None, int]:
    """An illustration and a novel can share an id, so only a URL tells the type."""
    if not (found := _WORK.fullmatch(text.strip())):
        raise UsageError(
            f"{text!r} names no work",
            remedy="Give its id, or a URL such as https://www.pixiv.net/artworks/123.",
        )
    return next((kind for kind in ("illustration", "novel") if found[kind]), None), int(found["id"])


async def _explain_cell(
    log: EventLog, slot: Slot, cell: Cell, work_id: int | None
) -> TargetExplanation:
    scans = [
        scan
        for stage in range(cell.stage + 1)
        for scan in whole_scans(await log.read(subjects.scan(slot.id, cell.id, stage)))
    ]
    winners = [await _story(log, slot, cell, scans, pick.work.id) for pick in cell.sent]
    return TargetExplanation(
        target_id=cell.id,
        work_type=cell.plan.work_type,
        status=cell.state,
        failure=cell.outcome.failure if cell.outcome else cell.failure,
        searched=[
            Search(
                stage=scan.stage,
                source=scan.source,
                day=scan.day,
                listed=len(scan.candidates),
                fates=tally(scan.candidates),
            )
            for _, scan in scans
        ],
        winners=list(filter(None, winners)),
        work=None if work_id is None else await _story(log, slot, cell, scans, work_id),
    )


async def _story(
    log: EventLog, slot: Slot, cell: Cell, scans: list[tuple[int, CandidatesScanned]], work_id: int
) -> Story | None:
    turns = [
        Turn(
            stage=scan.stage,
            source=scan.source,
            position=index + 1,
            listed=len(scan.candidates),
            candidate=each,
            before=scan.candidates[:index] if each.fate == "picked" else (),
            held_by=await _holders(log, cell, work_id, seq) if each.fate == "duplicate" else (),
        )
        for seq, scan in scans
        for index, each in enumerate(scan.candidates)
        if each.work.id == work_id
    ]
    picks = [pick for pick in cell.picks if pick.work.id == work_id]
    if not (picks or turns):
        return None
    pick = next((each for each in picks if each.stored), picks[-1] if picks else None)
    return Story(
        work=pick.work if pick else turns[0].candidate.work,
        won=bool(pick and pick.stored),
        dropped=pick.dropped.why if pick and pick.dropped else None,
        turns=turns,
        deliveries=await _deliveries(log, slot, cell, pick) if pick else [],
    )


async def _holders(log: EventLog, cell: Cell, work_id: int, scanned: int) -> tuple[Holder, ...]:
    """As of the scan's sequence: the work may have changed hands since."""
    work_type = cell.plan.work_type
    imports = await log.read(subjects.imported_work(work_type, work_id))
    holders: dict[str, Holder] = {}
    names = (name for route in cell.plan.route_names for name in cell.plan.history_of(route))
    for route in dict.fromkeys(names):
        claims = await log.read(subjects.work(route, work_type, work_id))
        claimant = None
        for record in (each for each in (*claims, *imports) if each.seq < scanned):
            match record.event:
                case WorkClaimed(by):
                    claimant = by
                    holders[route] = Holder(
                        route=route, slot_id=by.slot_id, target_id=by.target_id, since=record.time
                    )
                case WorkReleased(by) if by == claimant:
                    # With no later holder it is still named: it let go during the scan.
                    claimant = None
                case WorkImported() as imported if claimant is None and imported.blocks(route):
                    holders[route] = Holder(
                        route=route, slot_id=None, target_id=None, since=record.time
                    )
                    break
    return tuple(holders.values())


async def _deliveries(log: EventLog, slot: Slot, cell: Cell, pick: Pick) -> list[Sent]:
    sent = []
    for route in pick.stored.routes if pick.stored else ():
        records = await log.read(delivery_id(slot, cell, pick, route).subject)
        events = [each.event for each in records if isinstance(each.event, DeliveryEvent)]
        state = reduce(evolve, events, Delivery())
        sent.append(
            Sent(
                route=route,
                status=state.status,
                attempts=state.attempt,
                remote_id=state.answer.remote_id or state.remote_id,
                last=describe(events[-1]).partition(f" to {route}: ")[2] if events else "",
            )
        )
    return sent


def _print(explanation: Explanation) -> None:
    _say(f"{explanation.slot_id}: {explanation.status}", style="bold")
    for target in explanation.targets:
        failure = target.failure and f" ({target.failure.reason}: {target.failure.detail})"
        _say(f"\n{target.target_id}: {target.status}{failure or ''}", style="bold")
        if target.work:
            _print_story(target.work)
            if not target.work.won and target.winners:
                _say(f"Picked instead: {', '.join(_name(each.work) for each in target.winners)}")
            continue
        if explanation.work_id is not None:
            _say(f"{explanation.work_id} was never listed in this search for {target.work_type}s.")
        for each in target.searched:
            fates = f": {in_words(each.fates)}" if each.fates else ""
            _say(f"Stage {each.stage}, {each.source}, listed {each.listed}{fates}")
        if not target.searched:
            _say("No scan is recorded.")
        for winner in target.winners if explanation.work_id is None else ():
            _print_story(winner)


def _print_story(story: Story) -> None:
    verdict = "won" if story.won else "was not picked"
    _say(f"\n{_name(story.work)} {verdict}.")
    for turn in story.turns:
        each = turn.candidate
        place = f"number {turn.position} of {turn.listed} in turn, score {each.score:g}"
        _say(f"  Stage {turn.stage}, {turn.source}: {place}")
        _say(f"    {each.fate}: {reason(each)}")
        for holder in turn.held_by:
            _say(f"    {_held(holder)}")
    for line in _aftermath(story):
        _say(f"  {line}")
    picked = next((turn for turn in story.turns if turn.candidate.fate == "picked"), None)
    if picked and picked.before:
        _say("\nBefore it in turn:")
        print_candidates(picked.before)


def _aftermath(story: Story) -> Iterator[str]:
    if not story.turns:
        yield "It was locked by a scan that has not been recorded: it is running, or was cut short."
    if story.dropped:
        yield f"It was locked, then dropped: {story.dropped}"
    if story.won and not story.deliveries:
        yield "It was downloaded. The target has no route."
    for sent in story.deliveries:
        last = f": {sent.last}" if sent.last else ""
        yield f"To {sent.route}: {sent.status} after {count(sent.attempts, 'attempt')}{last}"


def _held(holder: Holder) -> str:
    where = f"on {holder.route or 'disk'}"
    if holder.slot_id is None:
        return f"PixivFlow had it {where}, by the import of {plain(holder.since)}"
    return f"{holder.slot_id} ({holder.target_id}) had it {where} since {plain(holder.since)}"


def _name(work: WorkSummary) -> str:
    return f'{work.type} {work.id} "{work.title}"' if work.title else f"{work.type} {work.id}"


def _say(text: str, style: str = "") -> None:
    """Only a leading newline is layout. Any other comes from Pixiv or a user."""
    gap = "\n" if text.startswith("\n") else ""
    console().print(plain(gap + printable(text.removeprefix(gap))), style=style)
