"""Lists the candidates of a target in `topic` mode: the day's, earlier days', then the reserve."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from typing import TypeVar

import structlog

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Search, Work
from pixrelay_scheduler.selection import refresh, reserve, rules, scoring, topics
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources import pool
from pixrelay_scheduler.selection.sources.pool import Page, Pool
from pixrelay_scheduler.selection.trust import DayTrust
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config import resolve_date
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import ScoredTag, TagsDiscovered
from pixrelay_shared.events.scan import Candidate

logger = structlog.get_logger()

T = TypeVar("T")

_BACKGROUND = {"illustration": "イラスト", "novel": "小説"}
_BACKGROUND_WORKS = 40
_MOST_TRIES = 20
_FUNNEL_CODES = {"excludeAI": "ai_filtered", "requiredTags": "required_tag_filtered"}


async def pools(context: ScanContext) -> AsyncIterator[Pool]:
    target = context.target
    space = topics.tag_space(target, await _discovered(context))
    if context.pixiv.journal:
        context.pixiv.journal.clear()  # the samples are no candidates, and their result is kept
    newest = resolve_date(target.date, context.as_of)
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
            reserved=rows,
            window=len(rows),
            tries=len(rows),
            has_reserve=True,
            most_works=1 if target.type == "illustration" else context.limit,
        )


@dataclass
class _Day:
    """Collects one day's works. Repeats and `maxCandidates` are counted across its searches."""

    context: ScanContext
    space: topics.TagSpace
    day: date
    is_lookback: bool
    _seen: set[int] = field(default_factory=set)
    _collected: int = 0
    _recalled_pages: int = 0
    _prefers_pages: bool = False

    async def collect(self, tags: Sequence[ScoredTag]) -> Pool:
        if self.context.memory:
            await self._refresh(tags)
        return (await self._rank(tags))[0]

    async def _refresh(self, tags: Sequence[ScoredTag]) -> None:
        """See on a copy what would be picked, and bring that up to date in the cheaper way."""
        trial = replace(self, _seen=set(self._seen), _recalled_pages=0, _prefers_pages=False)
        found, ranked = await trial._rank(tags)
        self._prefers_pages = trial._recalled_pages <= 2 * self.context.wanted + 1
        if not self._prefers_pages:
            await refresh.refresh_best(self.context, ranked, found.tier)

    async def _rank(self, tags: Sequence[ScoredTag]) -> tuple[Pool, Sequence[Work]]:
        context, target = self.context, self.context.target
        pages = [page for tag in tags async for page in self._search(tag)]
        set_aside: list[Candidate] = []
        kept: list[Work] = []
        unusable = [entry for _, page in pages for entry in page.skipped]
        funnel = Counter(fetched=len(unusable) + sum(len(works) for works, _ in pages))
        criteria = rules.Criteria(target)
        may_set_aside = target.exclude_ai or target.candidate_selection.required_tags
        screened: set[int] = set()

        def remove(work: Work, code: str, rule: str, why: str) -> None:
            funnel[code] += 1
            score = round(scoring.appeal(work, target), 4)
            set_aside.append(
                Candidate(
                    work=work.summary,
                    score=score,
                    fate="filtered",
                    rule=rule,
                    why=why,
                    seen_at=work.seen_at,
                )
            )

        for work, is_repeat in (entry for works, _ in pages for entry in works):
            skip = None
            if may_set_aside and not is_repeat:
                if not (skip := rules.screen(work, context.criteria)):
                    screened.add(work.id)  # so that the scan need not check it again
                elif skip.free or skip.rule == "dates":
                    # Such a rule is the slot's own, and may hide one that sets the work aside.
                    skip = rules.screen(work, criteria)
            if is_repeat:
                funnel["duplicate"] += 1
            elif not work.visible:  # it has no tags yet, which says nothing of its relevance
                unusable.append((work.summary, rules.HIDDEN))
            elif skip and skip.rule in _FUNNEL_CODES:
                remove(work, _FUNNEL_CODES[skip.rule], skip.rule, skip.why)
            else:
                kept.append(work)
        window = topics.window(target, context.limit)
        accepted = topics.relevant(kept, self.space, target, window)
        passed = {work.id for work in accepted}
        for work in (work for work in kept if work.id not in passed):
            remove(work, "metadata_filtered", rules.RELEVANCE_RULE, self._relevance(work))
        ranked = tuple(topics.rank(accepted, self.space, target))
        funnel["selected"] += len(accepted) + len(unusable)  # the scan takes off what it skips
        found = Pool(
            source=f"{', '.join(repr(tag.name) for tag in tags)} on {self.day}",
            pages=pool.chained(Page(ranked, tuple(unusable))),
            window=window,
            tries=pool.tries(context, _MOST_TRIES),
            score=partial(scoring.appeal, target=target),
            tier=partial(topics.tier, space=self.space, target=target),
            objection=self._irrelevance,
            screened=screened,
            day=self.day,
            has_reserve=reserve.settings_of(target) is not None,
            set_aside=set_aside,
            funnel=funnel,
        )
        return found, ranked

    async def _search(self, tag: ScoredTag) -> AsyncIterator[tuple[list[tuple[Work, bool]], Page]]:
        """Yield each page with its works of the day, marking those that another tag found."""
        context, requests = self.context, self.context.pixiv.api_requests
        query = Search(tag.name, start_date=self.day, end_date=self.day)
        limits = context.target.candidate_collection
        trust = DayTrust(
            day=self.day,
            is_own_tag=tag in self.space.seeds,
            is_newest_day=not self.is_lookback,
            is_relevant=lambda work: not self._irrelevance(work),
            prefers_pages=self._prefers_pages,
        )
        pages = pool.search(context, query, limits.max_per_tag, trust)
        while self._collected < limits.max_candidates and (page := await anext(pages, None)):
            works = [work for work in page.works if work.day in (self.day, None)]
            entries = [(work, work.id in self._seen) for work in works]
            fresh = [work for work, is_repeat in entries if not is_repeat]
            self._seen.update(work.id for work in fresh)
            self._collected += len(fresh)
            self._recalled_pages += any(work.seen_at for work in page.works)
            yield entries, page
            # Looking back multiplies every request by the days. There, a related tag whose
            # first page holds nothing to send is not worth its second.
            if self.is_lookback and tag in self.space.related and not await self._any_new(fresh):
                break
        if context.pixiv.api_requests > requests:
            await pool.pause(context)

    def _irrelevance(self, work: Work) -> Skip | None:
        """Refuse a work that would fail the gate even if it were the day's only one."""
        if topics.relevant([work], self.space, self.context.target, 1):
            return None
        return Skip("filtered", self._relevance(work), rules.RELEVANCE_RULE)

    def _relevance(self, work: Work) -> str:
        return f"its relevance is {topics.relevance(work, self.space):g}"

    async def _any_new(self, works: list[Work]) -> bool:
        for work in topics.relevant(works, self.space, self.context.target, 0):
            is_wanted = rules.screen(work, self.context.criteria) is None
            if is_wanted and not await self.context.cell.is_duplicate(work.id):
                return True
        return False


