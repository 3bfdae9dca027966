"""Packs what a scan read into its event, and unpacks it for a backtest.

A work is recorded once, as a candidate. The lists hold only ids, and a tag's translation is
stored once for all works, since scans are most of the log's size.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache
from hashlib import sha256

from msgspec import json, to_builtins
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.journal import Journal
from pixrelay_scheduler.pixiv.models import DECLARED_AI, Listing, Tag, Work
from pixrelay_scheduler.selection import rules
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.config import Blocklist, Config, Target
from pixrelay_shared.config.model import NearDuplicates
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.config.section import Section
from pixrelay_shared.config.targets import LearnFromReviews
from pixrelay_shared.events.findings import SettingsUsed
from pixrelay_shared.events.scan import UNRECORDED, ListedPage, ListRead, Reading
from pixrelay_shared.events.values import WorkSummary

_MOST_BYTES = 256 * 1024  # beside 512 KiB of candidates, in an event of at most 1 MiB
_MOST_SETTINGS_BYTES = 768 * 1024

_tag = lru_cache(maxsize=4096)(Tag)  # one object for a tag makes the rules' caches quicker


class SharedSettings(Section, frozen=True, kw_only=True):
    """The settings outside a target that its scans read. A slot does not freeze them."""

    blocklist: Blocklist = Blocklist()
    near_duplicates: NearDuplicates = NearDuplicates()
    learn_from_reviews: LearnFromReviews = LearnFromReviews()
    candidate_scan_limit: int | None = None


class _Unpacked(Work, frozen=True, kw_only=True, gc=False):
    """A work that keeps the summary it was rebuilt from, which spares making that again.

    A copy with other fields keeps it too, so it always tells what was recorded.
    """

    recorded: WorkSummary

    @property
    def summary(self) -> WorkSummary:
        return self.recorded if self.recorded.pages else super().summary  # 0.1.0 recorded less


def shared_settings(config: Config) -> SharedSettings:
    return SharedSettings(
        blocklist=config.blocklist,
        near_duplicates=config.near_duplicates,
        learn_from_reviews=config.learn_from_reviews,
        candidate_scan_limit=config.download.candidate_scan_limit,
    )


def settings_used(config: Config) -> SettingsUsed | None:
    """Return the event for the shared settings, unless they are all at their defaults."""
    if (settings := shared_settings(config)) == SharedSettings():
        return None
    encoded = json.encode(settings)
    kept = to_builtins(settings) if len(encoded) <= _MOST_SETTINGS_BYTES else None
    return SettingsUsed(digest=sha256(encoded).hexdigest()[:16], settings=kept)


def caption_words(target: Target) -> set[str]:
    """Return the words that the target looks for in captions, which are too long to record."""
    if target.source == "topic":
        primary = target.topic_profile.primary if target.topic_profile else ()
        return set(map(normalize, (target.topic_name or "", *primary)))
    if target.search_target == "title_and_caption":
        return set(map(normalize, parse_search(target.search_text).excluded))
    return set()


def pack(journal: Journal, candidates: Collection[int], target: Target, settings: str) -> Reading:
    """Describe what was read for one pool, less what its `candidates` already say."""
    # A feed reads far more than it judges, and its queue is recorded apart.
    lists, used = ({}, set()) if target.is_feed else (journal.lists, journal.used)
    works = [w for id, w in journal.works.items() if id in candidates or id in used]
    whole = {work.id for work in works if _fits_a_summary(work)}
    words = sorted(caption_words(target))
    translations = {t.name: t.translated_name for w in works for t in w.tags if t.translated_name}
    bare = Reading(settings=settings, is_premium=journal.is_premium)
    reading = replace(
        bare,
        lists=tuple(
            ListRead(
                request=request,
                pages=tuple(_page(page, whole) for page in pages),
                is_whole=request in journal.ended or not pages[-1].next_url or pages[-1].is_empty,
            )
            for request, pages in lists.items()
        ),
        others=tuple(work.summary for work in works if work.id not in candidates),
        hidden=tuple(work.id for work in works if not work.visible),
        translations=translations,
        own_translations={
            work.id: tuple(tag.translated_name for tag in work.tags)
            for work in works
            if any((tag.translated_name or None) != translations.get(tag.name) for tag in work.tags)
        },
        mentions={work.id: found for work in works if (found := _mentions(work, words, target))},
    )
    return reading if len(json.encode(reading)) <= _MOST_BYTES else bare


def unpack(summary: WorkSummary, reading: Reading, seen_at: datetime | None = None) -> Work:
    """Rebuild a work, with all that the rules read of it."""
    id = summary.id
    own = reading.own_translations.get(id)
    translated: Iterable[str | None] = own or map(reading.translations.get, summary.tags)
    work = _Unpacked(
        recorded=summary,
        id=id,
        type=summary.type,
        is_ugoira=summary.kind == "ugoira",
        is_manga=summary.kind == "manga",
        title=summary.title,
        author=summary.author,
        author_id=summary.author_id,
        tags=tuple(map(_tag, summary.tags, translated)),
        created=summary.created,
        bookmarks=summary.bookmarks,
        views=summary.views,
        x_restrict=summary.rating,
        ai_type=DECLARED_AI if summary.is_ai else 0,
        page_count=summary.pages or 1,
    )
    # These are set apart, since Python passes more than 15 keywords much more slowly.
    if seen_at or id in reading.mentions or id in reading.hidden:
        caption = "\n".join(reading.mentions.get(id, ()))
        return replace(work, caption=caption, visible=id not in reading.hidden, seen_at=seen_at)
    return work


def _fits_a_summary(work: Work) -> bool:
    kept = work.summary
    tags = tuple(tag.name for tag in work.tags)
    return (kept.title, kept.author, kept.tags) == (work.title, work.author, tags)


def _page(listing: Listing, whole: Collection[int]) -> ListedPage:
    ids = [work.id if work.id in whole else UNRECORDED for work in listing.works]
    while ids[-2:] == [UNRECORDED, UNRECORDED]:
        ids.pop()
    return ListedPage(tuple(ids), tuple(id or 0 for id, _ in listing.malformed))


def _mentions(work: Work, words: list[str], target: Target) -> tuple[str, ...]:
    if not (words and work.caption):
        return ()
    caption = normalize(work.caption if target.source == "topic" else rules.plain_caption(work))
    return tuple(word for word in words if word in caption)
