"""The App API's endpoints."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial

from pixrelay.simulator import bodies, messages, paging, parameters
from pixrelay.simulator.catalogue import OWN_USER_ID, Catalogue
from pixrelay.simulator.messages import Json, Refusal, Request, Response, api_error
from pixrelay.simulator.parameters import choice, invalid, number
from pixrelay.simulator.search_words import is_match
from pixrelay.simulator.works import JST, SimulatedWork

_SPAN_LIMIT = 31_536_000

_TAG_TARGETS = ("partial_match_for_tags", "exact_match_for_tags")
_SORTS = ("date_desc", "date_asc", "popular_desc", "popular_male_desc", "popular_female_desc")
_SHARED_MODES = ("day", "week", "day_male", "day_female", "week_rookie", "day_r18", "week_r18")
_NOVEL_MODES = (*_SHARED_MODES, "week_ai")
_ILLUST_MODES = (
    *_SHARED_MODES,
    *("month", "week_original", "day_manga", "day_ai"),
    *("day_male_r18", "day_female_r18", "day_r18_ai", "week_r18g"),
)
_RANKED_DAYS = {"day": 2, "week": 7, "month": 30}  # a daily ranking has the day before's works too


class Api:
    """Answers App API requests from a catalogue."""

    def __init__(self, catalogue: Catalogue, *, premium: bool) -> None:
        self._catalogue = catalogue
        self._premium = premium
        self._endpoints: dict[str, Callable[[Request], Json]] = {
            "/v2/search/autocomplete": self._autocomplete,
            "/v1/illust/detail": partial(self._detail, "illust"),
            "/v2/novel/detail": partial(self._detail, "novel"),
            "/v2/novel/series": self._series,
            "/v1/illust/series": self._manga_series,
            "/v2/illust/related": self._related,
            "/v2/illust/follow": partial(self._followed_works, "illust"),
            "/v1/novel/follow": partial(self._followed_works, "novel"),
            "/v1/ugoira/metadata": self._ugoira,
        }
        for noun in ("illust", "novel"):
            self._endpoints |= {
                f"/v1/search/{noun}": partial(self._search, noun),
                f"/v1/search/popular-preview/{noun}": partial(self._popular_preview, noun),
                f"/v1/{noun}/ranking": partial(self._ranking, noun),
                f"/v1/user/{noun}s": partial(self._user_works, noun),
                f"/v1/user/bookmarks/{noun}": partial(self._bookmarks, noun),
            }

    def answer(self, request: Request) -> Response:
        if request.path == "/webview/v2/novel":
            novel = self._find(number(request, "id"), "novel")
            return messages.html_response(200, bodies.webview_page(novel, self._catalogue))
        if request.method != "GET" or request.path not in self._endpoints:
            return api_error(404, user_message="Specified end-point doesn't exist")
        return messages.json_response(self._endpoints[request.path](request))

    def _search(self, noun: str, request: Request) -> Json:
        works, sort = self._matches(noun, request), choice(request, "sort", _SORTS, "date_desc")
        works.sort(key=_creation, reverse=sort != "date_asc")
        if sort.startswith("popular") and self._premium:
            works.sort(key=_popularity, reverse=True)
        return paging.by_offset(noun, works, request) | {
            "search_span_limit": _SPAN_LIMIT,
            "show_ai": True,
        }

    def _popular_preview(self, noun: str, request: Request) -> Json:
        works = sorted(self._matches(noun, request), key=_popularity, reverse=True)[: paging.PAGE]
        return {f"{noun}s": list(map(bodies.work_body, works)), "search_span_limit": _SPAN_LIMIT}

    def _matches(self, noun: str, request: Request) -> list[SimulatedWork]:
        words = request.query.get("word", "").strip()
        if not words:
            raise invalid("word", "word is required")
        targets = ("text", "keyword") if noun == "novel" else ("title_and_caption",)
        target = choice(request, "search_target", _TAG_TARGETS + targets, _TAG_TARGETS[0])
        translated = request.query.get("include_translated_tag_results") == "true"
        first = parameters.day(request, "start_date") or date.min
        last = parameters.day(request, "end_date") or date.max
        return [
            work
            for work in self._all(noun)
            if first <= _posted(work) <= last
            and is_match(words, partial(_has, work, target=target, translated=translated))
        ]

    def _autocomplete(self, request: Request) -> Json:
        word = _fold(request.query.get("word", ""))
        works = self._all("illust") + self._all("novel")
        uses = Counter(tag for work in works for tag in work.tag_pairs if word in _fold(tag[0]))
        return {"tags": [{"name": n, "translated_name": t} for (n, t), _ in uses.most_common(10)]}

    def _ranking(self, noun: str, request: Request) -> Json:
        mode = choice(request, "mode", _NOVEL_MODES if noun == "novel" else _ILLUST_MODES, "")
        # Day D's ranking comes out at noon on D+1, which is 36 hours after D began.
        latest = (self._catalogue.now.astimezone(JST) - timedelta(hours=36)).date()
        day = parameters.day(request, "date") or latest
        span = _RANKED_DAYS[mode.partition("_")[0]]
        works = [
            work
            for work in self._all(noun)
            if day <= latest
            and 0 <= (day - _posted(work)).days < span
            and bool(work.x_restrict) == ("r18" in mode)
            and (work.ai_type == 2 or not mode.endswith("_ai"))
            and (work.kind == "manga" or mode != "day_manga")
        ]
        return paging.by_offset(noun, sorted(works, key=_popularity, reverse=True), request)

    def _user_works(self, noun: str, request: Request) -> Json:
        user_id, kind = self._user(request), request.query.get("type")
        works = [
            work
            for work in sorted(self._all(noun), key=_creation, reverse=True)
            if work.author_id == user_id
            and (kind is None or (work.kind == "manga") == (kind == "manga"))
        ]
        user = bodies.user_body(user_id, works[0].author) if works else bodies.user_body(0, "")
        return {"user": user} | paging.by_offset(noun, works, request)

    def _followed_works(self, noun: str, request: Request) -> Json:
        restrict = choice(request, "restrict", ("public", "private", "all"), "")
        followed = {id for id, how in self._catalogue.followed.items() if restrict in (how, "all")}
        works = [work for work in self._all(noun) if work.author_id in followed]
        return paging.by_offset(noun, sorted(works, key=_creation, reverse=True), request)

    def _bookmarks(self, noun: str, request: Request) -> Json:
        user_id, label = self._user(request), request.query.get("tag")
        restrict = choice(request, "restrict", ("public", "private"), "")
        works = {
            id: work
            for id, mark in enumerate(self._catalogue.bookmarks, start=1)
            if (mark.user_id, mark.restrict) == (user_id, restrict)
            and (restrict == "public" or user_id == OWN_USER_ID)
            and (label is None or label in mark.labels)
            and (work := self._catalogue.find(mark.work.id, novel=noun == "novel")) is mark.work
        }
        return paging.by_bookmark(noun, works, request)

    def _related(self, request: Request) -> Json:
        """List the works that share a tag with the seed, those that share the most first."""
        seed = self._find(number(request, "illust_id"), "illust")

        def shared(work: SimulatedWork) -> int:
            return len({*work.tag_pairs} & {*seed.tag_pairs})

        works = [work for work in self._all("illust") if work is not seed and shared(work)]
        works.sort(key=lambda work: (shared(work), *_popularity(work)), reverse=True)
        return paging.by_viewed(seed.id, works, request)

    def _series(self, request: Request) -> Json:
        novels = self._episodes("novel", number(request, "series_id"))
        return bodies.series_body(novels) | paging.by_count("novel", novels, request, "last_order")

    def _manga_series(self, request: Request) -> Json:
        works = self._episodes("illust", number(request, "illust_series_id"))
        return bodies.manga_series_body(works) | paging.by_offset("illust", works[::-1], request)

    def _episodes(self, noun: str, series_id: int) -> list[SimulatedWork]:
        if not (works := [work for work in self._all(noun) if work.series_id == series_id]):
            raise _not_found()
        return sorted(works, key=_creation)

    def _user(self, request: Request) -> int:
        if (user_id := number(request, "user_id")) in self._catalogue.deleted_users:
            raise Refusal(api_error(403, user_message="Your access is currently restricted."))
        return user_id

    def _detail(self, noun: str, request: Request) -> Json:
        work = self._find(number(request, f"{noun}_id"), noun, even_hidden=True)
        return {noun: bodies.work_body(work)}

    def _ugoira(self, request: Request) -> Json:
        work = self._find(number(request, "illust_id"), "illust")
        if work.kind != "ugoira":
            raise _not_found()
        return {"ugoira_metadata": bodies.ugoira_body(work)}

    def _find(self, id: int, noun: str, *, even_hidden: bool = False) -> SimulatedWork:
        work = self._catalogue.find(id, novel=noun == "novel")
        if work is None or not (work.visible or even_hidden):
            raise _not_found()
        return work

    def _all(self, noun: str) -> list[SimulatedWork]:
        return self._catalogue.works(novels=noun == "novel")


def _has(work: SimulatedWork, word: str, target: str, *, translated: bool) -> bool:
    word = _fold(word)
    tags = [tag for pair in work.tag_pairs for tag in (pair if translated else pair[:1]) if tag]
    if target == "exact_match_for_tags":
        return word in map(_fold, tags)
    places = {
        "partial_match_for_tags": tags,
        "title_and_caption": [work.title, work.caption],
        "keyword": [work.title, work.caption, *tags],
        "text": [work.text],
    }
    return any(word in _fold(place) for place in places[target])


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _posted(work: SimulatedWork) -> date:
    return work.created.astimezone(JST).date()


def _creation(work: SimulatedWork) -> tuple[float, int]:
    return work.created.timestamp(), work.id


def _popularity(work: SimulatedWork) -> tuple[int, int]:
    return work.bookmarks, work.id


def _not_found() -> Refusal:
    return Refusal(api_error(404, user_message="Page not found"))
