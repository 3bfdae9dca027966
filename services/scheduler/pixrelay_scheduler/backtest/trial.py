"""Takes one cell through the trial: decides what it would have picked, and carries that forward."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from pixrelay_scheduler.backtest.changes import Settings
from pixrelay_scheduler.backtest.facts import Facts
from pixrelay_scheduler.backtest.ledger import (
    Doubt,
    Holder,
    Ledger,
    cell_name,
    reserve_records,
    route_names,
)
from pixrelay_scheduler.backtest.lineup import Lineup
from pixrelay_scheduler.backtest.older import older_replay, only_adds_bans
from pixrelay_scheduler.backtest.past import PastCell, picks_of
from pixrelay_scheduler.backtest.replay import Replay
from pixrelay_scheduler.backtest.results import PickedWork, SlotComparison
from pixrelay_scheduler.selection import reserve, rules
from pixrelay_scheduler.selection.reading import caption_words
from pixrelay_scheduler.slots.state import Cell
from pixrelay_shared.blocks.lists import combined
from pixrelay_shared.config import Target, resolve_date
from pixrelay_shared.events import words
from pixrelay_shared.events.scan import NOT_NEEDED, Candidate, CandidatesScanned
from pixrelay_shared.events.slot import DISK


@dataclass
class Courses:
    """The two courses of events, and what holds in both."""

    facts: Facts
    real: Ledger
    trial: Ledger
    altered: set[str] = field(default_factory=set)
    """The targets whose reserve or queue in the trial may differ from the real one."""


class _Entry:
    """Enters a cell's picks and scans in a ledger, each only once however often it is told."""

    def __init__(self, past: PastCell, ledger: Ledger) -> None:
        self._past, self._ledger = past, ledger
        self._picks = self._scans = 0

    def enter(
        self, cell: Cell, scans: list[tuple[datetime, CandidatesScanned]], sure: int | None = None
    ) -> None:
        past, ledger = self._past, self._ledger
        times = list(past.locked_at.values())
        for number, pick in list(enumerate(cell.sent))[self._picks :]:
            by = Holder(past.slot.state.id, past.id, sure is None or number < sure)
            at = past.locked_at.get(pick.work.id) or next(iter(times[number:]), past.at)
            routes = pick.stored.routes if pick.stored and cell.plan.routes else (DISK,)
            ledger.take(by, cell.plan, pick.work, routes, at)
        for at, scan in scans[self._scans :]:
            records = list(reserve_records(scan, at))
            ledger.bank(past.id, scan.topic or "", records)
            for each in records:
                if work := past.slot.recording.work(each.work.id):
                    ledger.banked[work.type, work.id] = work
        self._picks, self._scans = len(cell.sent), len(scans)


