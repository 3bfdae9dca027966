"""A pool of candidates, and the ways to read Pixiv's listings into one.

A pool fetches a page only when the scan asks for it, so a scan that is filled from the first page
costs one request.
"""

import sys
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Listing, Search, Work
from pixrelay_scheduler.selection import recall, rules, scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.outages import skip_for
from pixrelay_scheduler.selection.reserve import ReservedWork
from pixrelay_scheduler.selection.trust import SEARCH, Trust
from pixrelay_scheduler.system_errors.skips import DUPLICATE, Skip
from pixrelay_shared.events.scan import Candidate
from pixrelay_shared.events.values import WorkSummary

_RANDOM_TRIES = 50
_SPARE_TRIES = 20


class Page(Struct, frozen=True):
    """A batch of candidates, usually one page of a listing."""

    works: tuple[Work, ...] = ()
    skipped: tuple[tuple[WorkSummary, Skip], ...] = ()
    """Entries that the source itself found unusable."""


@dataclass(kw_only=True)
class Pool:
    """Candidates in the order of their turn, and the limits that the scan counts down."""

    source: str
    pages: AsyncIterator[Page]
    window: int
    """How many more works are considered. Duplicates do not count, so they crowd nothing out."""
    tries: int
    """How many more of those that pass the filters are attempted."""
    most_works: int = sys.maxsize
    score: Callable[[Work], float] = scoring.popularity
    tier: Callable[[Work], int] = lambda _: 0
    """Its pages have the lowest tier first, and a learnt order stays within each."""
    objection: Callable[[Work], Skip | None] = lambda _: None
    """The source's own rule, which a remembered work meets again as it is now."""
    reserved: Sequence[ReservedWork] = ()
    """The works that its pages fetch one by one, if it is the reserve."""
    summaries: dict[int, WorkSummary] = field(default_factory=dict)
    """Those that ranking has made, so that the scan need not make them again."""
    screened: set[int] = field(default_factory=set)
    """Works that have passed the filters ahead of their turn."""
    ranking_date: date | None = None
    day: date | None = None
    has_reserve: bool = False
    """Whether the works in the window belong to the target's reserve."""
    set_aside: list[Candidate] = field(default_factory=list)
    """Works that a topic removed. They are recorded, but do not count as skips."""
    funnel: Counter[str] = field(default_factory=Counter)
    """A topic's counts: `fetched`, `selected`, and one for each reason of removal."""
    candidates: list[Candidate] = field(default_factory=list)
    may_be_quiet: bool = False
    """Whether it is normal to reach the end of its pages with nothing picked."""
    fault: PixivError | None = None
    """What left it incomplete. That fails the scan, unless the cell is filled all the same."""
    queued: Sequence[WorkSummary] = ()
    """Works that are kept for later slots, if the scan does not reach them."""
    probes: Sequence[Work] = ()
    """Other works, by which a fault of one work can be told from an outage."""
    settle: Callable[[Sequence[Candidate], bool], Awaitable[None]] | None = None
    """Is told the fates, and whether an outage may have caused them."""

    def candidate(
        self, work: WorkSummary, score: float, seen_at: datetime | None = None
    ) -> Candidate:
        is_reserved = self.has_reserve and self.window > 0
        return Candidate(
            work=work,
            score=round(score, 4),
            fate="passed_over",
            banked=is_reserved,
            seen_at=seen_at,
        )

    def count_pick(self, listed: Candidate) -> Candidate:
        self.window -= 1
        self.tries -= 1
        self.most_works -= 1
        return replace(listed, fate="picked")


def tries(context: ScanContext, most: int = 100) -> int:
    """Say how many of a pool's works may be attempted."""
    target, allowed = context.target, context.scan_limit
    if target.random:
        allowed = allowed if target.candidate_scan_limit else _RANDOM_TRIES
    elif target.type == "novel" and target.language_filter:
        # Most novels fail this filter, so the default scan limit would give up too soon.
        most = target.language_candidate_limit
        allowed = min(most, allowed) if context.configured_scan_limit else most
    else:
        allowed = min(most, allowed)
    return max(context.limit, allowed)


