"""Asks each of Pixiv's endpoints that the config needs once, and says what was not understood."""

import io
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import assert_never

from pixrelay.doctor.findings import Section
from pixrelay.doctor.replies import Replies
from pixrelay_scheduler.media.containers import flaw
from pixrelay_scheduler.pixiv import decode
from pixrelay_scheduler.pixiv.errors import (
    BadReply,
    BudgetExhausted,
    Corrupted,
    PixivError,
    TooLarge,
)
from pixrelay_scheduler.pixiv.lenient import items
from pixrelay_scheduler.pixiv.models import Listing, NovelText, Search, Work
from pixrelay_scheduler.pixiv.session import PixivSession
from pixrelay_scheduler.selection.rules import allows_r18
from pixrelay_scheduler.selection.sources.ranking import ranking_mode
from pixrelay_shared.config import Config, Target, resolve_date, resolve_range
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.events.values import WorkType
from pixrelay_shared.text import count

Trial = Callable[[], Awaitable[str]]
"""Makes one request, and describes its answer."""

_PICTURE_BYTES = 4 * 2**20
_REPORT = "Update pixrelay. If that does not help, report it with `pixrelay doctor --save DIR`."


class EndpointCheck:
    """Tries the targets' listings first, and then what is asked of a work that they listed."""

    def __init__(
        self, config: Config, pixiv: PixivSession, replies: Replies, now: datetime
    ) -> None:
        self._config, self._pixiv, self._replies, self._now = config, pixiv, replies, now
        self._section = Section("pixiv endpoints")
        self._tried: set[str] = set()
        self._works: list[Work] = []
        self._doubts: list[tuple[str, str]] = []  # of the current trial, each with its remedy
        self._is_stopped = False

    async def run(self) -> Section:
        is_premium = await self._pixiv.is_premium()
        for id, target in self._config.targets_of(None).items():
            for name, trial in self._trials_of(target, is_premium=is_premium):
                await self._try(name, trial, about=f", for target {id}")
        related = [target for target in self._config.targets if target.source == "related"]
        if related:
            await self._try_related([seed for target in related for seed in target.related_to])
        for type in dict.fromkeys(target.type for target in self._config.targets):
            await self._try_works(type)
        return self._section

    def _trials_of(self, target: Target, *, is_premium: bool) -> Iterator[tuple[str, Trial]]:
        pixiv = self._pixiv.with_r18() if allows_r18(target) else self._pixiv
        type, user_id = target.type, target.user_id or 0

        def listing(name: str, pages: AsyncIterator[Listing]) -> tuple[str, Trial]:
            return name, partial(self._listing, type, pages)

        match source := target.source:
            case "work":
                work_id = target.illust_id or target.novel_id or 0
                yield f"{type} detail", partial(self._detail, pixiv, type, work_id)
            case "novel_series":
                yield listing("novel series", pixiv.series(target.series_id or 0))
            case "manga_series":
                yield listing("manga series", pixiv.manga_series(target.manga_series_id or 0))
            case "user" | "artists":
                artist = target.user_ids[0] if source == "artists" else user_id
                works = pixiv.user_works(type, artist, manga=target.include_manga)
                yield listing(f"a user's {type}s", works)
            case "following":
                yield listing(f"followed artists' {type}s", pixiv.followed_works(type))
            case "bookmarks":
                label, private = target.bookmark_label, target.private_bookmarks
                marked = pixiv.bookmarks(type, user_id, label=label, private=private)
                yield listing(f"bookmarked {type}s", marked)
            case "related":
                pass  # `_try_related` may need a work from the other listings
            case "search" | "ranking" if target.search_text:
                query = self._query(target)
                yield listing(f"{type} search", pixiv.search(type, query))
                if source == "search" and target.sort == "popular_desc" and not is_premium:
                    yield listing(f"popular {type}s", _popular(pixiv, type, query))
            case "search" | "ranking":
                # Yesterday's may not be out yet, and would be empty.
                day = resolve_date("YESTERDAY", self._now) - timedelta(days=1)
                yield listing(f"{type} ranking", pixiv.ranking(type, ranking_mode(target), day))
            case "topic":
                topic = target.topic_name or ""
                yield listing(f"{type} search", pixiv.search(type, Search(topic)))
                if target.topic_discovery.related_tags != "never":
                    yield "tag suggestions", partial(self._suggestions, topic)
            case _:
                assert_never(source)

    def _query(self, target: Target) -> Search:
        word, *_ = parse_search(target.search_text).searches(any_word=target.tag_relation == "or")
        dates = resolve_range(target.start_date, target.end_date, self._now)
        return Search(word, target.search_target, target.sort, *dates)

    async def _try_related(self, seeds: list[int]) -> None:
        """Start from a named work, else from any: only the log knows the published ones."""
        listing = partial(self._listing, "illustration")
        if not (seeds or self._listed("illustration")):
            ranking = self._pixiv.ranking("illustration", "day", None)
            await self._try("illustration ranking", partial(listing, ranking))
        if seeds := seeds or [work.id for work in self._listed("illustration")]:
            await self._try("related works", partial(listing, self._pixiv.related(seeds[0])))

    def _listed(self, type: WorkType) -> list[Work]:
        """Put the works for all ages first, since the website gives a visitor no other novel."""
        return sorted((w for w in self._works if w.type == type), key=lambda w: w.x_restrict or 0)

    async def _try_works(self, type: WorkType) -> None:
        pixiv = self._pixiv.with_r18()
        works = self._listed(type)
        if not works:
            message = f"no {type} was listed, so none was fetched"
            self._section.add("unknown", message, "Run the check again once a listing has works.")
            return
        work = works[0]
        await self._try(f"{type} detail", partial(self._detail, pixiv, type, work.id))
        if type == "novel":
            # Either source will do, so the loss of one is only a warning.
            sources = {"novel text": pixiv.app_novel_text}
            sources["novel text from the website"] = pixiv.website_novel_text
            has_text = [
                await self._try(name, partial(_text, read, work.id), is_needed=False)
                for name, read in sources.items()
            ]
            if not (any(has_text) or self._is_stopped):
                self._section.fail("no source gave the text of a novel", _REPORT)
            return
        await self._try("image host", partial(self._picture, work))
        if animated := next((each for each in works if each.is_ugoira), None):
            await self._try("ugoira metadata", partial(self._ugoira, animated))
        else:
            remedy = "To try it, run `pixrelay download` with the address of an ugoira."
            self._section.add("unknown", "ugoira metadata: no ugoira was listed", remedy)

    async def _try(
        self, name: str, trial: Trial, *, about: str = "", is_needed: bool = True
    ) -> bool:
        if name in self._tried:
            return True
        self._tried.add(name)
        section, self._doubts = self._section, []
        if self._is_stopped:
            section.add("unknown", f"{name}: not tried", "Mend the failure above first.")
            return False
        try:
            answer = await trial()
        except BudgetExhausted as error:
            section.add("unknown", f"{name}: not tried, since {error.problem}", error.remedy)
            return False
        except PixivError as error:
            # More requests would fail too, and prolong a rate limit. The website is another host.
            self._is_stopped = error.is_outage and "website" not in name
            remedy = error.remedy or "Check the target's id or words. Then run the check again."
            remedy = _REPORT if isinstance(error, BadReply | Corrupted) else remedy
            report = section.fail if is_needed or self._is_stopped else section.warn
            report(f"{name}{about}: {error.problem}", remedy)
            return False
        if not self._doubts:
            section.ok(f"{name}: {answer}")
        for doubt, remedy in self._doubts:
            section.warn(f"{name}{about}: {doubt}", remedy)
        return True

    async def _listing(self, type: WorkType, pages: AsyncIterator[Listing]) -> str:
        page = await anext(pages, Listing())
        if page.malformed and not page.works:
            raise BadReply(f"none of its works can be read: {page.malformed[0].reason}")
        total = len(page.works) + len(page.malformed)
        if page.malformed:
            why = page.malformed[0].reason
            self._doubts.append(
                (f"{len(page.malformed)} of {total} cannot be read: {why}", _REPORT)
            )
        if page.is_empty:
            remedy = "Check the target's words, ids and dates, and the account's R-18 setting."
            self._doubts.append(("it lists no works", remedy))
        self._note(type, page.works, list(items(self._replies.latest.get(f"{decode.NOUN[type]}s"))))
        hidden = sum(not work.visible for work in page.works)
        return count(total, "work") + (f", {hidden} hidden from this account" if hidden else "")

    async def _detail(self, pixiv: PixivSession, type: WorkType, id: int) -> str:
        work = await pixiv.detail(type, id)
        self._note(type, (work,), [self._replies.latest.get(decode.NOUN[type])])
        if not work.visible:
            remedy = "Check that it is public, and the account's R-18 setting."
            self._doubts.append((f"Pixiv hides {id} from this account", remedy))
        return f"read {id}"

    def _note(self, type: WorkType, works: tuple[Work, ...], entries: list[object]) -> None:
        self._works += [work for work in works if work.visible]
        unread = Counter(name for entry in entries for name in decode.unread_fields(type, entry))
        if unread:
            names = ", ".join(f"{name} ({n} of {len(entries)})" for name, n in unread.items())
            self._doubts.append((f"missing or not understood: {names}", _REPORT))

    async def _suggestions(self, topic: str) -> str:
        return count(len(await self._pixiv.autocomplete(topic)), "tag")

    async def _ugoira(self, work: Work) -> str:
        return count(len((await self._pixiv.ugoira(work.id)).frames), "frame")

    async def _picture(self, work: Work) -> str:
        url, file = work.pages[0].best_first[0], io.BytesIO()
        seconds = self._config.download.timeout / 1000
        try:
            size = await self._pixiv.download(url, file, seconds=seconds, max_bytes=_PICTURE_BYTES)
        except TooLarge:
            return f"it offers a picture of over {_PICTURE_BYTES >> 20} MiB"
        if why := flaw(file):
            raise Corrupted(why)
        return f"a whole picture of {size:,} bytes"


async def _popular(pixiv: PixivSession, type: WorkType, query: Search) -> AsyncIterator[Listing]:
    yield await pixiv.popular_preview(type, query)


async def _text(read: Callable[[int], Awaitable[NovelText]], id: int) -> str:
    return count(len((await read(id)).text), "character")
