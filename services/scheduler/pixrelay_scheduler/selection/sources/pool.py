"""A pool of candidates, and the ways to read Pixiv's listings into one.

A pool fetches a page only when the scan asks for it, so a scan that is filled from the first page
costs one request.
"""

import sys
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from random import Random

from msgspec import Struct

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.failures import skip_for
from pixrelay_scheduler.selection.ports import DUPLICATE, Skip
from pixrelay_shared.events.scan import Candidate
from pixrelay_shared.events.values import WorkSummary

_RANDOM_TRIES = 50


class Page(Struct, frozen=True):
    works: tuple[Work, ...] = ()
    skipped: tuple[tuple[WorkSummary, Skip], ...] = ()
    """Entries that the source itself found unusable."""


@dataclass(kw_only=True)
class Pool:
    source: str
    pages: AsyncIterator[Page]
    window: int
    """How many more works are considered. Duplicates do not count, so they crowd nothing out."""
    tries: int
    """How many more of those that pass the filters are attempted."""
    most_works: int = sys.maxsize
    score: Callable[[Work], float] = rules.popularity
    ranking_date: date | None = None
    day: date | None = None
    banks: bool = False
    """Whether the works in the window belong to the target's reserve."""
    set_aside: list[Candidate] = field(default_factory=list)
    """Works that a topic's collection removed. They are recorded, and are no skips of the scan."""
    supply: Counter[str] = field(default_factory=Counter)
    candidates: list[Candidate] = field(default_factory=list)
    """Filled in by the scan."""

    @property
    def has_untried_works(self) -> bool:
        return any(candidate.fate == "passed_over" for candidate in self.candidates)


def tries(context: ScanContext, most: int = 100) -> int:
    target = context.target
    if target.random:
        return max(
            context.limit, context.scan_limit if target.candidate_scan_limit else _RANDOM_TRIES
        )
    if target.type == "novel" and target.language_filter:
        # Most novels fail this filter, so the default scan limit would give up too soon.
        allowed = (
            context.scan_limit if context.configured_scan_limit else target.language_candidate_limit
        )
        return max(context.limit, min(target.language_candidate_limit, allowed))
    return max(context.limit, min(most, context.scan_limit))


async def read(
    context: ScanContext, listings: AsyncIterator[Listing], depth: int
) -> AsyncIterator[Page]:
    """The first `depth` works, with `download.requestDelay` after a page that cost a request."""
    requests = context.pixiv.api_requests
    async for listing in listings:
        was_fetched = context.pixiv.api_requests > requests
        yield Page(
            listing.works[:depth],
            tuple(
                (
                    unknown(context, entry.work_id or 0),
                    Skip("invalid_metadata", entry.reason, free=True),
                )
                for entry in listing.malformed
            ),
        )
        depth -= len(listing.works) or len(listing.malformed)
        if depth <= 0 or listing.next_url is None:
            return
        if was_fetched:
            await pause(context)
        requests = context.pixiv.api_requests


async def pause(context: ScanContext) -> None:
    await context.clock.sleep(context.config.download.request_delay / 1000)


def unknown(context: ScanContext, work_id: int) -> WorkSummary:
    return WorkSummary(id=work_id, type=context.target.type)


async def detailed(context: ScanContext, works: Iterable[WorkSummary]) -> AsyncIterator[Page]:
    """Works known by id, one request each as their turn comes. A duplicate costs none."""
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
            hidden = None if work.visible else rules.screen(work, context.target, context.dates)
            yield Page(skipped=((known, hidden),)) if hidden else Page((work,))


async def gathered(pages: AsyncIterator[Page]) -> Page:
    return joined([page async for page in pages])


def joined(pages: list[Page]) -> Page:
    works = {work.id: work for page in pages for work in page.works}
    return Page(tuple(works.values()), tuple(entry for page in pages for entry in page.skipped))


def best_first(context: ScanContext, page: Page) -> Page:
    def rank(work: Work) -> tuple[float, float, int]:
        return rules.appeal(work, context.target), *age_key(work)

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
    """Shuffles `size` works at a time, the same way at every stage and after a crash."""
    random = Random(f"{context.slot.slot_id}/{context.plan.target_id}")
    held: list[Work] = []
    async for page in pages:
        held += page.works
        yield Page(skipped=page.skipped)
        while len(held) >= size:
            yield Page(tuple(random.sample(held[:size], size)))
            del held[:size]
    yield Page(tuple(random.sample(held, len(held))))
