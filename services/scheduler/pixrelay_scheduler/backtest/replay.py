"""Scans one cell again, with the real sources, rules and decider, and notes what it cannot know.

Where an answer of Pixiv's is missing, the scan stops. Where a lesser fact is, it goes on with the
likeliest one, and its picks are only an estimate.
"""

from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, cast

from msgspec.structs import replace

from pixrelay_scheduler.backtest.changes import Settings
from pixrelay_scheduler.backtest.facts import Facts
from pixrelay_scheduler.backtest.ledger import Ledger, reserve_records, route_names
from pixrelay_scheduler.backtest.past import PastCell
from pixrelay_scheduler.backtest.recording import RecordedPixiv, Unknowable
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import reserve
from pixrelay_scheduler.selection.attempt_rules import ILLUSTRATION_RULES, NOVEL_RULES, AttemptRule
from pixrelay_scheduler.selection.attempts import known_objection
from pixrelay_scheduler.selection.context import E, PassLearning, ScanContext
from pixrelay_scheduler.selection.history import PastPick, ReserveRecord, SelectionHistory
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.selection.learnt_order import LearntOrder
from pixrelay_scheduler.selection.observations import CountedScan
from pixrelay_scheduler.selection.rules import allows_r18, screen
from pixrelay_scheduler.selection.scan import Scan
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_scheduler.selection.sources import pools
from pixrelay_scheduler.selection.sources.pool import Pool
from pixrelay_scheduler.slots.commands import Claim, Command, Drop, EndScan, Lock, Settle, Store
from pixrelay_scheduler.slots.decider import decide
from pixrelay_scheduler.slots.plan import limit_of
from pixrelay_scheduler.slots.state import Cell, evolve, opened
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config import resolve_date
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events.base import Event
from pixrelay_shared.events.catalogue import AnyEvent
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.slot import ReserveReport
from pixrelay_shared.events.values import Parcel, WorkSummary, WorkType
from pixrelay_shared.runtime import Runtime

Sources = Callable[["Replay", ScanContext], AsyncIterator[Pool]]

_WORKER = "backtest"
_NO_FILES = Parcel(files=())
_BEYOND = Candidate(work=WorkSummary(id=0, type="illustration"), score=0, fate="passed_over")
_NEVER_MEASURED = {
    "generator": "the first page of {} was never checked for a generator's mark",
    "picture": "the first page of {} was never compared with earlier pictures",
    "language": "the language of {} was never detected",
}


