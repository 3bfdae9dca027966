"""Finds the tags that go with a topic, and keeps them in the log for `cacheDays`."""

from collections.abc import Awaitable
from datetime import timedelta
from typing import TypeVar

import structlog

from pixrelay_scheduler.pixiv.errors import PixivError
from pixrelay_scheduler.pixiv.models import Search, Work
from pixrelay_scheduler.selection import rules, scoring, topics
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.selection.sources.pool import gathered, read
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import TagsDiscovered

logger = structlog.get_logger()

T = TypeVar("T")

_BACKGROUND = {"illustration": "イラスト", "novel": "小説"}
_BACKGROUND_WORKS = 40


async def tag_space(context: ScanContext) -> topics.TagSpace:
    target, settings = context.target, context.target.topic_discovery
    if settings.related_tags == "never":
        return topics.tag_space(target, None)
    topic = target.topic_name or ""
    sample = f"{settings.sample_works}{'-r18' if rules.allows_r18(target) else ''}"
    subject = subjects.tags(target.type, scoring.normalize(topic), sample)
    known = await context.read_finding(subject, TagsDiscovered)
    good_for = timedelta(days=0 if settings.refresh else settings.cache_days)
    if known and context.now <= known.at + good_for:
        return topics.tag_space(target, known)
    return topics.tag_space(target, await _discover(context, topic, subject) or known)


async def _discover(context: ScanContext, topic: str, subject: str) -> TagsDiscovered | None:
    size, usual = context.target.topic_discovery.sample_works, _BACKGROUND[context.target.type]
    sample = await _or_none(_newest(context, topic, size), "its sample")
    if sample is None:
        return None
    suggested = await _or_none(context.pixiv.autocomplete(topic), "its suggestions")
    background = await _or_none(_newest(context, usual, _BACKGROUND_WORKS), "the background sample")
    found = topics.discover(topic, sample, background or (), suggested or (), context.now)
    if suggested is not None and background is not None:  # a partial result serves only today
        await context.save_finding(subject, found)
    return found


async def _newest(context: ScanContext, word: str, count: int) -> list[Work]:
    listings = context.pixiv.search(context.target.type, Search(word))
    page = await gathered(read(context, listings, count))
    with_r18 = rules.allows_r18(context.target)
    return [work for work in page.works if work.visible and (with_r18 or not work.x_restrict)]


async def _or_none(request: Awaitable[T], what: str) -> T | None:
    """Log a failed request and go on. An outage is raised, since the searches would fail too."""
    try:
        return await request
    except PixivError as error:
        if error.is_outage:
            raise
        logger.warning(f"the topic's tags lack {what}: {error.problem}")
        return None
