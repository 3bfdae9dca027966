"""Decides when what an earlier slot read may stand in for a request to Pixiv.

A work's counts grow, and its tags and rating can change. So a remembered work may be passed over
as it was seen, but it is fetched again if its age could alter the pick, and before it is sent.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import islice

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.errors import NotFound, PixivError
from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_scheduler.pixiv.session import Recall
from pixrelay_scheduler.selection import attempts, rules, scoring
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.memory import KEPT_FOR, KnownList, SlotMemory
from pixrelay_shared.config import TOKYO
from pixrelay_shared.eventlog.records import UnreadableEvent

_PAGE = 30
_MORE = "the next page"
_HOUR = timedelta(hours=1)


@dataclass(frozen=True, kw_only=True)
class Trust:
    """How far one list's memory is trusted."""

    settles_in: timedelta = timedelta()
    """Among works that were younger than this, others may appear that were tagged late."""
    rereads_hidden: bool = True
    """Whether a placeholder may have become a real work."""
    day: date | None = None
    """Set for a topic's list of one day, whose best works `refresh_best` fetches instead."""
    is_own_tag: bool = False
    """Such a list is read again as its day ages, for works that were tagged late."""
    is_newest_day: bool = False
    """The first page of an own tag is then always read."""
    is_relevant: Callable[[Work], bool] = lambda _: True


SEARCH = Trust(settles_in=timedelta(days=3))
BOOKMARKS = Trust(rereads_hidden=False)  # most lists hold placeholders of works that are long gone


def recalling(context: ScanContext, trust: Trust) -> Recall | None:
    """Return what reads a list that has its newest first, and skips the pages that are known."""
    if (memory := context.memory) is None:
        return None
    return lambda request, live: _Reader(context, memory, trust, request, live).pages()


class _Reader:
    """Reads one list. Behind a work that it has met before, it goes on from memory."""

    def __init__(
        self,
        context: ScanContext,
        memory: SlotMemory,
        trust: Trust,
        request: str,
        live: AsyncIterator[Listing],
    ) -> None:
        self._context, self._memory, self._trust = context, memory, trust
        self._request, self._live = request, live
        self._known: KnownList | None = None
        self._is_loaded = False
        self._served: dict[int, None] = {}
        self._rest: Sequence[int] | None = None
        """The known works behind the last one that was read, unless that was a new one."""
        self._last_live: Listing | None = None
        self._has_recalled = self._is_damaged = False

    async def pages(self) -> AsyncIterator[Listing]:
        # Most searches end on their first page, and so never wait for the store.
        if self._trust.day:
            await self._load()
        while (page := await self._recalled_page() or await self._live_page()) is not None:
            yield page
            if page.next_url is None:
                return
            if not self._is_loaded:
                await self._load()
                self._splice()

    async def _load(self) -> None:
        known, trust = await self._memory.list(self._request), self._trust
        self._is_loaded = True
        if not known or not timedelta() <= self._context.now - known.read_at < KEPT_FOR:
            return
        if trust.is_own_tag and self._has_aged(known.read_at):
            return
        self._known = known
        # Pixiv takes some minutes to list a new work.
        is_complete = trust.day and known.head_read_at >= _end_of(trust.day) + _HOUR / 2
        if is_complete and not (trust.is_own_tag and trust.is_newest_day):
            self._rest = known.ids

    async def _recalled_page(self) -> Listing | None:
        """Return the next page from memory, unless Pixiv must be asked."""
        if self._known is None or self._rest is None:
            return None
        unserved = (self._memory.work(id) for id in self._rest if id not in self._served)
        works = list(islice(filter(None, unserved), _PAGE + 1))
        is_last = self._known.is_whole and len(works) <= _PAGE
        del works[_PAGE:]
        if not (works or is_last) or any([await self._needs_rereading(each) for each in works]):
            return None
        self._served |= dict.fromkeys(work.id for work in works)
        self._has_recalled = True
        return Listing(tuple(works), next_url=None if is_last else _MORE)

    async def _needs_rereading(self, work: Work) -> bool:
        if work.seen_at is None or (self._trust.day and not self._has_aged(work.seen_at)):
            return False
        if not work.visible:
            return self._trust.rereads_hidden
        if work.created and abs(work.seen_at - work.created) < self._trust.settles_in:
            return True
        return self._trust.is_relevant(work) and await _could_be_picked(self._context, work)

    async def _live_page(self) -> Listing | None:
        """Fetch pages until one has something new, since they can only be read in turn."""
        async for page in self._live:
            self._last_live = page
            self._is_damaged |= bool(page.malformed)
            self._memory.note_works(page.works)
            works = tuple(work for work in page.works if work.id not in self._served)
            self._served |= dict.fromkeys(work.id for work in works)
            if self._is_loaded:
                self._splice()
            if works or not page.works:
                return replace(page, works=works)
        return None

    def _splice(self) -> None:
        """Find the last page's end in the known list, and remember the two as one."""
        assert self._last_live is not None
        page, known, now = self._last_live, self._known, self._memory.began
        is_whole, self._rest = page.next_url is None or page.is_empty, None
        if known and not is_whole and page.works and page.works[-1].id in known.ids:
            self._rest = known.ids[known.ids.index(page.works[-1].id) + 1 :]
            is_whole = known.is_whole
        if self._is_damaged:  # entries that cannot be read must not pass for an empty list later
            return
        is_old = known is not None and bool(self._rest or self._has_recalled)
        spliced = KnownList(
            ids=tuple(self._served | dict.fromkeys(self._rest or ())),
            is_whole=is_whole,
            read_at=known.read_at if known and is_old else now,
            head_read_at=now,
        )
        self._memory.note_list(self._request, spliced)

    def _has_aged(self, since: datetime) -> bool:
        """Tell whether the day had not ended then, or its works are twice as old by now."""
        assert self._trust.day is not None
        end = _end_of(self._trust.day)
        noon = end - 12 * _HOUR
        return since < end or self._context.now - noon > 2 * (since - noon)


