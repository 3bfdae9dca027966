"""The filters that judge a work by its listing, and so cost no request.

To add one, write a function that says why it removes a work, and list it in `_RULES`. Filters
that need the first page or the text are in `attempt_rules.py`.
"""

import re
from collections.abc import Callable
from datetime import date
from functools import cached_property
from html import unescape

from msgspec import Struct, field

from pixrelay_scheduler.pixiv.models import DECLARED_AI, Work
from pixrelay_scheduler.selection.ai_tags import says_made_with_ai
from pixrelay_scheduler.selection.scoring import has_any_tag, normalize, normalize_all, tag_names
from pixrelay_scheduler.system_errors.skips import Skip
from pixrelay_shared.blocks.lists import MergedBlocklist, combined
from pixrelay_shared.config import Target
from pixrelay_shared.config.search_terms import parse_search
from pixrelay_shared.events.slot import CellPlan
from pixrelay_shared.events.values import SkipCode
from pixrelay_shared.text import count

HIDDEN = Skip("access_denied", "Pixiv hides it from this account", free=True)
COOLDOWN_RULE = "blocklist.artistCooldownDays"
JOB_RULE = "exclude"
RELEVANCE_RULE = "minMetadataScore"


class Criteria(Struct, frozen=True, dict=True):
    """What the rules judge a work against."""

    target: Target
    plan: CellPlan | None = None
    blocked: MergedBlocklist = field(default_factory=combined)
    dates: tuple[date | None, date | None] = (None, None)

    @property
    def is_by_hand(self) -> bool:
        """Whether an operator named the works, so that the target's own search says nothing."""
        return bool(self.plan and self.plan.named_works)

    @cached_property
    def rules(self) -> "list[_Rule]":
        """The rules that can remove a work of this target."""
        is_named = self.target.names_its_works or self.is_by_hand
        return [rule for rule in _RULES if (rule.is_ban or not is_named) and rule.is_on(self)]


class _Rule(Struct, frozen=True):
    """A filter and its recorded name, which is its config key if it has one."""

    name: str
    check: Callable[[Work, Criteria], str | None]
    is_ban: bool = False
    """A ban also applies to a work named by id, and its skips use up none of the scan's limit."""
    code: SkipCode = "filtered"
    is_on: Callable[[Criteria], object] = lambda _: True
    """Only spares the check where it cannot object, which a backtest feels."""


def screen(work: Work, criteria: Criteria) -> Skip | None:
    """Return the skip of the first rule that removes the work."""
    for rule in criteria.rules:
        if why := rule.check(work, criteria):
            return Skip(rule.code, why, rule.name, free=rule.is_ban)
    return None


def needs_attempt(rule: str) -> bool:
    """Tell a rule of `attempt_rules.py`, which only the works that were tried have met."""
    return rule not in ("", COOLDOWN_RULE, RELEVANCE_RULE) and not is_by_listing(rule)


def is_by_listing(rule: str) -> bool:
    """Tell a rule of this file, which judges a work whatever became of the others."""
    return bool(rule) and any(each.name == rule for each in _RULES)


def allows_r18(target: Target) -> bool:
    if target.mode == "topic":
        return target.r18 or target.topic_discovery.include_r18
    return target.r18 or (target.mode == "ranking" and "r18" in target.ranking_mode)


def plain_caption(work: Work) -> str:
    return unescape(re.sub(r"<[^<>]*>", " ", work.caption))


def _excluded(work: Work, criteria: Criteria) -> str | None:
    plan = criteria.plan
    is_excluded = plan and (
        str(work.id) in plan.excluded_works or tag_names(work) & normalize_all(plan.excluded_tags)
    )
    return "the job excludes it" if is_excluded else None


def _blocked_work(work: Work, criteria: Criteria) -> str | None:
    return criteria.blocked.why_work(work.id)


def _blocked_artist(work: Work, criteria: Criteria) -> str | None:
    return criteria.blocked.why_artist(work.author_id, work.author)


