"""Puts a scan's candidates in the order of their chance of being published.

It reorders only what the source has fetched anyway, a page at a time, so it costs no request.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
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
    """Reorders one pool, and keeps what the scan records of that."""

    def __init__(
        self, context: ScanContext, pool: Pool, is_taken: Callable[[int], Awaitable[bool]]
    ) -> None:
        self.ranking: Ranking | None = None
        self._context = context
        self._pool = pool
        self._is_taken = is_taken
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
        verdicts = learner.verdicts(context.target)
        self.ranking = Ranking(at=context.now, through=learner.through, verdicts=verdicts)
        if pool.reserved:  # ranked as they were last seen, since each costs a request to fetch
            self._number([row.work.id for row in pool.reserved])
            seen = [(row.work, row.seen_at) for row in pool.reserved]
            taken, ranked = await self._rank(learner, seen)
            return detailed(context, [*taken, *ranked])
        return (await self._reordered(learner, page) async for page in pool.pages)

    def noted(self, candidate: Candidate) -> Candidate:
        """Add the work's chance and its place in the usual order, if it was reordered."""
        id = candidate.work.id
        if id not in self._places:
            return candidate
        return replace(candidate, usual_place=self._places[id], chance=self._chances.get(id))

    async def _reordered(self, learner: Learner, page: Page) -> Page:
        """Put duplicates first, since they use up no limit, then usable works, then the rest."""
        context = self._context
        works = {work.id: work for work in page.works if work.id not in self._places}
        self._number(list(works))
        usable = [work for work in works.values() if not rules.screen(work, context.criteria)]
        order: list[WorkSummary] = []
        for _, tier in groupby(usable, self._pool.tier):
            seen = [(work.summary, context.now) for work in tier]
            taken, ranked = await self._rank(learner, seen)
            order += [*taken, *ranked]
        return Page((*[works.pop(each.id) for each in order], *works.values()), page.skipped)

    def _number(self, ids: Sequence[int]) -> None:
        self._places |= {id: place for place, id in enumerate(ids, len(self._places) + 1)}

    async def _rank(
        self, learner: Learner, seen: Sequence[tuple[WorkSummary, datetime]]
    ) -> tuple[list[WorkSummary], list[WorkSummary]]:
        """Return the duplicates that were found, and the other works in their order.

        A work yields to those of its artist that stand ahead of it, but must not yield to a
        duplicate. Finding one reads the log, so only works within the scan's limit are looked up.
        """
        context = self._context
        taken: dict[int, WorkSummary] = {}
        while True:
            left = (each for each in seen if each[0].id not in taken)
            ranked = learner.rank(left, context.plan.target_id, context.target, context.now)
            through, known, free = learner.through, len(taken), 0
            for work, _ in ranked:
                if free >= self._pool.window:
                    break
                if await self._is_taken(work.id):
                    taken[work.id] = work
                else:
                    free += 1
            if len(taken) == known:
                break
        for work, chance in ranked:
            if chance:
                is_later = self.ranking and through > self.ranking.through
                self._chances[work.id] = replace(chance, through=through) if is_later else chance
        return list(taken.values()), [work for work, _ in ranked]
