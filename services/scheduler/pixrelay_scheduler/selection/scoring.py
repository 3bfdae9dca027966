"""Compares tags and scores works."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Protocol

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_shared.config import Target
from pixrelay_shared.events.values import WorkSummary
from pixrelay_shared.text import normalize as normalize

_normalized = lru_cache(maxsize=4096)(normalize)  # the same tags come again and again


class Counted(Protocol):
    """A work in any of its forms."""

    @property
    def bookmarks(self) -> int: ...

    @property
    def views(self) -> int: ...


def normalize_all(names: Iterable[str]) -> set[str]:
    return set(map(_normalized, names))


def tag_names(work: Work, *, translated: bool = False) -> set[str]:
    names = [tag.name for tag in work.tags]
    if translated:
        names += work.translated_tags
    return normalize_all(names)


def has_any_tag(work: Work | WorkSummary, wanted: Iterable[str], target: Target) -> bool:
    if isinstance(work, WorkSummary):  # it keeps no translations
        own = normalize_all(work.tags)
    else:
        own = tag_names(work, translated=target.candidate_selection.match_translated_names)
    return not own.isdisjoint(map(normalize, wanted))


def popularity(work: Counted) -> float:
    bookmarks, views = work.bookmarks, work.views
    return (bookmarks if bookmarks > 0 else 0) + (views / 1000 if views > 0 else 0.0)


def appeal(work: Work | WorkSummary, target: Target) -> float:
    """Score a work by its popularity, raised if it has a preferred tag."""
    return popularity(work) * boost(work, target)


def appeal_for(target: Target) -> Callable[[Work | WorkSummary], float]:
    """Return the target's `appeal`, as a key by which many works are sorted quickly."""
    has_boost = target.candidate_selection.preferred_tags
    return partial(appeal, target=target) if has_boost else popularity


def boost(work: Work | WorkSummary, target: Target) -> float:
    selection = target.candidate_selection
    is_preferred = selection.preferred_tags and has_any_tag(work, selection.preferred_tags, target)
    return 1 + selection.preferred_tag_boost if is_preferred else 1