def _blocked_tag(work: Work, criteria: Criteria) -> str | None:
    return criteria.blocked.why_tags((*(tag.name for tag in work.tags), *work.translated_tags))


def _blocked_title(work: Work, criteria: Criteria) -> str | None:
    return criteria.blocked.why_title(work.title)


def _excluded_word(work: Work, criteria: Criteria) -> str | None:
    """Check each `-word` of the search here too, since Pixiv is reported to ignore some."""
    target = criteria.target
    words = parse_search(target.search_text).excluded
    if not words or criteria.is_by_hand:
        return None
    whole, parts = tag_names(work, translated=True), tag_names(work)
    if target.search_target == "exact_match_for_tags":
        parts = set()
    elif target.search_target == "title_and_caption":
        parts |= {normalize(work.title), normalize(plain_caption(work))}
    for word, key in zip(words, map(normalize, words), strict=True):
        if key in whole or any(key in part for part in parts):
            return f"the search excludes {word!r}"
    return None


def _r18(work: Work, criteria: Criteria) -> str | None:
    return "it is rated R-18" if work.x_restrict and not allows_r18(criteria.target) else None


def _manga(work: Work, criteria: Criteria) -> str | None:
    return "it is a manga" if work.is_manga and not criteria.target.include_manga else None


def _few_bookmarks(work: Work, criteria: Criteria) -> str | None:
    least = criteria.target.min_bookmarks or 0
    return f"it has {count(work.bookmarks, 'bookmark')}" if work.bookmarks < least else None


def _wrong_date(work: Work, criteria: Criteria) -> str | None:
    (start, end), day = criteria.dates, work.day
    is_within = not (start or end) or (day and (start or day) <= day <= (end or day))
    return None if is_within else f"it dates from {day or 'an unknown day'}"


def _no_required_tag(work: Work, criteria: Criteria) -> str | None:
    required = criteria.target.candidate_selection.required_tags
    has_one = not required or has_any_tag(work, required, criteria.target)
    return None if has_one else "it has none of the required tags"


def _ai_generated(work: Work, criteria: Criteria) -> str | None:
    if not criteria.target.exclude_ai:
        return None
    if work.ai_type == DECLARED_AI:
        return "it is marked as AI-generated"
    tag = next(filter(says_made_with_ai, work.tags), None)
    return f"its tag {tag.name!r} marks it as AI-generated" if tag else None


_RULES = [
    _Rule(
        JOB_RULE,
        _excluded,
        is_ban=True,
        is_on=lambda c: c.plan and (c.plan.excluded_works or c.plan.excluded_tags),
    ),
    _Rule("blocklist.works", _blocked_work, is_ban=True, is_on=lambda c: c.blocked.works),
    _Rule("blocklist.artists", _blocked_artist, is_ban=True, is_on=lambda c: c.blocked.artists),
    _Rule("blocklist.tags", _blocked_tag, is_ban=True, is_on=lambda c: c.blocked.tags),
    _Rule(
        "blocklist.titleWords", _blocked_title, is_ban=True, is_on=lambda c: c.blocked.title_words
    ),
    _Rule("", lambda work, _: None if work.visible else HIDDEN.why, is_ban=True, code=HIDDEN.code),
    _Rule("tag", _excluded_word, is_ban=True, is_on=lambda c: c.target.search_text),
    _Rule("r18", _r18, is_ban=True),
    _Rule("includeManga", _manga, is_on=lambda c: not c.target.include_manga),
    _Rule("minBookmarks", _few_bookmarks, is_on=lambda c: c.target.min_bookmarks),
    _Rule("dates", _wrong_date, is_on=lambda c: any(c.dates)),
    _Rule(
        "requiredTags", _no_required_tag, is_on=lambda c: c.target.candidate_selection.required_tags
    ),
    _Rule("excludeAI", _ai_generated),
]
