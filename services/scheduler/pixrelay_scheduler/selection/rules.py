"""How works are scored and which are filtered out, from what a listing says of them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date

from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.selection.ports import Skip
from pixrelay_shared.config import TOKYO, Target
from pixrelay_shared.events.slot import CellPlan
from pixrelay_shared.events.values import WorkSummary

DateRange = tuple[date | None, date | None]

_AI_WORDS = ("生成ai", "ai生成", "generativeai", "aigenerated")
_TAG_PUNCTUATION = re.compile(r"[\s\-_()（）【】\[\]・、]")
_DECLARED_AI = 2


def key(text: str) -> str:
    """The form in which tags are compared: blind to case, width and outer space."""
    return unicodedata.normalize("NFKC", text).strip().lower()


def tag_keys(work: Work, *, translated: bool = False) -> set[str]:
    names = [tag.name for tag in work.tags]
    if translated:
        names += [tag.translated_name for tag in work.tags if tag.translated_name]
    return {key(name) for name in names}


def has_any_tag(work: Work, wanted: Iterable[str], target: Target) -> bool:
    translated = target.candidate_selection.match_translated_names
    return not tag_keys(work, translated=translated).isdisjoint(map(key, wanted))


def popularity(work: Work | WorkSummary) -> float:
    return max(work.bookmarks, 0) + max(work.views, 0) / 1000


def published_on(work: Work) -> date | None:
    return work.created.astimezone(TOKYO).date() if work.created else None


def boosted(score: float, tags: set[str], target: Target) -> float:
    selection = target.candidate_selection
    is_preferred = not tags.isdisjoint(map(key, selection.preferred_tags))
    return score * (1 + selection.preferred_tag_boost) if is_preferred else score


def appeal(work: Work, target: Target) -> float:
    """Popularity, raised for a preferred tag."""
    translated = target.candidate_selection.match_translated_names
    return boosted(popularity(work), tag_keys(work, translated=translated), target)


def is_within(work: Work, dates: DateRange) -> bool:
    start, end = dates
    if not (start or end):
        return True
    day = published_on(work)
    return day is not None and (start or day) <= day <= (end or day)


def is_ai(work: Work) -> bool:
    if work.ai_type == _DECLARED_AI:
        return True
    tags = (_TAG_PUNCTUATION.sub("", tag) for tag in tag_keys(work, translated=True))
    return any(word in tag for tag in tags for word in _AI_WORDS)


def allows_r18(target: Target) -> bool:
    """Naming an R-18 ranking is opting in too."""
    if target.mode == "topic":
        return target.r18 or target.topic_discovery.include_r18
    return target.r18 or (target.mode == "ranking" and "r18" in target.ranking_mode)


def names_its_works(target: Target) -> bool:
    return bool(target.illust_id or target.novel_id or target.series_id)


def exclusion(work: Work, plan: CellPlan) -> Skip | None:
    if str(work.id) in plan.excluded_works or not tag_keys(work).isdisjoint(
        map(key, plan.excluded_tags)
    ):
        return Skip("filtered", "the job excludes it", "exclude", free=True)
    return None


def screen(work: Work, target: Target, dates: DateRange) -> Skip | None:
    """The first filter that removes the work."""
    required = target.candidate_selection.required_tags
    if not work.visible:
        return Skip("access_denied", "Pixiv hides it from this account", free=True)
    if work.x_restrict and not allows_r18(target):
        return Skip("filtered", "it is rated R-18", "r18", free=True)
    if names_its_works(target):
        return None
    if work.bookmarks < (target.min_bookmarks or 0):
        return Skip("filtered", f"it has {work.bookmarks} bookmarks", "minBookmarks")
    if not is_within(work, dates):
        return Skip("filtered", f"it dates from {published_on(work) or 'an unknown day'}", "dates")
    if required and not has_any_tag(work, required, target):
        return Skip("filtered", "it has none of the required tags", "requiredTags")
    if target.exclude_ai and is_ai(work):
        return Skip("filtered", "it is marked as AI-generated", "excludeAI")
    return None


def summary(work: Work) -> WorkSummary:
    """Bounded, so that 200 of them fit one event whatever Pixiv sends."""
    return WorkSummary(
        id=work.id,
        type=work.type,
        title=work.title[:100],
        author=work.author[:50],
        author_id=work.author_id,
        tags=tuple(tag.name[:50] for tag in work.tags[:12]),
        created=work.created,
        bookmarks=work.bookmarks,
        views=work.views,
    )