class Replay:
    """One cell in the trial. It is the scan's cell and its history, and changes no ledger."""

    def __init__(self, past: PastCell, settings: Settings, ledger: Ledger, facts: Facts) -> None:
        self.past, self.settings, self.ledger, self.facts = past, settings, ledger, facts
        self.sources: Sources = lambda _, context: pools(context)
        """It must not keep the replay. In a cycle, the ledgers would outlive the backtest."""
        self.unsure: dict[int, str] = {}
        """Works whose turn puts the cell in doubt, each with the reason."""
        self.why_unknown: str | None = None
        self.sure_picks = 0
        """How many works it had stored when its first doubt arose."""
        self.has_stopped = False
        self.is_reserve_unsure = False
        self.wants_more = True
        self._is_exhausted = False
        self.scans: list[CandidatesScanned] = []
        self.refused: set[int] = set()
        """Works beyond the scan's limit that a filter removes. The scans leave them out."""
        self.findings: dict[str, Event] = {}
        slot, target = past.slot.state.opened, settings.target
        plan = replace(past.state.plan, work_type=target.type)
        if slot.kind != "refetch":
            plan = replace(plan, limit=limit_of(target))
            slot = replace(slot, rules=replace(slot.rules, stages=settings.stages))
        self._slot = opened(replace(slot, cells=(plan,)))
        if past.state.has_waited_for_budget:  # so its days are counted from its occurrence
            cell = Cell(plan=plan, has_waited_for_budget=True)
            self._slot = replace(self._slot, cells={cell.id: cell})
        self._routes = route_names(plan)

    async def advance(self) -> None:
        """Scan stage after stage, until the cell is full, has ended or waits for a delivery."""
        while not (self.has_stopped or self._is_exhausted):
            self._settle_as_it_really_was()
            if not self.state.selecting:
                break
            at = self.past.at
            self._execute(Claim(at=at, pass_number=self._slot.pass_number, worker=_WORKER))
            scan = _ReplayedScan(self, self.context())
            try:
                result = await scan.run()
            except Unknowable as missing:
                scan.record_unfinished()
                self.stop(str(missing))
                return
            if result.failure or (self.state.wanted and "unavailable" in result.summary.skipped):
                self.doubt("Pixiv failed for a work that it needs, and no retry is recorded")
            self._execute(EndScan(**self._by, stage=self.state.stage, scan=result.summary))
            # A topic's next stage would only allow more tries, and this one used none.
            self._is_exhausted = self.settings.target.source == "topic" and not (
                result.summary.attempted or self.state.picks
            )

    def doubt(self, why: str) -> None:
        if self.why_unknown is None:
            self.why_unknown, self.sure_picks = why, len(self.state.sent)

    def stop(self, why: str) -> None:
        self.doubt(why)
        self.why_unknown, self.has_stopped = why, True

    def context(self) -> ScanContext:
        start, target = self.past.start, self.settings.target
        recording = self.past.slot.recording
        return _Context(
            slot=self._slot.opened,
            plan=self.state.plan,
            target=target,
            config=self.settings.config,
            now=start.now,
            pixiv=RecordedPixiv(recording, start.now, self.detail, with_r18=allows_r18(target)),
            runtime=cast(Runtime, None),  # so that nothing in a scan can reach the real log
            cause=Cause(self._slot.id),
            history=self,
            cell=self,
            is_dry_run=True,
            blocks=start.blocks,
            learning=_Learning(self),
            replay=self,
        )

    def work(self, id: int) -> Work | None:
        type = self.state.plan.work_type
        return self.past.slot.recording.work(id) or self.ledger.banked.get((type, id))

    # The scan's cell.

    @property
    def state(self) -> Cell:
        return self._slot.cells[self.past.id]

    async def is_duplicate(self, work_id: int) -> bool:
        plan, why = self.state.plan, self.unsure.get(work_id)
        for route in plan.route_names if self.ledger.diverged else ():
            names, work = plan.history_of(route), self.work(work_id)
            if cell := self.ledger.who_may_have(names, plan.work_type, work_id, work):
                why = f"it depends on whether {cell} would have taken {work_id}"
        if why and self.state.wanted:
            self.doubt(why)
        self.is_reserve_unsure |= bool(why)
        return self._has_stored(work_id) or not self._free_routes(work_id)

    async def has_had(self, work_type: WorkType, work_id: int) -> bool:
        is_own = work_type == self.state.plan.work_type and self._has_stored(work_id)
        return is_own or self.ledger.holder(self._routes, work_type, work_id) is not None

    async def was_reached_by(self, pick: PastPick) -> bool:
        return self.ledger.has_reached(self._routes, pick)

    async def lock(self, work: WorkSummary, ranking_date: date | None) -> bool:
        number = len(self.state.picks) + 1
        self._execute(Lock(**self._by, pick=number, work=work, ranking_date=ranking_date))
        return True

    async def store(self, parcel: Parcel) -> None:
        pick = self.state.picks[-1]
        routes = self._free_routes(pick.work.id) if self.state.plan.routes else ()
        self._execute(Store(**self._by, pick=pick.number, routes=routes, parcel=parcel))

    async def drop(self, skip: Skip) -> None:
        number = len(self.state.picks)
        self._execute(Drop(**self._by, pick=number, code=skip.code, why=skip.why, rule=skip.rule))

    async def record(self, scanned: CandidatesScanned) -> None:
        self.scans.append(scanned)

    # The scan's history.

    async def reserve_records(
        self, *, topic: str, target_id: str, work_type: WorkType, since: date
    ) -> list[ReserveRecord]:
        until, slot_id = self.ledger.unsure_reserves.get(target_id, (date.min, ""))
        if resolve_date("TODAY", self.past.start.now) <= until:
            self.doubt(f"it draws on the reserve, which is unknown since {slot_id}")
        own = (each for scan in self.scans for each in reserve_records(scan, self.past.at))
        records = (*self.ledger.reserve(target_id, topic, since), *own)
        return [each for each in records if each.published >= since and each.work.type == work_type]

    async def picks_since(self, moment: datetime) -> list[PastPick]:
        for doubt in self.ledger.doubts_since(moment, self._routes):
            self.doubt(f"its cool-down depends on whose work {doubt.cell} would have taken")
        return self.ledger.picks_since(moment)

    async def published(self, routes: list[str], most: int) -> list[int]:
        self._doubt_the_verdicts("it starts from published works")
        return self.facts.published(routes, most)

    async def learner(self) -> Learner:
        self._doubt_the_verdicts("its order is learnt from verdicts")
        scans = [scan for _, scan in self.past.scans]
        read = {scan.ranking.through for scan in scans if scan.ranking}
        chances = (each.chance for scan in scans for each in scan.candidates)
        read |= {each.through for each in chances if each and each.through}
        through = min(read, default=self.past.start.seq)
        learner = self.facts.learner(through)
        if max(learner.through, *read, through) > through:
            self.doubt("a verdict arrived while it ran, which may have changed its order")
        return learner

    def has_only_really_reviewed(self, work: WorkSummary) -> bool:
        """Tell a work that has a real verdict, although the trial has not sent it.

        The model has learnt that verdict. If it ranked the work, it would send it after all only
        if it was published, and so seem to drop mostly rejected works whatever the reviewers do.
        """
        ledger, key = self.ledger, (work.type, work.id)
        return any(
            (name, *key) in self.facts.verdicts and not ledger.holder([name], *key)
            for name in self._routes & ledger.diverged
        )

    async def similar(self, hashed: str, max_distance: int | None) -> list[tuple[int, int]]:
        for doubt in self.ledger.doubts_since(None, self._routes):
            self.doubt(f"its pick may look like one that {doubt.cell} would have taken")
        return self.facts.pictures.near(hashed, max_distance)

    async def scans_since(self, moment: datetime, target_ids: list[str]) -> list[CountedScan]:
        raise NotImplementedError("only the supply forecast asks this")

    def _doubt_the_verdicts(self, cause: str) -> None:
        if not self.ledger.diverged.isdisjoint(self._routes):
            self.doubt(f"{cause}, and nobody has reviewed the works that only the trial sends")

    def detail(self, id: int) -> Work:
        if work := self.work(id):
            return work
        raise Unknowable(f"the slot never fetched {id}")

    def _has_stored(self, work_id: int) -> bool:
        return any(each.work.id == work_id and not each.is_withdrawn for each in self.state.sent)

    def _free_routes(self, work_id: int) -> tuple[str, ...]:
        plan, holder = self.state.plan, self.ledger.holder
        return tuple(
            route
            for route in plan.route_names
            if not holder(plan.history_of(route), plan.work_type, work_id)
        )

    def _settle_as_it_really_was(self) -> None:
        """Give each pick that was really sent its real end, which may call for another stage."""
        real = {pick.work.id: pick for pick in self.past.state.sent}
        for pick in self.state.sent:
            for end in real[pick.work.id].settled.values() if pick.work.id in real else ():
                if pick.stored and end.route in pick.stored.routes:
                    self._execute(
                        Settle(
                            at=self.past.at,
                            target_id=self.past.id,
                            pick=pick.number,
                            route=end.route,
                            result=end.result,
                            failure=end.failure,
                        )
                    )

    @property
    def _by(self) -> dict[str, Any]:
        return {"at": self.past.at, "worker": _WORKER, "target_id": self.past.id}

    def _execute(self, command: Command) -> None:
        for event in decide(self._slot, command):
            self._slot = evolve(self._slot, event)
        self.wants_more = self.state.wanted > 0


