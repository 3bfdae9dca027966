"""Saves works to the download directory on request, with no slot, log or server."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, assert_never

from msgspec import Struct

from pixrelay_scheduler.media import illustrations, ugoira
from pixrelay_scheduler.media.context import MediaContext
from pixrelay_scheduler.media.disk import using_temporary_files
from pixrelay_scheduler.media.downloads import Downloads, Fetch
from pixrelay_scheduler.media.library import SavedWorks
from pixrelay_scheduler.media.novels import language, parcel
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Listing, Malformed, Work
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.slots.variables import link
from pixrelay_scheduler.system_errors.skips import Unusable
from pixrelay_shared.config import Config
from pixrelay_shared.config.addresses import Address
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.events.values import WorkType

_LONGEST_LISTING = 5000
_HIDDEN = "Pixiv hides it from this account: it is private, very new, or R-18 with that turned off"
_LABELS = {"illustration": "illust", "novel_series": "series", "manga_series": "series"}


class Wanted(NamedTuple):
    """An address, as it was given and as it was read."""

    text: str
    address: Address
    types: tuple[WorkType, ...] = ("illustration", "novel")
    """Which of a user's works."""
    is_manga: bool | None = None
    """Whether only the user's manga, or only the other pictures. None is both."""

    def covers(self, work: Work) -> bool:
        return self.is_manga in (None, work.is_manga)


class Result(Struct, frozen=True, kw_only=True):
    """What became of one work, or of an address whose works could not be listed."""

    url: str
    title: str = ""
    status: Literal["saved", "skipped", "failed"]
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Why it failed, or where its files fall short of the original."""


@dataclass(frozen=True, kw_only=True)
class _Context(MediaContext):
    """The download of one address."""

    own_clock: Clock
    address: Address
    directory_setting = "--to"

    @property
    def clock(self) -> Clock:
        return self.own_clock

    @property
    def label(self) -> str:
        return f"{_LABELS.get(self.address.kind, self.address.kind)}-{self.address.id}"


class Downloader:
    """Lists addresses and saves their works. No filter applies, since a person named them.

    A work's own fault becomes its result. An outage or a full disk is raised, as it would fail
    every later work too.
    """

    def __init__(self, config: Config, pixiv: PixivSession, clock: Clock, *, again: bool) -> None:
        self._config, self._pixiv, self._clock = config, pixiv.with_r18(), clock
        self._saved = None if again else SavedWorks(config.storage)
        self._seen: set[tuple[WorkType, int]] = set()

    async def works(self, wanted: Wanted) -> AsyncIterator[Work | Result]:
        """Yield the works that no earlier address had, and a result for what cannot be read."""
        is_empty = True
        for type, pages in self._listings(wanted):
            length = 0
            try:
                async for page in pages:
                    length += len(page.works) + len(page.malformed)
                    works = list(filter(wanted.covers, page.works))
                    is_empty &= not (works or page.malformed)
                    for work in self._unseen(works):
                        yield work
                    for entry in page.malformed:
                        yield _unreadable(type, entry, wanted)
                    if page.next_url and length > _LONGEST_LISTING:
                        yield _failed(wanted.text, f"Pixiv lists only the first {length} works")
            except PixivError as error:
                if error.is_outage:
                    raise
                yield _failed(wanted.text, error.problem)
                is_empty = False
        if is_empty:
            yield _failed(wanted.text, "Pixiv lists no works there, or the user does not exist")

    async def save(self, work: Work, wanted: Wanted) -> Result:
        result = partial(Result, url=link(work.type, work.id), title=work.title)
        if self._saved and self._saved.has(work):
            return result(status="skipped")
        if not work.visible:
            return result(status="failed", notes=(_HIDDEN,))
        context = _Context(
            config=self._config, pixiv=self._pixiv, own_clock=self._clock, address=wanted.address
        )
        try:
            with using_temporary_files():
                kept = await Downloads(context, work).run(await self._prepare(work))
        except PixivError as error:
            if error.is_outage:
                raise
            return result(status="failed", notes=(error.problem,))
        except Unusable as error:
            return result(status="failed", notes=(error.skip.why,))
        directory = self._config.storage.download_directory
        files = tuple(str(directory / file.key) for file in kept.files)
        return result(status="saved", files=files, notes=kept.remarks)

    async def _prepare(self, work: Work) -> Fetch:
        if work.type == "novel":
            content = await self._pixiv.novel_text(work.id)
            code = await asyncio.to_thread(language.detect, work.title, content.text)
            return partial(parcel.fetch, novel=Novel(work, content, code))
        if work.is_ugoira:
            return partial(ugoira.fetch, ugoira=await self._pixiv.ugoira(work.id))
        return partial(illustrations.fetch, check_first_page=None)

    def _listings(self, wanted: Wanted) -> Iterable[tuple[WorkType, AsyncIterator[Listing]]]:
        pixiv, (kind, id) = self._pixiv, wanted.address
        match kind:
            case "illustration" | "novel":
                return [(kind, self._one(kind, id))]
            case "novel_series":
                return [("novel", pixiv.series(id))]
            case "manga_series":
                return [("illustration", pixiv.manga_series(id))]
            case "user":
                return [(type, pixiv.user_works(type, id)) for type in wanted.types]
            case _:
                assert_never(kind)

    async def _one(self, type: WorkType, id: int) -> AsyncIterator[Listing]:
        yield Listing((await self._pixiv.detail(type, id),))

    def _unseen(self, works: Iterable[Work]) -> Iterable[Work]:
        for work in works:
            if (work.type, work.id) not in self._seen:
                self._seen.add((work.type, work.id))
                yield work


def _unreadable(type: WorkType, entry: Malformed, wanted: Wanted) -> Result:
    return _failed(link(type, entry.work_id) if entry.work_id else wanted.text, entry.reason)


def _failed(url: str, why: str) -> Result:
    return Result(url=url, status="failed", notes=(why,))
