"""One scan for one cell: filter the candidates, set duplicates aside, and try the rest in turn."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

import msgspec
from msgspec.structs import replace
from structlog.contextvars import bound_contextvars

from pixrelay_scheduler.pixiv.errors import BadReply, PixivError
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection import attempts, rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.cooldown import Cooldown
from pixrelay_scheduler.selection.failures import failure_for, may_hit_every_work, skip_for
from pixrelay_scheduler.selection.funnel import supply_report
from pixrelay_scheduler.selection.outages import OutageCheck
from pixrelay_scheduler.selection.ports import DUPLICATE, ScanResult
from pixrelay_scheduler.selection.sources import pools, reserve
from pixrelay_scheduler.selection.sources.pool import Pool, shuffled
from pixrelay_scheduler.slots.imports import ensure_imports_finished
from pixrelay_scheduler.slots.state import Pick
from pixrelay_scheduler.slots.variables import slot_variables, work_variables
from pixrelay_scheduler.system_errors.skips import ImageProcessingFailed, Skip, Unusable
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import UnreadableEvent
from pixrelay_shared.events.scan import Candidate, CandidatesScanned, Fate
from pixrelay_shared.events.slot import ScanSummary, SupplyReport
from pixrelay_shared.events.values import Failure, SkipCode, WorkSummary

_CANDIDATE_BYTES_PER_EVENT = 512 * 1024
_TAKEN = Skip("duplicate", "another slot took it at the same moment", free=True)
_UNREADABLE = Failure(
    "metadata_failed",
    "none of the works that Pixiv listed can be read",
    BadReply.default_remedy,
)


class Scan:
    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._cell = context.cell
        self._cooldown = Cooldown(context)
        self._seen: set[int] = set()
        self._skipped: Counter[SkipCode] = Counter()
        self._supply: Counter[str] = Counter()
        self._attempted = 0
        self._transient: Failure | None = None
        self._doubts = OutageCheck(context)
        self._fates: set[Fate] = set()

    async def run(self) -> ScanResult:
        pixiv = self._context.pixiv
        requests, downloads = pixiv.api_requests, pixiv.downloads
        try:
            await ensure_imports_finished(self._context.log)
            for pick in self._cell.state.picks:
                if pick.is_open:
                    await self._resume(pick)
            sources = pools(self._context)
            while self._cell.state.wanted and (pool := await anext(sources, None)):
                await self._go_through(pool)
            failure = await self._outage() if self._cell.state.wanted else None
        except (LogUnavailable, UnreadableEvent):
            raise  # nothing could be recorded; the pass returns to the queue
        except PixrelayError as error:
            await self._context.errors.record(error)
            failure = failure_for(error) if self._cell.state.wanted else None
        summary = ScanSummary(
            attempted=self._attempted,
            skipped=dict(self._skipped),
            supply=await self._report() if "fetched" in self._supply else None,
            api_requests=pixiv.api_requests - requests,
            downloads=pixiv.downloads - downloads,
        )
        return ScanResult(summary, failure)

    @property
    def _found_nothing(self) -> bool:
        return self._cell.state.wanted == self._context.limit

    async def _outage(self) -> Failure | None:
        """The fault that kept the cell from being filled, unless it was each work's own."""
        if self._fates == {"invalid_metadata"}:
            return _UNREADABLE
        return self._transient or await self._doubts.outage()

    async def _resume(self, pick: Pick) -> None:
        """Finish the work that an earlier worker locked. Its URLs are fetched anew."""
        try:
            work = await self._context.pixiv.detail(pick.work.type, pick.work.id)
        except PixivError as error:
            skip: Skip | None = await self._skip_for(error, pick.work.id)
        else:
            hidden = (
                None if work.visible else rules.screen(work, self._context.target, (None, None))
            )
            skip = hidden or await self._attempt(work, pick.ranking_date)
        if skip and self._cell.state.pick(pick.number).is_open:
            await self._cell.drop(skip)
        if skip:
            self._seen.add(pick.work.id)
            self._skipped[skip.code] += 1
        self._attempted += 1

    async def _go_through(self, pool: Pool) -> None:
        """Gives every work on a fetched page a fate, also after the cell is full."""
        context = self._context
        self._supply.update(pool.supply)
        pages = shuffled(context, pool.pages, pool.window) if context.target.random else pool.pages
        try:
            while self._wants_more(pool) and (page := await anext(pages, None)):
                for known, skip in page.skipped:
                    self._note_skip(pool, self._listed(pool, known, 0), skip)
                    if skip.code == "unavailable":
                        self._transient = Failure("remote_http_error", skip.why)
                for work in page.works:
                    if work.id not in self._seen:
                        self._seen.add(work.id)
                        self._doubts.note_listed(work)
                        await self._give_turn(pool, work)
        except PixivError:
            await self._record(pool)
            raise
        await self._record(pool)

    def _wants_more(self, pool: Pool) -> bool:
        return min(self._cell.state.wanted, pool.window, pool.tries, pool.most_works) > 0

    async def _give_turn(self, pool: Pool, work: Work) -> None:
        listed = self._listed(pool, rules.summary(work), pool.score(work))
        earlier = next((p for p in reversed(self._cell.state.picks) if p.work.id == work.id), None)
        if earlier and earlier.stored and not earlier.is_duplicate:
            return self._note_pick(pool, listed)
        skip = self._context.screen(work)
        if pool.window <= 0:  # no skip of this scan, but the supply forecast wants to know
            beyond = replace(listed, why="it lies beyond the scan limit")
            return pool.candidates.append(_with_fate(listed, skip) if skip else beyond)
        if skip:
            pool.window -= not skip.free
            return self._note_skip(pool, listed, skip)
        dropped = earlier and earlier.dropped
        # A pick that we dropped may still hold its claim, for a moment.
        if not dropped and (taken := await self._if_taken(work)):
            return self._note_skip(pool, listed, taken)
        if not self._wants_more(pool):
            pool.window -= 1
            why = (
                "no attempt was left"
                if pool.tries <= 0 < self._cell.state.wanted
                else "it was not needed"
            )
            return pool.candidates.append(replace(listed, why=why))
        if resting := await self._cooldown.refusal(work):
            # It may be sent another day, so the reserve keeps it.
            return self._note_skip(pool, replace(listed, banked=False), resting)
        if dropped and dropped.code != "unavailable":  # a wider scan tries only new works
            skip = Skip(dropped.code, dropped.why, dropped.rule, free=dropped.code == "duplicate")
        else:
            skip = await self._attempt(work, pool.ranking_date)
        if not (skip and skip.free):
            self._attempted += 1
        if skip is None:
            return self._note_pick(pool, listed)
        pool.window -= not skip.free
        pool.tries -= not skip.free
        return self._note_skip(pool, listed, skip)

    async def _if_taken(self, work: Work) -> Skip | None:
        try:
            return DUPLICATE if await self._cell.is_duplicate(work.id) else None
        except UnreadableEvent as error:  # the work waits, and the slot takes another
            await self._context.errors.record(error, work.id)
            return Skip("unavailable", error.problem, free=True)

    async def _attempt(self, work: Work, ranking_date: date | None) -> Skip | None:
        with bound_contextvars(pixiv_id=work.id, stage="pixiv_download"):
            return await self._take(work, ranking_date)

    async def _take(self, work: Work, ranking_date: date | None) -> Skip | None:
        """An outage leaves the work locked, so that the next pass goes on with it."""
        try:
            fetch = await attempts.prepare(self._context, work)
        except (PixivError, Unusable) as error:
            return await self._skip_for(error, work.id)
        skip = _TAKEN
        if await self._cell.lock(rules.summary(work), ranking_date):
            try:
                parcel = await attempts.download(self._context, work, fetch)
            except (PixivError, Unusable) as error:
                skip = await self._skip_for(error, work.id)
            else:
                variables = slot_variables(self._context.slot, self._context.target)
                variables |= work_variables(work, ranking_date=ranking_date) | parcel.variables
                await self._cell.store(replace(parcel, variables=variables))
                return None
        await self._cell.drop(skip)
        return skip

    async def _skip_for(self, error: PixivError | Unusable, work_id: int) -> Skip:
        if isinstance(error, PixivError | ImageProcessingFailed):
            await self._context.errors.record(error, work_id)
        if isinstance(error, Unusable):
            if error.skip.code == "unavailable":
                self._transient = Failure("download_failed", error.skip.why)
            return error.skip
        skip = skip_for(error)
        if may_hit_every_work(error):
            self._doubts.note_fault(work_id, error)
        elif skip.code == "unavailable":
            self._transient = failure_for(error, downloading=True)
        return skip

    def _listed(self, pool: Pool, work: WorkSummary, score: float) -> Candidate:
        banked = pool.banks and pool.window > 0
        return Candidate(work=work, score=round(score, 4), fate="passed_over", banked=banked)

    def _note_pick(self, pool: Pool, listed: Candidate) -> None:
        pool.window -= 1
        pool.tries -= 1
        pool.most_works -= 1
        pool.candidates.append(replace(listed, fate="picked"))

    def _note_skip(self, pool: Pool, listed: Candidate, skip: Skip) -> None:
        self._skipped[skip.code] += 1
        pool.candidates.append(_with_fate(listed, skip))

    async def _record(self, pool: Pool) -> None:
        context = self._context
        self._fates |= {each.fate for each in (*pool.candidates, *pool.set_aside)}
        for candidates in _in_parts([*pool.candidates, *pool.set_aside]):
            scanned = CandidatesScanned(
                slot_id=context.slot.slot_id,
                target_id=context.plan.target_id,
                stage=context.stage,
                source=pool.source,
                candidates=candidates,
                day=pool.day,
                topic=rules.key(context.target.topic_name or "") if pool.banks else None,
            )
            await self._cell.record(scanned)

    async def _report(self) -> SupplyReport:
        report = supply_report(self._supply, self._skipped)
        settings = reserve.settings_of(self._context.target)
        if settings and (self._found_nothing or self._context.target.type == "novel"):
            # Only a report: with PostgreSQL away, the slot goes on without it.
            with suppress(PixrelayError):
                inventory = await reserve.report(self._context, settings)
                return replace(report, inventory=inventory)
        return report


def _in_parts(candidates: Sequence[Candidate]) -> Iterator[tuple[Candidate, ...]]:
    """At least one part, and each fits in an event however long the titles and tags."""
    start = size = 0
    for index, candidate in enumerate(candidates):
        length = len(msgspec.json.encode(candidate))
        if size + length > _CANDIDATE_BYTES_PER_EVENT:
            yield tuple(candidates[start:index])
            start, size = index, 0
        size += length
    yield tuple(candidates[start:])


def _with_fate(listed: Candidate, skip: Skip) -> Candidate:
    return replace(listed, fate=skip.code, rule=skip.rule, why=skip.why[:200])
