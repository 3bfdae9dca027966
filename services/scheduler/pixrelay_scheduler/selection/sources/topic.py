"""Targets in `topic` mode: the day's works, then earlier days', then the reserve."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import date, timedelta
from functools import partial

from pixrelay_scheduler.pixiv.models import Search, Work
from pixrelay_scheduler.selection import rules, topics
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import reserve
from pixrelay_scheduler.selection.sources.discovery import tag_space
from pixrelay_scheduler.selection.sources.pool import Page, Pool, chained, pause, read, tries
from pixrelay_shared.config import resolve_date
from pixrelay_shared.events.findings import ScoredTag
from pixrelay_shared.events.scan import Candidate

_MOST_TRIES = 20
_SUPPLY_CODES = {"excludeAI": "ai_filtered", "requiredTags": "required_tag_filtered"}


async def days(context: ScanContext) -> AsyncIterator[Pool]:
    target, space = context.target, await tag_space(context)
    newest = resolve_date(target.date, context.now)
    for back in range(target.no_match_policy.lookback_days + 1):
        day = _Day(context, space, newest - timedelta(days=back), is_lookback=back > 0)
        match target.topic_discovery.related_tags:
            case "always":
                yield await day.collect([*space.seeds, *space.related])
            case widening:
                yield (of_seeds := await day.collect(space.seeds))
                if widening != "never" and space.related and not of_seeds.has_untried_works:
                    yield await day.collect(space.related)
        if target.type == "illustration" and context.cell.state.wanted < context.limit:
            return
    settings = reserve.settings_of(target)
    if settings and settings.fallback and context.cell.state.wanted == context.limit:
        yield await reserve.draw(context, settings)


class _Day:
    """One day's collection. Repeats and `maxCandidates` are counted across its searches."""

    def __init__(
        self, context: ScanContext, space: topics.TagSpace, day: date, *, is_lookback: bool
    ) -> None:
        self._context = context
        self._space = space
        self._day = day
        self._is_lookback = is_lookback
        self._seen: set[int] = set()
        self._room = context.target.candidate_collection.max_candidates

    async def collect(self, tags: Sequence[ScoredTag]) -> Pool:
        context, target = self._context, self._context.target
        pages = [page for tag in tags async for page in self._search(tag)]
        supply = Counter(fetched=0)
        set_aside: list[Candidate] = []
        kept: list[Work] = []

        def remove(work: Work, code: str, rule: str, why: str) -> None:
            supply[code] += 1
            summary, score = rules.summary(work), round(rules.appeal(work, target), 4)
            set_aside.append(
                Candidate(work=summary, score=score, fate="filtered", rule=rule, why=why)
            )

        for work, is_repeat in (entry for works, _ in pages for entry in works):
            supply["fetched"] += 1
            skip = rules.screen(work, target, (None, None))
            if is_repeat:
                supply["duplicate"] += 1
            elif skip and skip.rule in _SUPPLY_CODES:
                remove(work, _SUPPLY_CODES[skip.rule], skip.rule, skip.why)
            else:
                kept.append(work)
        window = topics.window(target, context.limit)
        accepted = topics.gate(kept, self._space, target, window)
        for work in (work for work in kept if work not in accepted):
            relevance = topics.relevance(work, self._space)
            remove(work, "metadata_filtered", "minMetadataScore", f"its relevance is {relevance:g}")
        malformed = tuple(entry for _, page in pages for entry in page.skipped)
        supply["fetched"] += len(malformed)
        supply["selected"] += len(accepted) + len(malformed)  # the scan takes off what it skips
        return Pool(
            source=f"{', '.join(repr(tag.name) for tag in tags)} on {self._day}",
            pages=chained(Page(tuple(topics.rank(accepted, self._space, target)), malformed)),
            window=window,
            tries=tries(context, _MOST_TRIES),
            score=partial(rules.appeal, target=target),
            day=self._day,
            banks=reserve.settings_of(target) is not None,
            set_aside=set_aside,
            supply=supply,
        )

    async def _search(self, tag: ScoredTag) -> AsyncIterator[tuple[list[tuple[Work, bool]], Page]]:
        """Each page with its works of the day, and whether another tag has already found each."""
        context, requests = self._context, self._context.pixiv.api_requests
        query = Search(tag.name, start_date=self._day, end_date=self._day)
        depth = context.target.candidate_collection.max_per_tag
        pages = read(context, context.pixiv.search(context.target.type, query), depth)
        while self._room > 0 and (page := await anext(pages, None)):
            works = [work for work in page.works if rules.published_on(work) in (self._day, None)]
            entries = [(work, work.id in self._seen) for work in works]
            fresh = [work for work, is_repeat in entries if not is_repeat]
            self._seen.update(work.id for work in fresh)
            self._room -= len(fresh)
            yield entries, page
            # Looking back multiplies every request by the days. There, a related tag whose
            # first page holds nothing to send is not worth its second.
            if self._is_lookback and tag in self._space.related and not await self._any_new(fresh):
                break
        if context.pixiv.api_requests > requests:
            await pause(context)

    async def _any_new(self, works: list[Work]) -> bool:
        target = self._context.target
        for work in topics.gate(works, self._space, target, 0):
            is_wanted = self._context.screen(work) is None
            if is_wanted and not await self._context.cell.is_duplicate(work.id):
                return True
        return False
