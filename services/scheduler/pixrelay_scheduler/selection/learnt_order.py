"""Puts a scan's candidates in the order of their chance of being published.

It reorders only what the source has fetched anyway, a page at a time, so it costs no request.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Container, Sequence
from datetime import datetime
from itertools import groupby

from msgspec.structs import replace

from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_scheduler.selection.sources.pool import Page, Pool, detailed
from pixrelay_shared.events.scan import Candidate, Chance, Ranking
from pixrelay_shared.events.values import WorkSummary


class LearntOrder:
    """Reorders one pool, and keeps what the scan records of that.

    Works that the scan has already `judged` are left out. It records them no more, so a replay
    could not know that they took part.
    """

    def __init__(
        self,
        context: ScanContext,
        pool: Pool,
        judged: Container[int],
        is_taken: Callable[[int], Awaitable[bool]],
    ) -> None:
        self.ranking: Ranking | None = None
        self._context = context
        self._pool = pool
        self._judged = judged
        self._is_taken = is_taken
        self._has_ranked = False
        self._places: dict[int, int] = {}
        self._chances: dict[int, Chance] = {}

    async def pages(self) -> AsyncIterator[Page]:
        """Return the pool's pages, reordered if its target learns and the verdicts can be read."""
        context, pool = self._context, self._pool
        if context.plan.named_works or not context.config.learns(context.target):
            return pool.pages
        learner = await context.learning.read(context.history)
        if isinstance(learner, str):
            self.ranking = Ranking(at=context.now, fault=learner)
            return pool.pages
        self._note_position(learner)
        if pool.reserved:  # ranked as they were last seen, since each costs a request to fetch
            rows = [row for row in pool.reserved if row.work.id not in self._judged]
            self._number([row.work.id for row in rows])
            seen = [(row.work, row.seen_at) for row in rows]
            return detailed(context, await self._rank(learner, seen))
        return (await self._reordered(learner, page) async for page in pool.pages)

    def noted(self, candidate: Candidate) -> Candidate:
        """Add the work's chance and its place in the usual order, if it was reordered."""
        id = candidate.work.id
        if id not in self._places:
            return candidate
        return replace(candidate, usual_place=self._places[id], chance=self._chances.get(id))

    async def _reordered(self, learner: Learner, page: Page) -> Page:
        """Rank the works that pass the filters. The others go last, and so crowd nothing out."""
        context, screened = self._context, self._pool.screened
        works = {work.id: work for work in page.works if work.id not in self._judged}
        self._number(list(works))
        screened.update(
            id
            for id, work in works.items()
            if id not in screened and not rules.screen(work, context.criteria)
        )
        usable = [work for id, work in works.items() if id in screened]
        order: list[WorkSummary] = []
        for _, tier in groupby(usable, self._pool.tier):
            seen = [(work.summary, work.seen_at or context.now) for work in tier]
            order += await self._rank(learner, seen)
        self._pool.summaries |= {each.id: each for each in order}
        return Page((*[works.pop(each.id) for each in order], *works.values()), page.skipped)

    def _note_position(self, learner: Learner) -> None:
        verdicts = learner.verdicts(self._context.plan)
        self.ranking = Ranking(at=self._context.now, through=learner.through, verdicts=verdicts)

    def _number(self, ids: Sequence[int]) -> None:
        self._places |= {id: place for place, id in enumerate(ids, len(self._places) + 1)}

    async def _rank(
        self, learner: Learner, seen: Sequence[tuple[WorkSummary, datetime]]
    ) -> list[WorkSummary]:
        """Order the works, behind those that were reviewed before and so are duplicates.

        For variety, a work yields to similar ones that stand ahead of it. Years of duplicates must
        not count there, while one that still awaits its verdict should.
        """
        context, left, taken, last = self._context, [], [], []
        for work, at in seen:
            if work.id in learner.reviewed and await self._is_taken(work.id):
                taken.append(work)
            elif work.id in learner.reviewed and context.learning.knows_too_much_of(work):
                last.append(work)
            else:
                left.append((work, at))
        ranked = learner.rank(
            left, context.plan, context.target, context.now, with_terms=context.learning.with_terms
        )
        if not self._has_ranked:  # the model may have read on while the page was fetched
            self._note_position(learner)
            self._has_ranked = True
        is_later = self.ranking and learner.through > self.ranking.through
        for work, chance in ranked:
            if chance:
                own = replace(chance, through=learner.through) if is_later else chance
                self._chances[work.id] = own
        return [*taken, *(work for work, _ in ranked), *last]