def tries_of_a_queue(context: ScanContext) -> int:
    """Allow more tries where the order is fixed, so that a few unusable works block no others."""
    return tries(context) + _SPARE_TRIES * (context.cell.state.stage + 1)


async def read(
    context: ScanContext, listings: AsyncIterator[Listing], depth: int
) -> AsyncIterator[Page]:
    """Read the first `depth` works."""
    async for listing in paced(context, listings):
        yield page_of(context, replace(listing, works=listing.works[:depth]))
        depth -= len(listing.works) or len(listing.malformed)
        if depth <= 0:
            return


async def paced(context: ScanContext, listings: AsyncIterator[Listing]) -> AsyncIterator[Listing]:
    """Pause before the next page, if the last one cost a request."""
    requests = context.pixiv.api_requests
    async for listing in listings:
        was_fetched = context.pixiv.api_requests > requests
        yield listing
        if was_fetched and listing.next_url:
            await pause(context)
        requests = context.pixiv.api_requests


def page_of(context: ScanContext, listing: Listing) -> Page:
    type = context.target.type
    context.pixiv.use(listing.works)
    malformed = tuple(
        (WorkSummary(id=id or 0, type=type), Skip("invalid_metadata", why, free=True))
        for id, why in listing.malformed
    )
    return Page(listing.works, malformed)


def search(
    context: ScanContext, query: Search, depth: int, trust: Trust | None = SEARCH
) -> AsyncIterator[Page]:
    """Read a search. Only one that lists the newest first can stop at works that are known."""
    recalling = recall.recalling(context, trust) if trust and query.sort == "date_desc" else None
    return read(context, context.pixiv.search(context.target.type, query, recalling), depth)


async def pause(context: ScanContext) -> None:
    await context.runtime.clock.sleep(context.config.download.request_delay / 1000)


async def detailed(context: ScanContext, works: Iterable[WorkSummary]) -> AsyncIterator[Page]:
    """Fetch each work's detail when its turn comes. A duplicate costs no request."""
    for known in works:
        if await context.cell.is_duplicate(known.id):
            yield Page(skipped=((known, DUPLICATE),))
            continue
        try:
            work = await context.pixiv.detail(known.type, known.id)
        except PixivError as error:
            await context.errors.record(error, known.id)
            yield Page(skipped=((known, skip_for(error)),))
        else:
            # A placeholder has lost the date by which the reserve would retire it.
            yield Page((work,)) if work.visible else Page(skipped=((known, rules.HIDDEN),))


async def gathered(*listings: AsyncIterator[Page]) -> Page:
    """Read the listings to their ends, into one page that has each work once."""
    pages = [page for listing in listings async for page in listing]
    works = {work.id: work for page in pages for work in page.works}
    return Page(tuple(works.values()), tuple(entry for page in pages for entry in page.skipped))


def best_first(context: ScanContext, page: Page) -> Page:
    def rank(work: Work) -> tuple[float, float, int]:
        return scoring.appeal(work, context.target), *age_key(work)

    return Page(tuple(sorted(page.works, key=rank, reverse=True)), page.skipped)


def age_key(work: Work) -> tuple[float, int]:
    return work.created.timestamp() if work.created else 0, work.id


async def chained(first: Page, rest: AsyncIterator[Page] | None = None) -> AsyncIterator[Page]:
    yield first
    if rest is not None:
        async for page in rest:
            yield page


async def shuffled(
    context: ScanContext, pages: AsyncIterator[Page], size: int
) -> AsyncIterator[Page]:
    """Shuffle `size` works at a time, the same way at every stage and after a crash."""
    random = Random(f"{context.slot.slot_id}/{context.plan.target_id}")
    held: list[Work] = []
    async for page in pages:
        held += page.works
        yield Page(skipped=page.skipped)
        while len(held) >= size:
            yield Page(tuple(random.sample(held[:size], size)))
            del held[:size]
    yield Page(tuple(random.sample(held, len(held))))