async def _discovered(context: ScanContext) -> TagsDiscovered | None:
    """Find the tags that go with the topic, and keep them in the log for `cacheDays`."""
    target, settings = context.target, context.target.topic_discovery
    if settings.related_tags == "never":
        return None
    topic = target.topic_name or ""
    variant = f"{settings.sample_works}{'-r18' if rules.allows_r18(target) else ''}"
    subject = subjects.tags(target.type, scoring.normalize(topic), variant)
    known = await context.read_finding(subject, TagsDiscovered)
    good_for = timedelta(days=0 if settings.refresh else settings.cache_days)
    if known and context.now <= known.at + good_for:
        return known
    size, usual = settings.sample_works, _BACKGROUND[target.type]
    sample = await _or_none(_newest(context, topic, size), "its sample")
    if sample is None:
        return known
    suggested = await _or_none(context.pixiv.autocomplete(topic), "its suggestions")
    background = await _or_none(_newest(context, usual, _BACKGROUND_WORKS), "the background sample")
    found = topics.discover(topic, sample, background or (), suggested or (), context.now)
    if suggested is not None and background is not None:  # a partial result serves only today
        await context.save_finding(subject, found)
    return found


async def _newest(context: ScanContext, word: str, count: int) -> list[Work]:
    page = await pool.gathered(pool.search(context, Search(word), count, trust=None))
    with_r18 = rules.allows_r18(context.target)
    return [work for work in page.works if work.visible and (with_r18 or not work.x_restrict)]


async def _or_none(request: Awaitable[T], what: str) -> T | None:
    """Log a failed request and go on. An outage is raised, since the searches would fail too."""
    try:
        return await request
    except PixivError as error:
        if error.is_outage:
            raise
        logger.warning(f"the topic's tags lack {what}: {error.problem}")
        return None
