"""Pixiv's endpoints as methods. Each raises `PixivError`, and listings fetch pages on demand."""

import asyncio
import copy
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from functools import partial
from typing import BinaryIO, Protocol, Self, TypeVar, cast

import httpx
import structlog

from pixrelay_scheduler.pixiv import decode
from pixrelay_scheduler.pixiv.decode import NOUN
from pixrelay_scheduler.pixiv.errors import (
    BadReply,
    Forbidden,
    NotFound,
    OffsetLimit,
    PixivError,
    Refused,
    Transient,
)
from pixrelay_scheduler.pixiv.journal import Journal, request_name
from pixrelay_scheduler.pixiv.lenient import natural
from pixrelay_scheduler.pixiv.models import Listing, NovelText, Search, Tag, Ugoira, Work
from pixrelay_scheduler.pixiv.transport import API_ORIGIN, WEBSITE_ORIGIN, Transport, api_url
from pixrelay_shared.config import TOKYO
from pixrelay_shared.eventlog.clock import Clock
from pixrelay_shared.events.values import WorkType

log = structlog.get_logger()

T = TypeVar("T")

Recall = Callable[[str, AsyncIterator[Listing]], AsyncIterator[Listing]]
"""Is given a list's name and its pages at Pixiv, and may yield some pages without asking."""

_MAX_OFFSET = 5000
_CACHE_BYTES = 32 * 2**20  # measured as sent: some 250 full pages, and far less once decoded
_SEARCH_SPAN = timedelta(days=364)  # Pixiv states a limit of one year, and both ends count


class Api(Protocol):
    """What a session needs of its account."""

    async def get(self, url: httpx.URL, *, on_request: Callable[[], None]) -> bytes: ...

    async def get_public(self, url: httpx.URL, *, on_request: Callable[[], None]) -> bytes: ...

    async def is_premium(self) -> bool: ...


class ReplyCache:
    """An LRU cache of decoded replies, whose capacity is in bytes."""

    def __init__(self, *, capacity: int) -> None:
        self._free = capacity
        self._entries: OrderedDict[str, tuple[object, int]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: str) -> object | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: str, value: object, *, size: int) -> None:
        """Add a key that is not in the cache."""
        self._entries[key] = value, size
        self._free -= size
        while self._free < 0:
            self.forget(next(iter(self._entries)))

    def forget(self, key: str) -> None:
        _, freed = self._entries.pop(key, (None, 0))
        self._free += freed