class Trial:
    """One cell, which ran under `was` and is tried under `now`. With no `now`, it does not run."""

    def __init__(
        self,
        past: PastCell,
        was: Settings,
        now: Settings | None,
        courses: Courses,
        lineup: Lineup,
        *,
        is_tried: bool,
    ) -> None:
        self.past, self.was, self.now = past, was, now
        self._courses = courses
        self._routes = route_names(past.state.plan)
        self._in_reality, self._in_trial = _Entry(past, courses.real), _Entry(past, courses.trial)
        self._is_tried, self._lineup, self._rival = is_tried, lineup, lineup.rival(past)
        self._replay: Replay | None = None
        self._follows_reality = not is_tried
        self._is_doubted = False

    async def advance(self, contested: Mapping[int, str]) -> None:
        """Catch up with the real cell. `contested` are the works of slots that run beside it."""
        past, courses = self.past, self._courses
        self._learn_from_downloads()
        if self._is_tried and self.now:
            if self._replay is None:
                self._follows_reality = self._is_untouched(self.now)
                self._replay = await self._prepare(self.now)
                if why := self._lineup.doubt(past):
                    self._replay.doubt(why)
            self._replay.unsure |= contested
            await self._replay.advance()
            self._check_the_end(self._replay)
        self._in_reality.enter(past.state, past.scans)
        courses.real.findings |= past.slot.findings
        if self._follows_reality:
            self._in_trial.enter(past.state, past.scans)
            courses.trial.findings |= past.slot.findings
        elif replay := self._replay:
            self._carry_forward(replay)
        else:
            courses.trial.diverged |= self._routes

    def comparison(self) -> SlotComparison:
        past, replay, slot = self.past, self._replay, self.past.slot.state.opened
        real = past.state
        result = SlotComparison(
            slot_id=slot.slot_id,
            target_id=past.id,
            kind=slot.kind,
            at=slot.occurrence_at,
            status="same",
            real=_picked(real),
            trial=_picked(real),
            has_failed=real.failure is not None and not picks_of(real),
        )
        if self._follows_reality:
            result.is_replayed = bool(replay and not replay.why_unknown and self._agrees(replay))
        elif replay is None and self._rival:
            result.status, result.trial = "unknown", None
            result.why_unknown = f"the new target {self._rival} may have taken its place"
        elif replay is None:
            result.status, result.trial = "changed" if result.real else "same", []
            for each in result.real:
                each.why = "the other config lacks this target"
        elif replay.has_stopped:
            result.status, result.trial, result.why_unknown = "unknown", None, replay.why_unknown
        else:
            picks = _picked(replay.state)
            if not self._agrees(replay):
                self._explain(result.real, picks, replay)
            if replay.why_unknown:
                result.status, result.why_unknown = "unknown", replay.why_unknown
                result.trial, result.estimate = None, picks
            else:
                result.status, result.trial = "same" if self._agrees(replay) else "changed", picks
        return result

    def _is_untouched(self, now: Settings) -> bool:
        """Tell whether the cell would have met just what it really met, and so done the same."""
        past, courses = self.past, self._courses
        if self._lineup.doubt(past):
            return False
        if not (past.scans or past.state.picks) and self.was.has_the_source_of(now):
            return True  # a fault or a time limit came before any rule
        if self._lineup.is_reordered(past) or past.id in courses.altered:
            return False
        if self.was.target.is_feed:
            return self._leaves_the_feed_alone(now)
        return not self.was.differences(now) and courses.trial.diverged.isdisjoint(self._routes)

    def _leaves_the_feed_alone(self, now: Settings) -> bool:
        past, was, courses = self.past, self.was, self._courses
        if was.differences(now) - {"blocklist"} or not only_adds_bans(was, now):
            return False
        own, shared = now.target.blocklist, now.config.blocklist
        cooldowns = own.artist_cooldown_days, shared.artist_cooldown_days
        before = was.target.blocklist, was.config.blocklist
        if cooldowns != tuple(each.artist_cooldown_days for each in before):
            return False
        reads_other_picks = any(cooldowns) or now.config.near_duplicates.enabled
        if reads_other_picks and not courses.trial.diverged.isdisjoint(self._routes):
            return False
        blocked, type, plan = combined(own, shared), was.target.type, past.state.plan
        for id, each in past.fates().items():
            work = past.slot.recording.work(id)
            if each.fate == "filtered" and each.rule != rules.COOLDOWN_RULE:
                continue
            if was != now and blocked.why(each.work, work.translated_tags if work else ()):
                return False
            for names in map(plan.history_of, plan.route_names):
                real, tried = (c.holder(names, type, id) for c in (courses.real, courses.trial))
                if bool(real) != bool(tried) or courses.trial.who_may_have(names, type, id, work):
                    return False
        return True

    async def _prepare(self, now: Settings) -> Replay:
        past, was, courses = self.past, self.was, self._courses
        is_feed = was.target.is_feed or now.target.is_feed
        if past.scans and past.settings_digest is None and not is_feed:
            return await older_replay(past, was, now, courses.real, courses.trial, courses.facts)
        replay = Replay(past, now, courses.trial, courses.facts)
        caches = {(t.cache_days, t.refresh) for t in (s.target.topic_discovery for s in (was, now))}
        if is_feed:
            replay.stop("the log does not keep the lists from which a feed fills its queue")
        elif not caption_words(now.target) <= caption_words(was.target):
            replay.doubt("the log does not keep the captions, in which it looks for other words")
        elif len(caches) > 1 and now.target.source == "topic":
            replay.doubt("it would have looked for the topic's tags on other days")
        return replay

    def _check_the_end(self, replay: Replay) -> None:
        slot, real = self.past.slot.state, self.past.state
        if real.failure:
            cause = real.failure.detail or words.REASONS[real.failure.reason]
            replay.stop(f"the real scan was cut short, and this one may have been too: {cause}")
        elif slot.is_cancelled and not self._agrees(replay):
            replay.stop("the real slot was cancelled, which may have withdrawn this pick too")

    def _carry_forward(self, replay: Replay) -> None:
        past, ledger, target = self.past, self._courses.trial, replay.settings.target
        scans = [(past.at, scan) for scan in replay.scans]
        self._in_trial.enter(replay.state, scans, replay.sure_picks if replay.why_unknown else None)
        ledger.findings |= replay.findings
        self._courses.altered.add(past.id)
        if not self._agrees(replay):
            ledger.diverged |= self._routes
        if replay.why_unknown and not self._is_doubted:
            self._is_doubted = True
            ledger.add_doubt(self._doubt(replay))
        kept = reserve.settings_of(target)
        if kept and (replay.why_unknown or replay.is_reserve_unsure):
            # A work that has expired may have crowded out one that has not.
            until = resolve_date("TODAY", past.at) + timedelta(days=2 * kept.max_age_days)
            ledger.unsure_reserves[past.id] = until, past.slot.state.id

    def _doubt(self, replay: Replay) -> Doubt:
        context = replay.context()
        judged = (each for scan in replay.scans for each in scan.candidates)
        return Doubt(
            cell=cell_name(self.past.slot.state.id, self.past.id),
            at=self.past.at,
            routes=self._routes,
            work_type=context.target.type,
            days=_days_reached(context.target, context.as_of, context.criteria.dates),
            artists=_artists_reached(context.target),
            refused=frozenset(replay.refused).union(
                each.work.id for each in judged if rules.is_by_listing(each.rule)
            ),
        )

    def _learn_from_downloads(self) -> None:
        past, facts, was = self.past, self._courses.facts, self.was
        type = past.state.plan.work_type
        for pick in past.state.sent if type == "illustration" else ():
            if was.target.ai_metadata_check and not past.state.plan.named_works:
                facts.measure("generator", pick.work.id, None)
            if pick.stored and pick.stored.parcel.picture_hash:
                facts.measure("picture", pick.work.id, pick.stored.parcel.picture_hash)
        for id, fault in past.slot.faults.items():
            if fault and fault.code == "deleted":
                facts.deleted[type, id] = fault
            else:
                facts.deleted.pop((type, id), None)

    def _agrees(self, replay: Replay) -> bool:
        return set(picks_of(replay.state)) == set(picks_of(self.past.state))

    def _explain(self, real: list[PickedWork], trial: list[PickedWork], replay: Replay) -> None:
        fates = {each.work.id: each for scan in replay.scans for each in scan.candidates}
        _give_reasons(real, trial, fates)
        _give_reasons(trial, real, self.past.fates())


