import pytest
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Tag, Work
from pixrelay_scheduler.selection.rules import Criteria, combined, needs_attempt, screen
from pixrelay_shared.config import Blocklist, Target

TARGET = Target(type="illustration", min_bookmarks=5, exclude_ai=True)
UNWANTED = Work(id=1, type="illustration", tags=(Tag("Rain"),), x_restrict=1, ai_type=2)


def test_the_first_rule_that_removes_a_work_is_recorded():
    criteria, work = Criteria(TARGET, blocked=combined(Blocklist(tags=("rain",)))), UNWANTED
    names = []

    for cure in ({"tags": ()}, {"x_restrict": 0}, {"bookmarks": 5}, {"ai_type": 1}):
        names.append(screen(work, criteria).rule)
        work = replace(work, **cure)

    assert names == ["blocklist.tags", "r18", "minBookmarks", "excludeAI"]
    assert screen(work, criteria) is None


def test_only_bans_bind_a_work_that_is_named_by_id():
    criteria = Criteria(replace(TARGET, illust_id=1))

    assert screen(UNWANTED, criteria).rule == "r18"
    assert screen(replace(UNWANTED, x_restrict=0), criteria) is None


@pytest.mark.parametrize(
    "rule", ["", "exclude", "dates", "minMetadataScore", "blocklist.artistCooldownDays"]
)
def test_a_rule_that_judges_untried_works_needs_no_attempt(rule):
    assert not needs_attempt(rule)


@pytest.mark.parametrize("rule", ["maxPageCount", "languageFilter", "nearDuplicates"])
def test_a_rule_of_the_attempt_needs_one(rule):
    assert needs_attempt(rule)
