"""Holds what earlier slots read of Pixiv's lists, and keeps what this one reads for later ones.

It is a cache and no part of the log: a scan records what it judged, wherever that came from.
`trust.py` says when it may stand in for a request.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Protocol

import structlog
from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.errors import PixrelayError

logger = structlog.get_logger()

KEPT_FOR = timedelta(days=10)  # longer than a day stays within the longest lookback


class KnownList(Struct, frozen=True, kw_only=True):
    """The first works of one of Pixiv's lists, in its order."""

    ids: tuple[int, ...]
    is_whole: bool
    """Pixiv had no further page."""
    read_at: datetime
    """When the part that was read longest ago was read."""
    head_read_at: datetime
    """When the first page was."""


class ListStore(Protocol):
    """Keeps lists and their works for all replicas. A failure raises `PixrelayError`.

    A `scope` holds the works of one type as one kind of request sees them, since Pixiv hides from
    some requests what it shows to others. Every stored work has its `seen_at`.
    """

    async def load(self, scope: str, request: str) -> tuple[KnownList, list[Work]] | None:
        """Return a list, and those of its works that are stored."""

    async def save(
        self,
        scope: str,
        lists: Mapping[str, KnownList],
        works: Iterable[Work],
        forgotten: Iterable[int],
    ) -> None:
        """Replace these lists and works, and delete the forgotten works."""


class SlotMemory:
    """One slot's view of one scope. A store that fails is left alone for the rest of the slot."""

    def __init__(self, store: ListStore, scope: str, began: datetime) -> None:
        self.began = began
        """All that the slot reads counts as seen then, since its session repeats no request."""
        self._store: ListStore | None = store
        self._scope = scope
        self._lists: dict[str, KnownList | None] = {}
        self._works: dict[int, Work] = {}
        self._forgotten: set[int] = set()
        self._unsaved_lists: dict[str, KnownList] = {}
        self._unsaved_works: set[int] = set()

    async def list(self, request: str) -> KnownList | None:
        if request not in self._lists and self._store:
            try:
                known, works = await self._store.load(self._scope, request) or (None, [])
            except PixrelayError as error:
                self._give_up(error)
                return None
            self._lists[request] = known
            for work in works:
                is_from_the_future = work.seen_at and work.seen_at > self.began  # a wrong clock
                if not (is_from_the_future or work.id in self._forgotten):
                    self._works.setdefault(work.id, work)
        return self._lists.get(request)

    def work(self, id: int) -> Work | None:
        """Return a work as it was seen last, unless it is forgotten."""
        return self._works.get(id)

    def note_list(self, request: str, known: KnownList) -> None:
        if known != self._lists.get(request):
            self._lists[request] = self._unsaved_lists[request] = known

    def note_works(self, works: Iterable[Work]) -> None:
        for work in works:
            if self._works.get(work.id) is not work:
                self._works[work.id] = work
                self._unsaved_works.add(work.id)
                self._forgotten.discard(work.id)

    def forget(self, id: int) -> None:
        self._works.pop(id, None)
        self._forgotten.add(id)

    async def save(self) -> None:
        """Store what is new. A slot that has asked for no list has nothing worth keeping."""
        is_changed = self._unsaved_lists or self._unsaved_works or self._forgotten
        if not (self._store and self._lists and is_changed):
            return
        works = filter(None, map(self.work, self._unsaved_works))
        # Its URLs are left out, because a work is fetched again before it is sent.
        kept = [replace(each, seen_at=self.began, pages=(), cover_url=None) for each in works]
        lists, self._unsaved_lists, self._unsaved_works = self._unsaved_lists, {}, set()
        try:
            await self._store.save(self._scope, lists, kept, self._forgotten)
        except PixrelayError as error:
            self._give_up(error)

    def _give_up(self, error: PixrelayError) -> None:
        logger.warning(f"this slot reads Pixiv's lists with no memory of them: {error.problem}")
        self._store = None