def _picked(cell: Cell) -> list[PickedWork]:
    return [PickedWork(work=pick.work) for pick in cell.picks if pick.fills_cell]


def _give_reasons(
    picks: Iterable[PickedWork], others: Iterable[PickedWork], fates: Mapping[int, Candidate]
) -> None:
    """Say of each pick why the other side, whose fates these are, does not make it."""
    shared = {each.work.id for each in others}
    for pick in (each for each in picks if each.work.id not in shared):
        fate = fates.get(pick.work.id)
        if fate is None:
            pick.why = "the scan ends before it comes to this work"
        elif fate.rule:
            pick.why = f"{fate.rule}: {fate.why}"
        elif fate.chance and fate.why == NOT_NEEDED:
            pick.why = f"others come first, as it is {fate.chance.value:.0%} likely to be published"
        else:
            pick.why = "others come first" if fate.why == NOT_NEEDED else fate.why


def _artists_reached(target: Target) -> frozenset[int]:
    if target.source == "user":
        return frozenset({target.user_id or 0})
    return frozenset(target.user_ids if target.source == "artists" else ())


def _days_reached(
    target: Target, as_of: datetime, dates: tuple[date | None, date | None]
) -> tuple[date | None, date | None]:
    """Return the first and last day of publication of the works that a target can pick."""
    if target.source == "topic":
        day, kept = resolve_date(target.date, as_of), reserve.settings_of(target)
        if kept and kept.fallback:
            # A backfill's reserve may hold works of later days.
            return day - timedelta(
                max(kept.max_age_days, target.no_match_policy.lookback_days)
            ), None
        return day - timedelta(target.no_match_policy.lookback_days), day
    if target.source == "ranking" and target.filter_tag:
        day = resolve_date(target.ranking_date, as_of)
        return day, day
    return (None, None) if target.names_its_works else dates
