"""What the model is told: a work as it was seen, and the verdict on it."""

from datetime import datetime
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import normalize

Outcome = Literal["published", "rejected", "refetched"]

MOST_TAGS = 20  # Pixiv allows 10
LONGEST_NAME = 60  # Pixiv allows a tag 30 characters


class Features(Struct, frozen=True, kw_only=True, gc=False):
    """A work at the moment when it was seen. What is unknown counts neither for nor against it."""

    tags: tuple[str, ...] = ()
    """Normalised, and each only once."""
    artist_id: int = 0
    artist: str = ""
    bookmarks: int = 0
    views: int = 0
    """No bookmarks and no views are unknown counts, unless it is ranked beside counted works."""
    age_hours: float | None = None
    pages: int | None = None
    boost: float = 1.0
    """What `preferredTags` multiplies its popularity by when it is ranked."""


class Verdict(Struct, frozen=True, kw_only=True):
    """What a route's reviewers did with a work. One that they refetched was not published."""

    work: Features
    outcome: Outcome
    target_id: str
    route: str
    at: datetime


def features_of(work: WorkSummary, seen_at: datetime | None, boost: float = 1.0) -> Features:
    """Describe a work whose counts were read at `seen_at`."""
    tags = dict.fromkeys(map(_tag_name, work.tags))
    tags.pop("", None)
    hours = (seen_at - work.created).total_seconds() / 3600 if seen_at and work.created else None
    return Features(
        tags=tuple(tags)[:MOST_TAGS],
        artist_id=work.author_id,
        artist=work.author[:LONGEST_NAME],
        bookmarks=work.bookmarks if work.bookmarks > 0 else 0,
        views=work.views if work.views > 0 else 0,
        age_hours=0 if hours and hours < 0 else hours,
        pages=work.pages if work.pages > 0 else None,
        boost=boost,
    )


@lru_cache(maxsize=4096)  # the same tags come again and again
def _tag_name(tag: str) -> str:
    return normalize(tag)[:LONGEST_NAME]
