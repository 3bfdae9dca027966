"""The filters that an attempt applies, since they need the first page, the text or the log.

To add one, write a function that returns a `Skip` or None, and list it at the end of this file.
Filters that need only the listing are in `rules.py`.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import BinaryIO, Generic, Literal, TypeVar

from pixrelay_scheduler.media.disk import in_thread
from pixrelay_scheduler.media.generators import RULE_VERSION, find_generator
from pixrelay_scheduler.media.novels import language
from pixrelay_scheduler.media.novels.documents import Novel
from pixrelay_scheduler.media.pictures import picture_hash
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.context import ScanContext
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.config import Target
from pixrelay_shared.events import subjects
from pixrelay_shared.events.findings import AiMetadataFound, LanguageDetected, LookalikeFound

Content = TypeVar("Content")
Measure = Literal["generator", "picture", "language"]
Judge = Callable[[ScanContext, Work, str | None], Awaitable[Skip | None]]

_LANGUAGE_KEPT_FOR = timedelta(days=7)


@dataclass(frozen=True)
class AttemptRule(Generic[Content]):
    """A filter that, where `is_on` is true, judges a work before its download, after, or both."""

    is_on: Callable[[ScanContext], object]
    before: Callable[[ScanContext, Work], Awaitable[Skip | None]] | None = None
    """It runs before the download, and may reuse what `after` saved in an earlier scan."""
    after: Callable[[ScanContext, Content], Awaitable[Skip | None]] | None = None
    recalled: tuple[Measure, Judge] | None = None
    """What `after` measures and how it judges that, for a backtest, which has no files."""


@dataclass
class FirstPage:
    """An illustration's downloaded first page. Each rule gets the file rewound."""

    work: Work
    file: BinaryIO
    picture_hash: str | None = None
    """Stored with the pick, if a rule sets it."""


async def _too_many_pages(context: ScanContext, work: Work) -> Skip | None:
    most = None if context.plan.named_works else context.target.max_page_count
    if work.page_count > (most or work.page_count):
        return Skip("filtered", f"it has {work.page_count} pages", "maxPageCount")
    if (limits := context.upload_limits) and work.page_count > limits.max_files:
        why = f"it has {work.page_count} pages, and {limits.receiver} takes {limits.max_files}"
        return Skip("unsupported_media", why)
    return None


async def _known_generator(context: ScanContext, work: Work) -> Skip | None:
    found = await context.read_finding(subjects.generator(work.id), AiMetadataFound)
    is_current = found and found.rule_version >= RULE_VERSION
    return _generator_skip(found, free=True) if found and is_current else None


async def _generator(context: ScanContext, page: FirstPage) -> Skip | None:
    return await _judge_generator(context, page.work, await in_thread(find_generator, page.file))


async def _judge_generator(context: ScanContext, work: Work, marker: str | None) -> Skip | None:
    if marker:
        found = AiMetadataFound(work_id=work.id, marker=marker, rule_version=RULE_VERSION)
        await context.save_finding(subjects.generator(work.id), found)
        return _generator_skip(found, free=False)
    return None


def _generator_skip(found: AiMetadataFound, *, free: bool) -> Skip:
    why = f"the metadata of its first page has the mark of an image generator: {found.marker}"
    return Skip("filtered", why, "aiMetadataCheck", free)


async def _known_lookalike(context: ScanContext, work: Work) -> Skip | None:
    """Compare the saved hash again, since the routes and the distance may have changed."""
    known = await context.read_finding(subjects.lookalike(work.id), LookalikeFound)
    found = known and await _find_original(context, work.id, known.picture_hash)
    return _lookalike_skip(found, free=True) if found else None


async def _lookalike(context: ScanContext, page: FirstPage) -> Skip | None:
    page.picture_hash = await in_thread(picture_hash, page.file)
    return await _judge_lookalike(context, page.work, page.picture_hash)


async def _judge_lookalike(context: ScanContext, work: Work, hashed: str | None) -> Skip | None:
    if hashed and (found := await _find_original(context, work.id, hashed)):
        await context.save_finding(subjects.lookalike(work.id), found)
        return _lookalike_skip(found, free=False)
    return None


async def _find_original(context: ScanContext, work_id: int, hashed: str) -> LookalikeFound | None:
    if context.plan.named_works:  # its hash is still kept, for later works to be compared with
        return None
    most = context.config.near_duplicates.max_distance
    for other, distance in await context.history.similar(hashed, most):
        # A pick owns its work whatever the verdict, so a rejected work counts too.
        if other != work_id and await context.cell.has_had("illustration", other):
            return LookalikeFound(
                work_id=work_id, picture_hash=hashed, original_id=other, distance=distance
            )
    return None


def _lookalike_skip(found: LookalikeFound, *, free: bool) -> Skip:
    why = f"it looks like {found.original_id}, which was sent before (distance {found.distance})"
    return Skip("duplicate", why, "nearDuplicates", free)


async def _known_language(context: ScanContext, work: Work) -> Skip | None:
    if not context.target.detect_language:
        return _language_skip(context.target, None, free=True)
    known = await _saved_language(context, work)
    return _language_skip(context.target, known.code, free=True) if known else None


async def _language(context: ScanContext, novel: Novel) -> Skip | None:
    return await _judge_language(context, novel.work, novel.language)


async def _judge_language(context: ScanContext, work: Work, code: str | None) -> Skip | None:
    if not context.target.detect_language:
        return None
    known = await _saved_language(context, work)
    if known is None or known.code != code:
        found = LanguageDetected(work_id=work.id, code=code, at=context.now)
        await context.save_finding(subjects.language(work.id), found)
    return _language_skip(context.target, code, free=False)


async def _saved_language(context: ScanContext, work: Work) -> LanguageDetected | None:
    known = await context.read_finding(subjects.language(work.id), LanguageDetected)
    return known if known and context.now - known.at < _LANGUAGE_KEPT_FOR else None


def _language_skip(target: Target, code: str | None, *, free: bool) -> Skip | None:
    if code is None and target.strict_language_filter:
        cause = "it is too short" if target.detect_language else "detectLanguage is off"
        return Skip("filtered", f"its language is unknown: {cause}", "strictLanguageFilter", free)
    if code and (code == language.CHINESE) != (target.language_filter == "chinese"):
        why = f"its language is {language.describe(code) or 'not Chinese'}"
        return Skip("filtered", why, "languageFilter", free)
    return None


# Every `before` runs in this order, and then every `after`. An ugoira meets neither list.
ILLUSTRATION_RULES: list[AttemptRule[FirstPage]] = [
    AttemptRule(lambda _: True, before=_too_many_pages),
    AttemptRule(
        lambda c: c.target.ai_metadata_check and not c.plan.named_works,
        before=_known_generator,
        after=_generator,
        recalled=("generator", _judge_generator),
    ),
    AttemptRule(
        lambda c: c.config.near_duplicates.enabled and not c.downloads_only,
        before=_known_lookalike,
        after=_lookalike,
        recalled=("picture", _judge_lookalike),
    ),
]
NOVEL_RULES: list[AttemptRule[Novel]] = [
    AttemptRule(
        lambda c: c.target.language_filter and not c.plan.named_works,
        before=_known_language,
        after=_language,
        recalled=("language", _judge_language),
    ),
]
