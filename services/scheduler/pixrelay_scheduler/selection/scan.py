"""One scan for one cell: filter the candidates, set duplicates aside, and try the rest in turn."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from msgspec import Struct, json
from msgspec.structs import replace
from structlog.contextvars import bound_contextvars

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import attempts, reading, refresh, reserve, rules, scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.history import PastPick
from pixrelay_scheduler.selection.learnt_order import LearntOrder
from pixrelay_scheduler.selection.outages import OutageCheck, failure_for, skip_for
from pixrelay_scheduler.selection.sources import pools
from pixrelay_scheduler.selection.sources.pool import Pool, shuffled
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_scheduler.slots.state import Pick
from pixrelay_scheduler.slots.variables import slot_variables, work_variables
from pixrelay_scheduler.system_errors.skips import DUPLICATE, ImageProcessingFailed, Skip, Unusable
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import UnreadableEvent
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import SettingsUsed
from pixrelay_shared.events.scan import NOT_NEEDED, Candidate, CandidatesScanned, Reading
from pixrelay_shared.events.slot import ReasonCount, ReserveReport, ScanSummary, SupplyReport
from pixrelay_shared.events.values import Failure, SkipCode

_CANDIDATE_BYTES_PER_EVENT = 512 * 1024
# After these nothing can be recorded, and the pass returns to the queue.
_OF_THE_LOG = (LogUnavailable, UnreadableEvent)
_TAKEN = Skip("duplicate", "another slot took it at the same moment", free=True)
_WITHDRAWN = Skip("filtered", "a block has withdrawn it from this slot", rules.JOB_RULE, free=True)


class ScanResult(Struct, frozen=True):
    """How a scan ended."""

    summary: ScanSummary
    failure: Failure | None = None
    """Set when the scan was cut short, so that an outage never passes for an empty day."""


class Scan:
    """Goes through a target's pools until its cell is full, and records each work's fate."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._cell = context.cell
        self._outages = OutageCheck(context)
        self._seen: set[int] = set()
        self._skipped: Counter[SkipCode] = Counter()
        self._funnel: Counter[str] = Counter()
        self._attempted = 0
        self._recent: list[PastPick] | None = None  # queried at most once
        self._looked_up: dict[int, Skip | None] = {}
        self._changed: dict[int, Work] = {}  # remembered works that a rule refuses as they are now
        self._pools: list[Pool] = []
        self._is_up_to_date = False

    async def run(self) -> ScanResult:
        context, pixiv = self._context, self._context.pixiv
        requests, downloads = pixiv.api_requests, pixiv.downloads
        try:
            sources = await self._begin()
            while context.wanted and (pool := await anext(sources, None)):
                await self._go_through(pool)
            failure = await self._outages.failure() if context.wanted else None
        except _OF_THE_LOG:
            raise
        except PixrelayError as error:
            await context.errors.record(error)
            failure = failure_for(error) if context.wanted else None
        if context.memory:
            await context.memory.save()
        is_outage = failure is not None and not self._cell.state.sent
        for each in self._pools:
            if each.settle:
                await each.settle(each.candidates, is_outage)
        summary = ScanSummary(
            attempted=self._attempted,
            skipped=dict(self._skipped),
            supply=await self._supply_report() if "fetched" in self._funnel else None,
            api_requests=pixiv.api_requests - requests,
            downloads=pixiv.downloads - downloads,
            is_up_to_date=self._is_up_to_date and failure is None,
        )
        return ScanResult(summary, failure)

    async def _begin(self) -> AsyncIterator[Pool]:
        """Finish what an earlier worker left open, and return the pools to go through."""
        await ensure_imports_finished(self._context.runtime.log)
        for pick in self._cell.state.picks:
            if pick.is_open:
                await self._resume(pick)
        return pools(self._context)

    async def _resume(self, pick: Pick) -> None:
        """Finish the work that an earlier worker locked. Its URLs are fetched anew."""
        try:
            work = await self._context.pixiv.detail(pick.work.type, pick.work.id)
        except PixivError as error:
            skip: Skip | None = await self._skip_for(error, pick.work.id)
        else:
            skip = await self._attempt(work, pick.ranking_date) if work.visible else rules.HIDDEN
        if skip:
            if self._cell.state.pick(pick.number).is_open:
                await self._cell.drop(skip)
            self._seen.add(pick.work.id)
            self._skipped[skip.code] += 1
        self._attempted += 1

    async def _go_through(self, pool: Pool) -> None:
        """Give every work on a fetched page a fate, also after the cell is full."""
        context = self._context
        self._pools.append(pool)
        self._funnel.update(pool.funnel)
        self._outages.listed += pool.probes
        if pool.fault:
            self._outages.transient = failure_for(pool.fault)
        is_random = context.target.random and not context.plan.named_works
        order = LearntOrder(context, pool, self._seen, self._look_up)
        pages = shuffled(context, pool.pages, pool.window) if is_random else await order.pages()
        try:
            while self._wants_more(pool) and (page := await anext(pages, None)):
                for known, skip in page.skipped:
                    pool.candidates.append(self._skipping(pool.candidate(known, 0), skip))
                    self._outages.transient = skip.failure or self._outages.transient
                for work in self._to_judge(pool, page.works):
                    if work.id not in self._seen:
                        self._seen.add(work.id)
                        self._outages.listed.append(work)
                        pool.candidates.append(await self._judge(pool, work))
        except _OF_THE_LOG:
            raise
        except PixrelayError:  # what was judged before an outage still belongs in the audit
            await self._record(pool, order)
            raise
        self._is_up_to_date = pool.may_be_quiet and self._wants_more(pool)
        await self._record(pool, order)

    def _to_judge(self, pool: Pool, works: Iterable[Work]) -> Iterable[Work]:
        """Return the works that get a fate. Only a backtest may leave some out."""
        return works

    def _wants_more(self, pool: Pool) -> bool:
        return min(self._context.wanted, pool.window, pool.tries, pool.most_works) > 0

    async def _judge(self, pool: Pool, work: Work) -> Candidate:
        """Decide one work's fate, and attempt it if it is wanted."""
        summary = pool.summaries.pop(work.id, None) or work.summary
        listed = pool.candidate(summary, pool.score(work), work.seen_at)
        earlier = next((p for p in reversed(self._cell.state.picks) if p.work.id == work.id), None)
        if earlier and earlier.fills_cell:
            return pool.count_pick(listed)
        skip = None if work.id in pool.screened else rules.screen(work, self._context.criteria)
        if earlier and earlier.is_withdrawn:  # even if unblocked since: a cell sends a work once
            skip = skip or _WITHDRAWN
        if pool.window <= 0:  # no skip of this scan, but the supply forecast wants to know
            beyond = replace(listed, why="it lies beyond the scan limit")
            return _with_fate(listed, skip) if skip else beyond
        dropped = earlier and earlier.dropped
        # A pick that we dropped may still own its work, for a moment.
        if skip or (not dropped and (skip := await self._if_taken(work.id))):
            pool.window -= not skip.free
            return self._skipping(listed, skip)
        if not self._wants_more(pool):
            pool.window -= 1
            is_needed = pool.tries <= 0 < self._context.wanted
            return replace(listed, why="no attempt was left" if is_needed else NOT_NEEDED)
        if why := await self._cooldown(work):
            # It may be sent another day, so the reserve keeps it.
            skip = Skip("filtered", why, rules.COOLDOWN_RULE)
            return self._skipping(replace(listed, banked=False), skip)
        if dropped and dropped.code != "unavailable":  # a wider scan tries only new works
            skip = Skip(dropped.code, dropped.why, dropped.rule, free=dropped.code == "duplicate")
        else:
            skip = await self._attempt(work, pool.ranking_date)
        self._attempted += not (skip and skip.free)
        if skip is None:
            return pool.count_pick(listed)
        pool.window -= not skip.free
        pool.tries -= not skip.free
        if changed := self._changed.get(work.id):
            listed = replace(listed, work=changed.summary, seen_at=None)
        return self._skipping(listed, skip)

    async def _look_up(self, work_id: int) -> bool:
        """Tell a duplicate ahead of its turn, which then reuses the answer."""
        self._looked_up.pop(work_id, None)  # this cell may have taken it from an earlier pool
        skip = self._looked_up[work_id] = await self._if_taken(work_id)
        return skip is not None

    async def _if_taken(self, work_id: int) -> Skip | None:
        if work_id in self._looked_up:
            return self._looked_up[work_id]
        try:
            return DUPLICATE if await self._cell.is_duplicate(work_id) else None
        except UnreadableEvent as error:  # the work waits, and the slot takes another
            await self._context.errors.record(error, work_id)
            return Skip("unavailable", error.problem, free=True)

    async def _cooldown(self, work: Work) -> str | None:
        """Say why the work must wait, if its artist was picked lately for the same route."""
        context = self._context
        own = context.target.blocklist.artist_cooldown_days
        days = context.config.blocklist.artist_cooldown_days if own is None else own
        if not (days and work.author_id) or context.plan.named_works:
            return None
        if self._recent is None:
            self._recent = await context.history.picks_since(context.now - timedelta(days=days))
        for pick in self._cell.state.sent:
            if pick.work.author_id == work.author_id and pick.fills_cell:
                return f"{pick.work.id} of the same artist is in this slot"
        for past in self._recent:
            if past.author_id == work.author_id and await self._cell.was_reached_by(past):
                return f"{past.id} of the same artist was picked on {past.at:%Y-%m-%d}"
        return None

    async def _attempt(self, work: Work, ranking_date: date | None) -> Skip | None:
        """Lock, download and store a work. An outage leaves it locked for the next pass."""
        context = self._context
        with bound_contextvars(pixiv_id=work.id, stage="pixiv_download"):
            try:
                fetch = await attempts.prepare(context, work)
                # Fetched only now, since many novels fail on their text.
                if work.seen_at or context.stale_before:
                    work = await self._screened_again(work)
                    fetch = await attempts.prepare(context, work)
            except (PixivError, Unusable) as error:
                return await self._skip_for(error, work.id)
            try:
                if not await self._cell.lock(work.summary, ranking_date):
                    raise Unusable(_TAKEN)
                parcel = await attempts.download(context, work, fetch)
            except (PixivError, Unusable) as error:
                skip = await self._skip_for(error, work.id)
                await self._cell.drop(skip)
                return skip
            variables = slot_variables(context.slot, context.target)
            variables |= work_variables(work, ranking_date=ranking_date) | parcel.variables
            parcel = replace(parcel, variables=variables, translated_tags=work.translated_tags)
            await self._cell.store(parcel)
            return None

    async def _screened_again(self, remembered: Work) -> Work:
        """Return a remembered work as it is now, or raise `Unusable` if a rule refuses that."""
        context = self._context
        work = await refresh.before_sending(context, remembered)
        if not work.visible:
            raise Unusable(rules.HIDDEN)
        if not self._pools:  # a pick that is resumed has been judged, and stands
            return work
        if skip := rules.screen(work, context.criteria) or self._pools[-1].objection(work):
            self._changed[work.id] = work
            if journal := context.pixiv.journal:
                journal.works[work.id] = work
            raise Unusable(skip)
        return work

    async def _skip_for(self, error: PixivError | Unusable, work_id: int) -> Skip:
        if isinstance(error, PixivError | ImageProcessingFailed):
            await self._context.errors.record(error, work_id)
        if isinstance(error, Unusable):
            return error.skip
        skip = skip_for(error)
        if skip.code == "unavailable":
            self._outages.note_fault(work_id, error)
        return skip

    def _skipping(self, listed: Candidate, skip: Skip) -> Candidate:
        self._skipped[skip.code] += 1
        return _with_fate(listed, skip)

    async def _record(self, pool: Pool, order: LearntOrder) -> None:
        context, judged = self._context, [*map(order.noted, pool.candidates), *pool.set_aside]
        self._outages.fates |= {each.fate for each in judged}
        reached = {each.work.id for each in judged}
        for work in pool.queued:
            if work.id not in reached:
                judged.append(replace(pool.candidate(work, 0), why="it waits for a later slot"))
        topic = scoring.normalize(context.target.topic_name or "")
        read = await self._reading({each.work.id for each in judged if each.work.pages})
        parts = list(_in_parts(judged))
        for candidates in parts:
            scanned = CandidatesScanned(
                slot_id=context.slot.slot_id,
                target_id=context.plan.target_id,
                stage=self._cell.state.stage,
                source=pool.source,
                candidates=candidates,
                day=pool.day,
                topic=topic if pool.has_reserve else None,
                ranking=order.ranking,
                reading=read if candidates is parts[-1] else None,
            )
            await self._cell.record(scanned)

    async def _reading(self, candidates: set[int]) -> Reading | None:
        """Take what Pixiv answered since the last pool, and see that the settings are stored."""
        context = self._context
        if (journal := context.pixiv.journal) is None:
            return None
        if used := reading.settings_used(context.config):
            subject = subjects.settings(used.digest)
            if await context.read_finding(subject, SettingsUsed) is None:
                await context.save_finding(subject, used)
        packed = reading.pack(journal, candidates, context.target, used.digest if used else "")
        journal.clear()
        return packed

    async def _supply_report(self) -> SupplyReport:
        """Report how many works a topic offered, and what became of them."""
        reasons = self._funnel.copy()
        fetched = reasons.pop("fetched")
        selected = max(reasons.pop("selected", 0) - self._skipped.total(), 0)
        reasons.update(self._skipped.elements())
        return SupplyReport(
            fetched=fetched,
            selected=selected,
            rejected=fetched - selected,
            reasons=tuple(ReasonCount(code, n) for code, n in reasons.most_common() if n),
            inventory=await self._reserve_report(),
        )

    async def _reserve_report(self) -> ReserveReport | None:
        context, target = self._context, self._context.target
        settings = reserve.settings_of(target)
        if settings and (context.wanted == context.limit or target.type == "novel"):
            with suppress(PixrelayError):  # with PostgreSQL away, the slot does without it
                rows = await reserve.load(context.history, self._cell.state.id, target, context.now)
                unsent = [row for row in rows if not await self._cell.is_duplicate(row.work.id)]
                return ReserveReport(
                    pending_count=len(unsent),
                    reserve_size=settings.reserve_size,
                    max_age_days=settings.max_age_days,
                    oldest_seen_date=min((row.published for row in unsent), default=None),
                )
        return None


def _in_parts(candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, ...]]:
    """Split the candidates into at least one part, each small enough for an event."""
    start = size = 0
    for index, candidate in enumerate(candidates):
        length = len(json.encode(candidate))
        if size + length > _CANDIDATE_BYTES_PER_EVENT:
            yield tuple(candidates[start:index])
            start, size = index, 0
        size += length
    yield tuple(candidates[start:])


def _with_fate(listed: Candidate, skip: Skip) -> Candidate:
    return replace(listed, fate=skip.code, rule=skip.rule, why=skip.why[:200])
