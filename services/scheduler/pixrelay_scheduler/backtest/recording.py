"""What one slot's scans recorded of Pixiv's answers, and a session that gives them again."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

import httpx

from pixrelay_scheduler.pixiv.journal import request_name
from pixrelay_scheduler.pixiv.models import Listing, Malformed, Work
from pixrelay_scheduler.pixiv.session import PixivSession, Recall
from pixrelay_scheduler.selection.reading import unpack
from pixrelay_shared.events.scan import UNRECORDED, CandidatesScanned, ListedPage, ListRead, Reading
from pixrelay_shared.events.values import WorkSummary, WorkType

T = TypeVar("T")

_MORE = "the next page"
_NOTHING_MORE = Reading()


class Unknowable(Exception):
    """The scan needs an answer that the log lacks. Its text is the reason, for people."""


class _Answers:
    """The works of one pool. Each is rebuilt only if a scan asks for it."""

    def __init__(
        self, summaries: dict[int, WorkSummary], seen_at: dict[int, datetime], reading: Reading
    ) -> None:
        self.summaries = summaries
        self._seen_at = seen_at
        self._reading = reading
        self._works: dict[int, Work] = {}

    def work(self, id: int) -> Work:
        if id not in self._works:
            self._works[id] = unpack(self.summaries[id], self._reading, self._seen_at.get(id))
        return self._works[id]


class Recording:
    """The lists and works that a slot read. Its targets and stages shared them, as they do here."""

    def __init__(self) -> None:
        self.is_premium: bool | None = None
        self._lists: dict[str, tuple[ListRead, _Answers]] = {}
        self._changed: set[str] = set()
        self._pools: list[_Answers] = []
        self._parts: dict[int, WorkSummary] = {}
        self._seen_at: dict[int, datetime] = {}

    def add(self, scan: CandidatesScanned) -> None:
        reading, works = scan.reading, [each.work for each in scan.candidates]
        self._parts |= {each.id: each for each in works if each.created or (reading and each.pages)}
        self._seen_at |= {each.work.id: each.seen_at for each in scan.candidates if each.seen_at}
        if reading is None:
            return
        summaries = self._parts | {each.id: each for each in reading.others}
        answers = _Answers(summaries, self._seen_at, reading)
        self._pools.append(answers)
        self._parts, self._seen_at = {}, {}
        if reading.is_premium is not None:
            self.is_premium = reading.is_premium
        for read in reading.lists:
            earlier = self._lists[read.request][0].pages if read.request in self._lists else ()
            for one, other in zip(earlier, read.pages, strict=False):
                pairs = zip(one.works, other.works, strict=False)
                if any(a != b and UNRECORDED not in (a, b) for a, b in pairs):
                    self._changed.add(read.request)
            if _size(read.pages) >= _size(earlier):
                self._lists[read.request] = read, answers

    def work(self, id: int) -> Work | None:
        """Return a work as the slot last saw it. One that 0.1.0 recorded lacks some facts."""
        if id in self._parts:
            return unpack(self._parts[id], _NOTHING_MORE)
        return next((each.work(id) for each in reversed(self._pools) if id in each.summaries), None)

    def pages(self, type: WorkType, request: str, name: str) -> Iterable[Listing]:
        """Yield a list's pages, and raise `Unknowable` where the slot stopped reading."""
        if request not in self._lists:
            raise Unknowable(f"the slot never asked Pixiv for {name}")
        if request in self._changed:
            raise Unknowable(f"the slot asked twice for {name}, and got different answers")
        read, answers = self._lists[request]
        missing = Work(id=UNRECORDED, type=type)
        for number, page in enumerate(read.pages, start=1):
            yield Listing(
                tuple(
                    answers.work(id) if id in answers.summaries else missing for id in page.works
                ),
                tuple(Malformed(id, "it cannot be read") for id in page.malformed),
                None if read.is_whole and number == len(read.pages) else _MORE,
            )
        if not read.is_whole:
            raise Unknowable(f"the slot never fetched page {len(read.pages) + 1} of {name}")


@dataclass(frozen=True)
class _StoppedClock:
    moment: datetime

    def now(self) -> datetime:
        return self.moment

    async def sleep(self, seconds: float) -> None:
        return


class RecordedPixiv(PixivSession):
    """A session with no account and no transport, which answers from a recording."""

    def __init__(
        self,
        recording: Recording,
        now: datetime,
        detail: Callable[[int], Work],
        *,
        with_r18: bool,
    ) -> None:
        self.api_requests = self.downloads = 0
        self.journal = None
        self._clock = _StoppedClock(now)
        self._wants_r18 = with_r18
        self._recording = recording
        self._detail = detail

    def use(self, works: Iterable[Work]) -> None:
        if any(work.id == UNRECORDED for work in works):
            raise Unknowable("it reads further into a page than the slot recorded")

    async def detail(self, type: WorkType, id: int) -> Work:
        return self._detail(id)

    async def is_premium(self) -> bool:
        if self._recording.is_premium is None:
            raise Unknowable("the slot never asked Pixiv for a search by popularity")
        return self._recording.is_premium

    async def _pages(
        self,
        type: WorkType,
        path: str,
        query: Mapping[str, object],
        keep: Callable[[Listing], bool] = lambda _: True,
        recall: Recall | None = None,
    ) -> AsyncIterator[Listing]:
        request = request_name(path, query, with_r18=self._wants_r18)
        for page in self._recording.pages(type, request, self._in_words(path, query)):
            yield page

    async def _fetch(
        self, url: httpx.URL, read: Callable[[bytes], T], keep: Callable[[T], bool] = lambda _: True
    ) -> T:
        raise Unknowable(f"the log does not keep Pixiv's answers to {url.path}")

    def _in_words(self, path: str, query: Mapping[str, object]) -> str:
        if "word" in query:
            days = dict.fromkeys(str(query[k]) for k in ("start_date", "end_date") if query[k])
            when = f" {'on' if len(days) == 1 else 'from'} {' to '.join(days)}" if days else ""
            return f"this search for {query['word']!r}{when}"
        if "mode" in query:
            return f"the {query['mode']} ranking of {query['date']}"
        return f"this list ({path})"


def _size(pages: Iterable[ListedPage]) -> int:
    return sum(1 + sum(id != UNRECORDED for id in page.works) for page in pages)
