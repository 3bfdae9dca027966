"""`--set` as people type it."""

import pytest

from pixrelay_scheduler.backtest.changes import Settings
from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_shared.config import Config, Target
from pixrelay_shared.errors import UsageError

ART = Target(id="art", type="illustration", tag="風景", min_bookmarks=5)
CONFIG = Config(targets=(ART, Target(id="cats", type="illustration", tag="猫")))


def applied(*texts, target_id="art"):
    return read_changes(CONFIG, texts).applied(target_id, Settings(ART, CONFIG))


@pytest.mark.parametrize(
    ("text", "least"),
    [
        ("targets.art.minBookmarks=500", 500),
        (" targets.art.minBookmarks = 500 ", 500),
        ("targets.art.minBookmarks＝５００", 500),
        ("targets.*.minBookmarks=500", 500),
        ("targets.cats.minBookmarks=500", 5),
        ("targets.art.minBookmarks=null", None),
        ("targets.art.minBookmarks=", None),
    ],
)
def test_a_number_is_set_on_the_targets_named(text, least):
    assert applied(text).target.min_bookmarks == least


@pytest.mark.parametrize(
    "value",
    ["空,海", "空， 海", "空、海", '["空", "海"]', "[空, 海]", "['空','海']", "[“空”, “海”]"],
)
def test_a_list_is_read_in_any_usual_spelling(value):
    assert applied(f"blocklist.tags={value}").config.blocklist.tags == ("空", "海")


@pytest.mark.parametrize("words", [("[PR]x", "y"), ("[AI]", "[WIP]")])
def test_an_item_keeps_its_own_brackets(words):
    assert applied(f"blocklist.titleWords={','.join(words)}").config.blocklist.title_words == words


def test_a_key_for_all_targets_passes_by_those_that_ignore_it():
    novels = Target(id="novels", type="novel", tag="猫")
    config = Config(targets=(ART, novels))
    changes = read_changes(config, ["targets.*.illustId=5"])

    tried = [changes.applied(each.id, Settings(each, config)).target for each in config.targets]

    assert [each.illust_id for each in tried] == [5, None]


def test_a_key_makes_the_blocks_above_it():
    changed = applied("targets.art.topicProfile.inventory.reserveSize=3")

    assert changed.target.topic_profile.inventory.reserve_size == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("targets.art.minBookmark=5", 'did you mean "minBookmarks"?'),
        ("targets.arts.minBookmarks=5", 'did you mean "art"?'),
        ("learnFromReview.enabled=true", 'did you mean "learnFromReviews"?'),
        ("minBookmarks=5", "targets.*.minBookmarks for all"),
        ("targetDefaults.minBookmarks=5", "targets.*.minBookmarks for all"),
        ("targets.art.minBookmarks", "is not KEY=VALUE"),
        ("targets.art.minBookmarks=many", 'be a whole number, not "many"'),
        ("targets.art.minBookmarks=-1", "should be at least 0"),
        ("targets.art.minBookmarks.x=1", "minBookmarks has no keys beneath it"),
        ("targets.art.excludeAI=ture", "must be true or false"),
        ("targets.art.excludeAI=", "it has no value"),
        ("targets.art.sort=popular", 'did you mean "popular_desc"?'),
        ("targets.art.mode=topic", "the changes make the config invalid"),
        ("targets.art.userIds=5", 'it is ignored without "mode": "artists"'),
        ("targets.*.relatedTo=5", 'it is ignored without "mode": "related"'),
        ("targets.art.tag=-猫", "has no word to search for"),
        ('blocklist.tags=["a", "b"', "Write a list as"),
        ('blocklist.tags=["a,b",]', "trailing comma"),
        ("learnFromReviews=true", "Add one of its keys: enabled"),
        ("targets.art.delivery.target=bot", "a backtest cannot try this key"),
        ("pixiv.refreshToken=secret", "a backtest cannot try this key"),
        ("blocklist.tags=" + "x" * 2000, "of 2000 characters each"),
    ],
    ids=lambda each: each[:40],
)
def test_a_mistake_is_refused_with_a_hint(text, said):
    with pytest.raises(UsageError) as refusal:
        applied(text)

    assert said in f"{refusal.value.problem} {refusal.value.remedy}"
