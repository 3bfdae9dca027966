"""Lists the candidates of a target in `topic` mode: the day's, earlier days', then the reserve."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from datetime import date, timedelta
from functools import partial

from pixrelay_scheduler.pixiv.models import Search, Work
from pixrelay_scheduler.selection import reserve, rules, scoring, topics
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import discovery, pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_shared.config import resolve_date
from pixrelay_shared.events.findings import ScoredTag
from pixrelay_shared.events.scan import Candidate

_MOST_TRIES = 20
_FUNNEL_CODES = {"excludeAI": "ai_filtered", "requiredTags": "required_tag_filtered"}


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    target, space = context.target, await discovery.tag_space(context)
    newest = resolve_date(target.date, context.now)
    for back in range(target.no_match_policy.lookback_days + 1):
        day = _Day(context, space, newest - timedelta(days=back), is_lookback=back > 0)
        if (widening := target.topic_discovery.related_tags) == "always":
            yield await day.collect([*space.seeds, *space.related])
        else:
            yield (of_seeds := await day.collect(space.seeds))
            has_untried = any(each.fate == "passed_over" for each in of_seeds.candidates)
            if widening != "never" and space.related and not has_untried:
                yield await day.collect(space.related)
        if target.type == "illustration" and context.wanted < context.limit:
            return
    settings = reserve.settings_of(target)
    if settings and settings.fallback and context.wanted == context.limit:
        rows = await reserve.load(context.history, context.plan.target_id, target, context.now)
        yield Pool(
            source="the reserve",
            pages=pool.detailed(context, (row.work for row in rows)),
            window=len(rows),
            tries=len(rows),
            has_reserve=True,
            most_works=1 if target.type == "illustration" else context.limit,
        )


class _Day:
    """Collects one day's works. Repeats and `maxCandidates` are counted across its searches."""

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
        funnel = Counter(fetched=0)
        set_aside: list[Candidate] = []
        kept: list[Work] = []
        criteria = rules.Criteria(target)

        def remove(work: Work, code: str, rule: str, why: str) -> None:
            funnel[code] += 1
            score = round(scoring.appeal(work, target), 4)
            set_aside.append(
                Candidate(work=work.summary, score=score, fate="filtered", rule=rule, why=why)
            )

        for work, is_repeat in (entry for works, _ in pages for entry in works):
            funnel["fetched"] += 1
            skip = rules.screen(work, criteria)
            if is_repeat:
                funnel["duplicate"] += 1
            elif skip and skip.rule in _FUNNEL_CODES:
                remove(work, _FUNNEL_CODES[skip.rule], skip.rule, skip.why)
            else:
                kept.append(work)
        window = topics.window(target, context.limit)
        accepted = topics.relevant(kept, self._space, target, window)
        for work in (work for work in kept if work not in accepted):
            why = f"its relevance is {topics.relevance(work, self._space):g}"
            remove(work, "metadata_filtered", rules.RELEVANCE_RULE, why)
        malformed = tuple(entry for _, page in pages for entry in page.skipped)
        funnel["fetched"] += len(malformed)
        funnel["selected"] += len(accepted) + len(malformed)  # the scan takes off what it skips
        return Pool(
            source=f"{', '.join(repr(tag.name) for tag in tags)} on {self._day}",
            pages=pool.chained(Page(tuple(topics.rank(accepted, self._space, target)), malformed)),
            window=window,
            tries=pool.tries(context, _MOST_TRIES),
            score=partial(scoring.appeal, target=target),
            day=self._day,
            has_reserve=reserve.settings_of(target) is not None,
            set_aside=set_aside,
            funnel=funnel,
        )

    async def _search(self, tag: ScoredTag) -> AsyncIterator[tuple[list[tuple[Work, bool]], Page]]:
        """Yield each page with its works of the day, marking those that another tag found."""
        context, requests = self._context, self._context.pixiv.api_requests
        query = Search(tag.name, start_date=self._day, end_date=self._day)
        depth = context.target.candidate_collection.max_per_tag
        pages = pool.read(context, context.pixiv.search(context.target.type, query), depth)
        while self._room > 0 and (page := await anext(pages, None)):
            works = [work for work in page.works if work.day in (self._day, None)]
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
            await pool.pause(context)

    async def _any_new(self, works: list[Work]) -> bool:
        target = self._context.target
        for work in topics.relevant(works, self._space, target, 0):
            is_wanted = rules.screen(work, self._context.criteria) is None
            if is_wanted and not await self._context.cell.is_duplicate(work.id):
                return True
        return False
