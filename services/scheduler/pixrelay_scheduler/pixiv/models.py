"""What Pixiv says, in the shape that the rest of the scheduler uses."""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from pixrelay_shared.config import TOKYO
from pixrelay_shared.events.values import WorkSummary, WorkType

DECLARED_AI = 2

_IN_JAPAN = timedelta(hours=9)  # as Pixiv gives its times, which then need no converting
_RESIZED = re.compile(r"^(https?://[^/]+)/c/[^/]+")


def at_full_size(url: str) -> str:
    """Remove the part of a picture's URL that has the image host shrink it."""
    return _RESIZED.sub(r"\1", url)


class Tag(Struct, frozen=True, cache_hash=True, gc=False):
    """A tag, and its translation if Pixiv has one."""

    name: str
    translated_name: str | None = None


class PageUrls(Struct, frozen=True):
    """One page in three sizes. A decoded page has at least one of them."""

    original: str | None = None
    large: str | None = None
    medium: str | None = None

    @property
    def best_first(self) -> list[str]:
        return [url for url in (self.original, self.large, self.medium) if url]

    @property
    def master(self) -> str | None:
        """The copy of up to 1200 px, from which the host makes `large` and `medium`."""
        listed = self.large or self.medium
        return listed and at_full_size(listed)


class Work(Struct, frozen=True, kw_only=True, gc=False):
    """An illustration (manga and ugoira included) or a novel."""

    id: int
    type: WorkType
    is_ugoira: bool = False
    is_manga: bool = False
    title: str = ""
    caption: str = ""  # HTML, as Pixiv sends it
    author: str = ""
    author_id: int = 0
    tags: tuple[Tag, ...] = ()
    created: datetime | None = None  # with Pixiv's offset
    bookmarks: int = 0
    views: int = 0
    x_restrict: int | None = None  # 0 all ages, 1 R-18, 2 R-18G, None not stated
    ai_type: int = 0  # 0 unknown, 1 not AI, 2 AI
    page_count: int = 1
    visible: bool = True  # False for a placeholder or the work of a deleted user
    series_title: str | None = None
    pages: tuple[PageUrls, ...] = ()  # every page of a visible illustration, else empty
    cover_url: str | None = None  # novels only
    seen_at: datetime | None = None  # set if an earlier slot read it, and then it has no URLs

    @property
    def day(self) -> date | None:
        """The day of its publication. Pixiv's days begin at midnight in Japan."""
        if (created := self.created) is None:
            return None
        return (created if created.utcoffset() == _IN_JAPAN else created.astimezone(TOKYO)).date()

    @property
    def translated_tags(self) -> tuple[str, ...]:
        return tuple(tag.translated_name for tag in self.tags if tag.translated_name)

    @property
    def summary(self) -> WorkSummary:
        """What events keep of it, cut so that 200 fit in one."""
        return WorkSummary(
            id=self.id,
            type=self.type,
            title=self.title[:100],
            author=self.author[:50],
            author_id=self.author_id,
            tags=tuple([tag.name[:50] for tag in self.tags[:12]]),
            created=self.created,
            bookmarks=self.bookmarks,
            views=self.views,
            pages=max(self.page_count, 1),
            kind="ugoira" if self.is_ugoira else "manga" if self.is_manga else None,
            rating=self.x_restrict or 0,
            is_ai=self.ai_type == DECLARED_AI,
        )


class Malformed(NamedTuple):
    """An entry of a listing that cannot be used."""

    work_id: int | None
    reason: str


class Listing(Struct, frozen=True):
    """One page of results, in Pixiv's order."""

    works: tuple[Work, ...] = ()
    malformed: tuple[Malformed, ...] = ()
    next_url: str | None = None

    @property
    def is_empty(self) -> bool:
        return not self.works and not self.malformed


class Frame(Struct, frozen=True):
    """One picture of an ugoira."""

    file: str
    delay_ms: int


class Ugoira(Struct, frozen=True):
    """Pixiv's kind of animation: an archive of frames."""

    zip_url: str  # the 600x600 archive, the only one that Pixiv lists
    frames: tuple[Frame, ...]


class NovelText(Struct, frozen=True):
    """A novel's body with its markup, and the URL behind each image marker that has one."""

    text: str
    cover_url: str | None = None
    uploaded_images: Mapping[str, str] = {}  # by the key in [uploadedimage:key]
    embedded_illusts: Mapping[str, str] = {}  # by the key in [pixivimage:key]


class Search(Struct, frozen=True):
    """The parameters of a search."""

    word: str  # a space means AND
    target: str = "partial_match_for_tags"
    sort: str = "date_desc"
    start_date: date | None = None  # both inclusive, in JST
    end_date: date | None = None