class PixivSession:
    """One slot's requests to Pixiv. It counts them, and repeats none that was answered."""

    def __init__(self, api: Api, transport: Transport, clock: Clock) -> None:
        self.api_requests = 0  # retries included, token calls not
        self.downloads = 0  # attempts
        self.journal: Journal | None = None
        self._api = api
        self._transport = transport
        self._clock = clock
        self._cache = ReplyCache(capacity=_CACHE_BYTES)
        self._refusals: dict[str, PixivError] = {}
        self._read_at: dict[str, datetime] = {}
        self._one_at_a_time = asyncio.Lock()  # so that two targets share a page still in flight
        self._wants_r18 = False

    @property
    def has_replies(self) -> bool:
        return bool(self._cache)

    def with_r18(self) -> Self:
        """Return a view that leaves out `filter=for_ios`. It shares the cache, and counts apart."""
        view = copy.copy(self)
        view._wants_r18 = True
        return view

    def with_journal(self) -> Self:
        """Return a view that notes its answers. It shares the cache, and counts apart."""
        view = copy.copy(self)
        view.journal = Journal()
        return view

    def use(self, works: Iterable[Work]) -> None:
        """Note that selection looks at these listed works."""
        if self.journal:
            self.journal.used.update(work.id for work in works)

    def search(
        self, type: WorkType, search: Search, recall: Recall | None = None
    ) -> AsyncIterator[Listing]:
        path = f"/v1/search/{NOUN[type]}"
        return self._pages(type, path, self._query(type, search), recall=recall)

    async def popular_preview(self, type: WorkType, search: Search) -> Listing:
        """List the 30 popular works that an account without Premium may see."""
        path = f"/v1/search/popular-preview/{NOUN[type]}"
        pages = self._pages(type, path, self._query(type, search) | {"sort": None})
        listing = await anext(pages, Listing())
        self.use(listing.works)
        return listing

    def ranking(self, type: WorkType, mode: str, day: date | None) -> AsyncIterator[Listing]:
        """List a ranking. One that is not out yet is an empty page, which is not cached."""
        path, query = f"/v1/{NOUN[type]}/ranking", {"mode": mode, "date": day, "filter": "for_ios"}
        return self._pages(type, path, query, keep=lambda page: not page.is_empty)

    def user_works(
        self, type: WorkType, user_id: int, *, manga: bool = True
    ) -> AsyncIterator[Listing]:
        """List a user's works, newest first."""
        only = "illust" if type == "illustration" and not manga else None
        query = {"user_id": user_id, "type": only, "filter": "for_ios"}
        return self._pages(type, f"/v1/user/{NOUN[type]}s", query)

    def followed_works(self, type: WorkType) -> AsyncIterator[Listing]:
        """List the works of all whom the account follows, also privately, newest first."""
        path = "/v1/novel/follow" if type == "novel" else "/v2/illust/follow"
        return self._pages(type, path, {"restrict": "all"})

    def bookmarks(
        self,
        type: WorkType,
        user_id: int,
        *,
        label: str | None = None,
        private: bool = False,
        recall: Recall | None = None,
    ) -> AsyncIterator[Listing]:
        """List a user's bookmarks, the latest first. Only the account's own can be private."""
        path, restrict = f"/v1/user/bookmarks/{NOUN[type]}", "private" if private else "public"
        query = {"user_id": user_id, "restrict": restrict, "tag": label, "filter": "for_ios"}
        return self._pages(type, path, query, recall=recall)

    def related(self, illust_id: int) -> AsyncIterator[Listing]:
        query = {"illust_id": illust_id, "filter": "for_ios"}
        return self._pages("illustration", "/v2/illust/related", query)

    def series(self, series_id: int) -> AsyncIterator[Listing]:
        """List a series of novels, from its first."""
        return self._pages("novel", "/v2/novel/series", {"series_id": series_id})

    def manga_series(self, series_id: int) -> AsyncIterator[Listing]:
        """List a series of manga, from its latest."""
        query = {"illust_series_id": series_id, "filter": "for_ios"}
        return self._pages("illustration", "/v1/illust/series", query)

    async def detail(self, type: WorkType, id: int) -> Work:
        work = await self._fetch(_detail_url(type, id), partial(decode.detail, type))
        if self.journal:
            self.journal.works.setdefault(id, work)
        return work

    def forget(self, type: WorkType, id: int, *, before: datetime | None = None) -> None:
        """Drop what was read of one work, or read before then, since it may have been edited."""
        content = (_novel_page_url, _website_novel_url) if type == "novel" else (_ugoira_url,)
        for url in (_detail_url(type, id), *(url_of(id) for url_of in content)):
            key = str(self._as_sent(url))
            if before is None or self._read_at.get(key, before) < before:
                self._cache.forget(key)

    async def autocomplete(self, word: str) -> tuple[Tag, ...]:
        url = _url("/v2/search/autocomplete", word=word, merge_plain_keyword_results="true")
        return await self._fetch(url, decode.autocomplete)

    async def ugoira(self, id: int) -> Ugoira:
        return await self._fetch(_ugoira_url(id), decode.ugoira)

    async def novel_text(self, id: int) -> NovelText:
        """Read the app's page, else the website: the page has broken for all clients before."""
        try:
            return await self.app_novel_text(id)
        except Refused as refusal:
            # A page that has moved is "not found" too, so only the detail can say that it is gone.
            if not (await self.detail("novel", id)).visible:
                raise
            problem = f"the novel exists, but for its text {refusal.problem}"
            error: PixivError = BadReply(problem, status=refusal.status)
            self._refusals[str(_novel_page_url(id))] = error  # so that the next pass asks again
        except (BadReply, Transient) as first:
            error = first
        try:
            return await self.website_novel_text(id)
        except PixivError as second:
            # The website is asked without a login, so its refusal says nothing of the novel.
            log.info("the second source of a novel's text failed too", error=second.problem)
            raise error from None

    async def website_novel_text(self, id: int) -> NovelText:
        return await self._fetch(_website_novel_url(id), decode.website_novel_text)

    async def app_novel_text(self, id: int) -> NovelText:
        return await self._fetch(_novel_page_url(id), decode.novel_text)

    def forget_bad_replies(self) -> None:
        """Ask again for what could not be read, since that may have been an outage."""
        self._refusals = {
            url: error for url, error in self._refusals.items() if not isinstance(error, BadReply)
        }

    async def is_premium(self) -> bool:
        is_premium = await self._api.is_premium()
        if self.journal:
            self.journal.is_premium = is_premium
        return is_premium

    async def download(
        self, url: str, into: BinaryIO, *, seconds: float, max_bytes: int | None = None
    ) -> int:
        """Make one attempt, of at most `seconds`, and return the file's size.

        Afterwards `into` is rewound, and holds either the whole file or nothing.
        """
        self.downloads += 1
        into.seek(0)
        into.truncate()
        try:
            return await self._transport.download(url, into, seconds=seconds, max_bytes=max_bytes)
        except BaseException:
            into.truncate(0)
            raise
        finally:
            into.flush()
            into.seek(0)

    async def _pages(
        self,
        type: WorkType,
        path: str,
        query: Mapping[str, object],
        keep: Callable[[Listing], bool] = lambda _: True,
        recall: Recall | None = None,
    ) -> AsyncIterator[Listing]:
        request, number = request_name(path, query, with_r18=self._wants_r18), 0
        live = self._follow(type, _url(path, **query), keep)
        async for page in recall(request, live) if recall else live:
            if self.journal:
                self.journal.note(request, number, page)
            number += 1
            yield page
        if self.journal:
            self.journal.ended.add(request)

    async def _follow(
        self, type: WorkType, url: httpx.URL, keep: Callable[[Listing], bool]
    ) -> AsyncIterator[Listing]:
        seen = set()
        while (cursor := frozenset(url.params.multi_items())) not in seen:
            seen.add(cursor)
            try:
                page = await self._fetch(url, partial(decode.listing, type), keep)
            except OffsetLimit:
                return
            yield page
            if page.next_url is None or page.is_empty:
                return
            url = api_url(page.next_url)
            if (natural(url.params.get("offset")) or 0) > _MAX_OFFSET:
                return

    async def _fetch(
        self, url: httpx.URL, read: Callable[[bytes], T], keep: Callable[[T], bool] = lambda _: True
    ) -> T:
        # A listing that failed is asked for again, since the whole scan rests on it.
        is_about_one_work = any(name in url.params for name in ("id", "illust_id", "novel_id"))
        url, is_public = self._as_sent(url), str(url).startswith(WEBSITE_ORIGIN)
        get = self._api.get_public if is_public else self._api.get
        async with self._one_at_a_time:
            if (known := self._cache.get(str(url))) is not None:
                return cast(T, known)  # a URL is always read by the same function
            if refusal := self._refusals.get(str(url)):
                raise refusal
            try:
                body = await get(url, on_request=self._count_request)
                value = read(body)
            except (NotFound, Forbidden, BadReply) as error:
                if is_about_one_work or is_public:
                    self._refusals[str(url)] = error
                raise
            if keep(value):
                self._cache.put(str(url), value, size=len(body))
                self._read_at[str(url)] = self._clock.now()
            return value

    def _as_sent(self, url: httpx.URL) -> httpx.URL:
        return url.copy_remove_param("filter") if self._wants_r18 else url

    def _count_request(self) -> None:
        self.api_requests += 1

    def _query(self, type: WorkType, search: Search) -> dict[str, object]:
        start, end = search.start_date, search.end_date
        # Some clients report that Pixiv ignores one date without the other.
        if start and not end:
            end = max(start, self._clock.now().astimezone(TOKYO).date())
        if end and not start:
            start = max(end, date.min + _SEARCH_SPAN) - _SEARCH_SPAN
        by_keyword = type == "novel" and search.target == "title_and_caption"
        return {
            "word": search.word,
            "search_target": "keyword" if by_keyword else search.target,
            "sort": search.sort,
            "start_date": start,
            "end_date": end,
            "include_translated_tag_results": "true",
            "merge_plain_keyword_results": "true",
            "filter": "for_ios",
        }


def _detail_url(type: WorkType, id: int) -> httpx.URL:
    if type == "novel":
        return _url("/v2/novel/detail", novel_id=id)
    return _url("/v1/illust/detail", illust_id=id, filter="for_ios")


def _novel_page_url(id: int) -> httpx.URL:
    return _url("/webview/v2/novel", id=id, viewer_version="20221031_ai")


def _website_novel_url(id: int) -> httpx.URL:
    return httpx.URL(f"{WEBSITE_ORIGIN}/ajax/novel/{id}")


def _ugoira_url(id: int) -> httpx.URL:
    return _url("/v1/ugoira/metadata", illust_id=id)


def _url(path: str, **query: object) -> httpx.URL:
    given = {name: str(value) for name, value in query.items() if value is not None}
    return httpx.URL(API_ORIGIN + path, params=given)
