"""Reads one of Pixiv's lists, and takes from memory the pages that could not alter the pick."""

from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Listing, Work
from pixrelay_scheduler.pixiv.session import Recall
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.memory import KnownList, SlotMemory
from pixrelay_scheduler.selection.refresh import could_be_picked
from pixrelay_scheduler.selection.trust import Trust

_PAGE = 30
_MORE = "the next page"
_OVERLAP = 3  # one known work proves nothing, since bookmarking it again moves it to the front


def recalling(context: ScanContext, trust: Trust) -> Recall | None:
    """Return the reader for a list that has its newest first, if the slot has a memory."""
    if (memory := context.memory) is None:
        return None
    return lambda request, live: _Reader(context, memory, trust, request, live).pages()


class _Reader:
    """Reads one list. Behind works that it has met before, it goes on from memory."""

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
        self._place: int | None = None
        """Where in the known list the reading goes on, if it has met that list."""
        self._served: dict[int, None] = {}
        self._last_live = Listing()
        self._has_recalled = self._is_damaged = False

    async def pages(self) -> AsyncIterator[Listing]:
        # Most searches end on their first page, and so never wait for the store.
        if self._trust.may_skip_first_page:
            await self._load()
        while (page := await self._recalled_page() or await self._live_page()) is not None:
            yield page
            if page.next_url is None:
                return
            if not self._is_loaded:
                await self._load()
                self._splice()

    async def _load(self) -> None:
        known, self._is_loaded = await self._memory.list(self._request), True
        if known and self._trust.is_usable(known, self._context.now):
            self._known = known
            self._place = 0 if self._trust.skips_first_page(known) else None

    def _rest(self) -> list[int]:
        behind = self._known.ids[self._place :] if self._known and self._place is not None else ()
        return [id for id in behind if id not in self._served]

    async def _recalled_page(self) -> Listing | None:
        """Return the next page from memory, unless Pixiv must be asked."""
        if self._known is None or self._place is None:
            return None
        rest, works = self._rest(), []
        is_last = self._known.is_whole and len(rest) <= _PAGE
        for work in map(self._memory.work, rest[:_PAGE]):
            if work is None or await self._needs_rereading(work):
                return None
            works.append(work)
        if not (works or is_last):
            return None
        self._served |= dict.fromkeys(rest[:_PAGE])
        self._has_recalled = True
        return Listing(tuple(works), next_url=None if is_last else _MORE)

    async def _needs_rereading(self, work: Work) -> bool:
        if work.seen_at is None:
            return False
        case = work, work.seen_at, self._context.now
        if self._trust.doubts_page_of(*case):
            return True
        return self._trust.rereads_for(*case) and await could_be_picked(self._context, work)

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
        page, known, now = self._last_live, self._known, self._memory.began
        is_end = page.next_url is None or page.is_empty
        ending = tuple(work.id for work in page.works[-_OVERLAP:])
        self._place = _place_behind(ending, known.ids) if known and not is_end else None
        if self._is_damaged:  # entries that cannot be read must not pass for an empty list later
            return
        rest = self._rest()
        spliced = KnownList(
            ids=(*self._served, *rest),
            is_whole=known.is_whole if known and self._place is not None else is_end,
            read_at=known.read_at if known and (rest or self._has_recalled) else now,
            head_read_at=now,
        )
        self._memory.note_list(self._request, spliced)


def _place_behind(run: tuple[int, ...], ids: Sequence[int]) -> int | None:
    if not run or run[0] not in ids:
        return None
    end = ids.index(run[0]) + len(run)
    return end if tuple(ids[end - len(run) : end]) == run else None