class _Learning(PassLearning):
    """Gives the scan the model, unless the real one had to do without it."""

    with_terms = False

    def __init__(self, replay: Replay) -> None:
        self._replay = replay

    async def read(self, history: SelectionHistory) -> Learner | str:
        faults = [scan.ranking.fault for _, scan in self._replay.past.scans if scan.ranking]
        return faults[-1] if faults and faults[-1] else await history.learner()

    def knows_too_much_of(self, work: WorkSummary) -> bool:
        return self._replay.has_only_really_reviewed(work)


@dataclass(frozen=True, kw_only=True)
class _Context(ScanContext):
    """A scan's context whose findings stay in memory."""

    replay: Replay

    async def read_finding(self, subject: str, kind: type[E]) -> E | None:
        found = self.replay.findings.get(subject) or self.replay.ledger.findings.get(subject)
        return found if isinstance(found, kind) else None

    async def save_finding(self, subject: str, finding: AnyEvent) -> None:
        self.replay.findings[subject] = finding


class _ReplayedScan(Scan):
    """The real scan, except that an attempt looks its result up instead of downloading."""

    def __init__(self, replay: Replay, context: ScanContext) -> None:
        super().__init__(context)
        self._replay = replay
        self._recorded: list[Candidate] | None = None

    def record_unfinished(self) -> None:
        """Keep the fates of the pool in which the scan stopped, if it had begun one."""
        if self._pools and self._pools[-1].candidates is not self._recorded:
            self._keep(self._pools[-1], self._pools[-1].candidates)

    @cached_property
    def _really_picked(self) -> set[int]:
        return {pick.work.id for pick in self._replay.past.state.sent}

    async def _begin(self) -> AsyncIterator[Pool]:
        return self._replay.sources(self._replay, self._context)

    def _to_judge(self, pool: Pool, works: Iterable[Work]) -> Iterable[Work]:
        """Leave out the works beyond the scan's limit, which are most of a topic's.

        While the picks are uncertain or too few, it still notes which of those a filter removes.
        """
        replay, picked, criteria = self._replay, self._really_picked, self._context.criteria
        for work in works:
            if pool.window > 0 or work.id in picked:
                yield work
            elif (replay.why_unknown or replay.wants_more) and work.id not in self._seen:
                self._seen.add(work.id)
                if work.id in pool.screened or not screen(work, criteria):
                    pool.candidates.append(_BEYOND)
                else:
                    replay.refused.add(work.id)

    async def _attempt(self, work: Work, ranking_date: date | None) -> Skip | None:
        context, replay = self._context, self._replay
        every: list[AttemptRule[Any]] = [*NOVEL_RULES]
        if work.type == "illustration":
            every = [] if work.is_ugoira else [*ILLUSTRATION_RULES]
        rules = [rule for rule in every if rule.is_on(context)]
        if skip := await known_objection(context, work):
            return skip
        if work.type == "novel" and (skip := await self._outcome(work, rules)):
            return skip
        await replay.lock(work.summary, ranking_date)
        if work.type != "novel" and (skip := await self._outcome(work, rules)):
            await replay.drop(skip)
            return skip
        await replay.store(_NO_FILES)
        return None

    async def _outcome(self, work: Work, rules: Iterable[AttemptRule[Any]]) -> Skip | None:
        """Say how the download would end. One that was never made is taken to succeed."""
        replay, facts = self._replay, self._replay.facts
        key, limits = (work.type, work.id), self._context.upload_limits
        if fault := replay.past.slot.faults.get(work.id, facts.deleted.get(key)):
            return fault
        if (tries := facts.misfits.get(key)) and work.id not in self._really_picked:
            if limits not in tries:
                replay.doubt(
                    f"{work.id} did not fit another route, and was never tried on this one"
                )
            elif misfit := tries[limits]:
                return misfit
        for rule in (rule for rule in rules if rule.after):
            if rule.recalled is None:
                replay.doubt(f"a filter needs the files of {work.id}, which the log lacks")
                continue
            what, judge = rule.recalled
            if (what, work.id) not in facts.measured:
                if what != "language" or self._context.target.detect_language:
                    replay.doubt(_NEVER_MEASURED[what].format(work.id))
            elif skip := await judge(self._context, work, facts.measured[what, work.id]):
                return skip
        if work.id not in self._really_picked and not replay.why_unknown:
            if setback := facts.setbacks.get(key):
                replay.doubt(f"{setback}, and may have fared no better here")
            else:
                facts.trusted.add(key)
        return None

    async def _record(self, pool: Pool, order: LearntOrder) -> None:
        self._recorded = pool.candidates
        self._keep(pool, (order.noted(each) for each in pool.candidates if each.work.id))

    async def _reserve_report(self) -> ReserveReport | None:
        return None

    def _keep(self, pool: Pool, judged: Iterable[Candidate]) -> None:
        target = self._context.target
        scanned = CandidatesScanned(
            slot_id=self._context.slot.slot_id,
            target_id=self._replay.past.id,
            stage=self._cell.state.stage,
            source=pool.source,
            candidates=(*(each for each in judged if each.work.id), *pool.set_aside),
            day=pool.day,
            topic=normalize(target.topic_name or "") if reserve.settings_of(target) else None,
        )
        self._replay.scans.append(scanned)