async def refresh_best(
    context: ScanContext, ranked: Sequence[Work], tier: Callable[[Work], int]
) -> None:
    """Fetch the remembered works that would be picked, and one rival that may have overtaken them.

    With nothing to pick, the rivals are two works that may have reached `minBookmarks`.
    """
    if context.target.random or context.config.learns(context.target):
        return  # their picks are not the most popular, and an attempt fetches what it needs
    standing = partial(_standing, context, tier)
    spare, best = context.wanted + 1, list[Work]()
    for work in ranked:
        if len(best) == context.wanted or not spare:
            break
        if rules.screen(work, context.criteria) or not await _could_be_picked(context, work):
            continue
        spare -= _is_still_old(context, work)
        if (now := await _refreshed(context, work)) and not rules.screen(now, context.criteria):
            best.append(now)
    rivals = [_at_best(context, work) for work in ranked if _is_still_old(context, work)]
    for rival in sorted(rivals, key=standing, reverse=True):
        is_outranked = len(best) == context.wanted and standing(rival) <= min(map(standing, best))
        if is_outranked or not spare:
            return
        if await _could_be_picked(context, rival):
            spare -= 1
            await _refreshed(context, rival)


def _standing(context: ScanContext, tier: Callable[[Work], int], work: Work) -> tuple[int, float]:
    return -tier(work), scoring.appeal(work, context.target)


def _is_still_old(context: ScanContext, work: Work) -> bool:
    latest = context.memory and context.memory.work(work.id)
    return bool(latest and latest.seen_at)


async def _refreshed(context: ScanContext, work: Work) -> Work | None:
    try:
        return await current(context, work)
    except PixivError as error:
        if error.is_outage:
            raise
        return None  # if it is still there, its attempt meets the error again and records it


async def current(context: ScanContext, work: Work) -> Work:
    """Return the work as Pixiv has it now. Only a remembered one costs a request."""
    if work.seen_at is None or (memory := context.memory) is None:
        return work
    if (latest := memory.work(work.id)) and latest.seen_at is None:
        return latest
    try:
        work = await context.pixiv.detail(work.type, work.id)
    except NotFound:
        memory.note_gone(work.id)
        raise
    memory.note_works([work])
    return work


async def _could_be_picked(context: ScanContext, work: Work) -> bool:
    """Tell whether nothing known rules a work out, given all the bookmarks it may have by now."""
    if rules.screen(_at_best(context, work), context.criteria):
        return False
    try:
        is_taken = await context.cell.is_duplicate(work.id)
    except UnreadableEvent:
        return False  # the scan meets it too, and says so
    return not (is_taken or await attempts.known_objection(context, work))


def _at_best(context: ScanContext, work: Work) -> Work:
    """Suppose that bookmarks went on at their average rate, although they mostly slow down."""
    if not (work.seen_at and work.created):
        return work
    growth = max(context.now - work.seen_at, timedelta()) / max(work.seen_at - work.created, _HOUR)
    gained = int((work.bookmarks + 1) * growth)
    return replace(work, bookmarks=work.bookmarks + gained, seen_at=context.now)  # so only once


def _end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time(), TOKYO)
