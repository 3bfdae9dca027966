from datetime import UTC, datetime

import msgspec
import pytest

from pixrelay_scheduler.pixiv.models import Tag, Work
from pixrelay_scheduler.selection import topics
from pixrelay_shared.config import Target
from pixrelay_shared.events.findings import ScoredTag, TagsDiscovered

NOW = datetime(2026, 1, 5, tzinfo=UTC)
FOUND = TagsDiscovered(
    topic="風景",
    translated_name="scenery",
    at=NOW,
    tags=(
        ScoredTag(name="空", translated_name="sky", score=0.7, sources=("cooccurrence",)),
        ScoredTag(name="雲", score=0.3, sources=("cooccurrence",)),
        ScoredTag(name="風景画", score=0.27, sources=("autocomplete",)),
        ScoredTag(name="猫", score=0.1, sources=("cooccurrence",)),
    ),
)


def work(*tags, **fields):
    tags = tuple(Tag(*tag) if isinstance(tag, tuple) else Tag(tag) for tag in tags)
    return Work(**{"id": 1, "type": "illustration", "tags": tags} | fields)


def topic_target(discovery=(), **keys):
    document = {"type": "illustration", "mode": "topic", "topic": "風景"}
    return msgspec.convert(document | {"topicDiscovery": dict(discovery)} | keys, Target)


def test_a_tag_scores_by_its_share_of_the_topic_against_its_share_elsewhere():
    sample = [work("風景", "空", "人物", "オリジナル")] * 4 + [work("風景", "ｶﾌｪ")] * 6
    background = [work("人物")] * 9 + [work("カフェ")]

    found = topics.discover("風景", sample, background, [Tag("空"), Tag("風景画")], NOW)

    # 空: sqrt(0.4) * min(ln(0.43 / 0.03) / 3 + 0.5, 1.2) * 1.1, and so on.
    scores = [(tag.name, tag.score) for tag in found.tags]
    assert scores == [("空", 0.8348), ("ｶﾌｪ", 0.7948), ("風景画", 0.27), ("人物", 0.1536)]


@pytest.mark.parametrize(
    ("discovery", "related"),
    [
        ({}, ["空", "雲", "風景画"]),
        ({"maxTags": 2}, ["空"]),
        ({"minScore": 0.3}, ["空", "雲"]),
        ({"tagRelations": {"deny": ["空"]}}, ["雲", "風景画"]),
        ({"tagRelations": {"deny": ["風景"]}}, []),
        ({"tagRelations": {"allow": ["雲"], "allowSources": ["autocomplete"]}}, ["雲"]),
        ({"tagRelations": {"allowSources": ["autocomplete"]}}, ["風景画"]),
    ],
)
def test_limits_and_relations_narrow_the_space_and_the_topic_stays(discovery, related):
    space = topics.tag_space(topic_target(discovery), FOUND)

    assert [tag.name for tag in (*space.seeds, *space.related)] == ["風景", *related]


def test_a_profiles_tags_join_the_space():
    profile = {"primary": ["風景", "自然"], "related": ["猫", "空"]}

    space = topics.tag_space(topic_target({"maxTags": 2}, topicProfile=profile), FOUND)

    assert [tag.name for tag in space.seeds] == ["風景", "自然"]
    assert [(tag.name, tag.score) for tag in space.related] == [("空", 0.7), ("猫", 0.6)]


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        (work("風景"), 1),
        (work("風景", "空", title="春の風景"), 1.9),
        (work("空"), 0.8),
        (work("雲"), 0.15),
        (work("雲", "風景画"), 0.57),
        (work(caption="風景です"), 0.4),
        (work(("天", "sky")), 0),
    ],
)
def test_relevance(candidate, expected):
    assert topics.relevance(candidate, topics.tag_space(topic_target(), FOUND)) == expected


def test_translations_match_on_both_sides_and_a_tag_counts_once():
    space = topics.tag_space(topic_target({"matchTranslatedNames": True}), FOUND)

    assert topics.relevance(work("Scenery"), space) == 1
    assert topics.relevance(work("空", ("天", "sky")), space) == 0.8


def test_a_topic_that_is_a_stop_tag_still_counts():
    space = topics.tag_space(topic_target(topic="オリジナル"), None)

    assert topics.relevance(work("オリジナル"), space) == 1


def test_if_nothing_passes_the_gate_the_most_popular_with_the_topic_do():
    target = topic_target(candidateCollection={"minMetadataScore": 3})
    works = [work("風景", id=1), work("風景", id=2, bookmarks=5), work("空", id=3, bookmarks=9)]

    assert topics.relevant(works, topics.tag_space(target, FOUND), target, 1) == [works[1]]


@pytest.mark.parametrize(("tier", "order"), [("off", [2, 1]), ("on", [1, 2])])
def test_the_seed_tier_puts_works_with_the_topic_first(tier, order):
    target = topic_target({"seedTier": tier})
    works = [work("風景", id=1), work("空", id=2, bookmarks=9)]

    ranked = topics.rank(works, topics.tag_space(target, FOUND), target)

    assert [each.id for each in ranked] == order
