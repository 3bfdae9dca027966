"""One scan for one cell: filter the candidates, set duplicates aside, and try the rest in turn."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.failures import failure_for, skip_for
from pixrelay_scheduler.selection.job import ScanJob
from pixrelay_scheduler.selection.parcels import Packer, prepare
from pixrelay_scheduler.selection.ports import CellPort, ScanResult, Skip, Unusable
from pixrelay_scheduler.selection.sources import Pool, pools
from pixrelay_shared.events.scan import Candidate
from pixrelay_shared.events.slot import ScanSummary
from pixrelay_shared.events.values import Failure, SkipCode, WorkSummary

_DUPLICATE = Skip("duplicate", "it has been sent on this route before")
_TAKEN = Skip("duplicate", "another slot took it at the same moment")


@dataclass
class _Turns:
    """A pool's candidates so far, and what is left of its budgets."""

    pool: Pool
    window: int
    tries: int
    candidates: list[Candidate] = field(default_factory=list)


class Scan:
    def __init__(self, job: ScanJob, cell: CellPort) -> None:
        self._job = job
        self._cell = cell
        self._seen: set[int] = set()
        self._skipped: Counter[SkipCode] = Counter()
        self._attempted = 0
        self._transient: Failure | None = None

    async def run(self) -> ScanResult:
        pixiv = self._job.pixiv
        requests, downloads = pixiv.api_requests, pixiv.downloads
        try:
            await self._resume()
            await self._fill()
        except PixivError as error:
            failure = failure_for(error) if self._cell.state.wanted else None
        else:
            found_nothing = self._cell.state.wanted == self._job.limit
            failure = self._transient if found_nothing else None
        summary = ScanSummary(
            attempted=self._attempted,
            skipped=dict(self._skipped),
            api_requests=pixiv.api_requests - requests,
            downloads=pixiv.downloads - downloads,
        )
        return ScanResult(summary, failure)

    async def _resume(self) -> None:
        """Finish the work that an earlier worker locked. Its URLs are fetched anew."""
        for pick in self._cell.state.picks:
            if pick.is_open:
                try:
                    work = await self._job.pixiv.detail(pick.work.type, pick.work.id)
                    skip = await self._take(work, await prepare(self._job, work), pick.ranking_date)
                except (PixivError, Unusable) as error:
                    skip = self._skip_for(error)
                    await self._cell.drop(skip)
                if skip:
                    self._seen.add(pick.work.id)
                    self._skipped[skip.code] += 1
                    self._attempted += 1

    async def _fill(self) -> None:
        sources = pools(self._job)
        while self._cell.state.wanted and (pool := await anext(sources, None)):
            turns = _Turns(pool, pool.window, pool.tries)
            try:
                while self._wants_more(turns) and (page := await anext(pool.pages, None)):
                    await self._go_through(page, turns)
            except PixivError:
                await self._cell.record(pool.source, turns.candidates)
                raise
            await self._cell.record(pool.source, turns.candidates)

    def _wants_more(self, turns: _Turns) -> bool:
        return min(self._cell.state.wanted, turns.window, turns.tries) > 0

    async def _go_through(self, page: Listing, turns: _Turns) -> None:
        """Gives every work on the page a fate, also after the cell is full: that costs nothing."""
        for entry in page.malformed:
            unknown = WorkSummary(id=entry.work_id or 0, type=self._job.target.type)
            listed = Candidate(work=unknown, score=0, fate="passed_over")
            turns.candidates.append(self._skip(listed, Skip("invalid_metadata", entry.reason)))
        for work in page.works:
            if work.id not in self._seen:
                self._seen.add(work.id)
                turns.candidates.append(await self._give_turn(work, turns))

    async def _give_turn(self, work: Work, turns: _Turns) -> Candidate:
        score = round(turns.pool.score(work), 4)
        listed = Candidate(work=rules.summary(work), score=score, fate="passed_over")
        if turns.window <= 0:
            return replace(listed, why="it lies beyond the scan limit")
        if self._is_picked(work):
            turns.window -= 1
            turns.tries -= 1
            self._attempted += 1
            return replace(listed, fate="picked")
        skip = rules.screen(work, self._job.target, self._job.dates)
        if skip is None and await self._cell.is_duplicate(work.id):
            # Our own dropped pick may still hold its claim, for a moment.
            skip = None if self._was_dropped(work) else _DUPLICATE
        if skip is None and not self._wants_more(turns):
            turns.window -= 1
            full = self._cell.state.wanted <= 0
            return replace(listed, why="the target was filled" if full else "no attempt was left")
        if skip is None:
            skip = self._was_dropped(work, for_good=True) or await self._attempt(work, turns.pool)
            if skip is None or skip.code != "duplicate":
                turns.tries -= 1
                self._attempted += 1
        if skip is None or skip.code != "duplicate":
            turns.window -= 1
        return self._skip(listed, skip) if skip else replace(listed, fate="picked")

    def _is_picked(self, work: Work) -> bool:
        sent = self._cell.state.sent
        return any(pick.work.id == work.id and not pick.is_duplicate for pick in sent)

    def _was_dropped(self, work: Work, *, for_good: bool = False) -> Skip | None:
        """What an earlier stage learned, so that a wider scan tries only new works."""
        for pick in reversed(self._cell.state.picks):
            if pick.work.id == work.id:
                dropped = pick.dropped
                if dropped is None or (for_good and dropped.code == "unavailable"):
                    return None
                return Skip(dropped.code, dropped.why)
        return None

    async def _attempt(self, work: Work, pool: Pool) -> Skip | None:
        try:
            pack = await prepare(self._job, work)
        except (PixivError, Unusable) as error:
            return self._skip_for(error)
        return await self._take(work, pack, pool.ranking_date)

    async def _take(self, work: Work, pack: Packer, ranking_date: date | None) -> Skip | None:
        """An outage leaves the work locked, so that the next pass goes on with it."""
        skip = _TAKEN
        if await self._cell.lock(rules.summary(work), ranking_date):
            try:
                parcel = await pack(ranking_date)
            except (PixivError, Unusable) as error:
                skip = self._skip_for(error)
            else:
                await self._cell.store(parcel)
                return None
        await self._cell.drop(skip)
        return skip

    def _skip_for(self, error: PixivError | Unusable) -> Skip:
        if isinstance(error, Unusable):
            return error.skip
        skip = skip_for(error)
        if skip is None:
            raise error
        if skip.code == "unavailable":
            self._transient = failure_for(error, downloading=True)
        return skip

    def _skip(self, candidate: Candidate, skip: Skip) -> Candidate:
        self._skipped[skip.code] += 1
        return replace(candidate, fate=skip.code, rule=skip.rule, why=skip.why[:200])
