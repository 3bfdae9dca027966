"""Works out which tags go with a topic, and which works belong to it."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pixrelay_scheduler.pixiv.models import Tag, Work
from pixrelay_scheduler.selection.scoring import (
    appeal_for,
    normalize,
    normalize_all,
    popularity,
    tag_names,
)
from pixrelay_shared.config import Target
from pixrelay_shared.events.findings import ScoredTag, TagsDiscovered, TagSource

# Tags that say nothing about a work's subject.
_STOP_TAGS = frozenset(
    {"r-18", "r-18g", "r-15", "original", "オリジナル", "創作", "女の子", "男の子", "イラスト"}
    | {"漫画", "manga", "illustration", "artwork", "落書き", "らくがき", "pixiv", "commission"}
    | {"skeb", "依頼絵", "仕事絵", "aiイラスト"}
    | {f"{count}users入り" for count in (100, 500, 1000, 5000, 10000)}
)
_SUGGESTED_ONLY = 0.27
_STRONG = 0.6
_TAGS_KEPT = 60


class TagSpace(Struct, frozen=True, kw_only=True, dict=True):
    """The tags under which a topic is searched."""

    seeds: tuple[ScoredTag, ...]
    """The topic, and the other primary tags of its profile."""
    related: tuple[ScoredTag, ...]
    translated: bool
    """Whether translations match, on both sides."""

    def has_seed(self, work: Work) -> bool:
        for tag in work.tags:  # most have it as it is spelt here, which saves normalizing
            if tag.name in self._seed_names:
                return True
        return not self._seed_names.isdisjoint(tag_names(work, translated=self.translated))

    def related_scores(self, work: Work) -> list[float]:
        own = tag_names(work, translated=self.translated)
        return [score for names, score in self._related_names if not own.isdisjoint(names)]

    @cached_property
    def _seed_names(self) -> set[str]:
        return {name for tag in self.seeds for name in self._names(tag)}

    @cached_property
    def _related_names(self) -> list[tuple[set[str], float]]:
        return [(self._names(tag), tag.score) for tag in self.related]

    def _names(self, tag: ScoredTag) -> set[str]:
        names = (tag.name, tag.translated_name if self.translated else None)
        return normalize_all(filter(None, names))


def discover(
    topic: str,
    sample: Sequence[Work],
    background: Sequence[Work],
    suggested: Sequence[Tag],
    now: datetime,
) -> TagsDiscovered:
    """Score each tag by how common it is in the topic, and by how much more than elsewhere."""
    in_sample = Counter(name for work in sample for name in tag_names(work))
    elsewhere = Counter(name for work in background for name in tag_names(work))
    suggestions = {normalize(tag.name) for tag in suggested}
    spellings: dict[str, Tag] = {}
    for tag in (*(tag for work in sample for tag in work.tags), *suggested):
        spellings.setdefault(normalize(tag.name), tag)

    def scored(name: str, tag: Tag) -> ScoredTag:
        sources: list[TagSource] = []
        score = _SUGGESTED_ONLY
        if works := in_sample[name]:
            sources.append("cooccurrence")
            share, usual = works / len(sample), elsewhere[name] / max(len(background), 1)
            specificity = min(max(math.log((share + 0.03) / (usual + 0.03)) / 3 + 0.5, 0), 1.2)
            score = round(math.sqrt(share) * specificity * (1.1 if name in suggestions else 1), 4)
        if name in suggestions:
            sources.append("autocomplete")
        return ScoredTag(
            name=tag.name,
            translated_name=tag.translated_name,
            score=score,
            works=works,
            sources=tuple(sources),
        )

    seed = spellings.pop(normalize(topic), Tag(topic))
    tags = [scored(name, tag) for name, tag in spellings.items() if name and name not in _STOP_TAGS]
    tags.sort(key=lambda tag: (-tag.score, -tag.works, tag.name))
    return TagsDiscovered(
        topic=topic, translated_name=seed.translated_name, tags=tuple(tags[:_TAGS_KEPT]), at=now
    )


def tag_space(target: Target, found: TagsDiscovered | None) -> TagSpace:
    settings, profile = target.topic_discovery, target.topic_profile
    relations = settings.tag_relations
    denied, allowed = normalize_all(relations.deny), normalize_all(relations.allow)
    sources = set(relations.allow_sources)
    topic = ScoredTag(
        name=target.topic_name or "",
        translated_name=found.translated_name if found else None,
        score=1,
        sources=("seed",),
    )
    if normalize(topic.name) in denied:
        return TagSpace(seeds=(topic,), related=(), translated=settings.match_translated_names)

    def is_permitted(tag: ScoredTag) -> bool:
        if allowed:
            return normalize(tag.name) in allowed
        return not sources or not sources.isdisjoint(tag.sources)

    seeds = {normalize(topic.name): topic}
    for name in profile.primary if profile else ():
        seeds.setdefault(normalize(name), ScoredTag(name=name, score=1, sources=("seed",)))
    strong = [tag for tag in (found.tags if found else ()) if tag.score >= settings.min_score]
    related = {
        normalize(tag.name): tag for tag in strong[: settings.max_tags - 1] if is_permitted(tag)
    }
    for name in profile.related if profile else ():
        tag = related.get(normalize(name), ScoredTag(name=name, score=0, sources=("seed",)))
        related[normalize(name)] = replace(tag, score=max(tag.score, _STRONG))
    others = (tag for name, tag in related.items() if name not in denied and name not in seeds)
    return TagSpace(
        seeds=tuple(tag for name, tag in seeds.items() if name not in denied),
        related=tuple(sorted(others, key=lambda tag: -tag.score)),
        translated=settings.match_translated_names,
    )


def relevance(work: Work, space: TagSpace) -> float:
    scores = space.related_scores(work)
    related = sum(min(score, _STRONG) for score in scores)
    in_title = any(normalize(seed.name) in normalize(work.title) for seed in space.seeds)
    if space.has_seed(work):
        return round(1 + min(related, 0.5) + 0.4 * in_title, 4)
    in_caption = any(normalize(seed.name) in normalize(work.caption) for seed in space.seeds)
    has_strong_tag = any(score >= _STRONG for score in scores)
    by_tags = 0.5 * has_strong_tag + min(related, 0.6) * (1 if len(scores) >= 2 else 0.5)
    return round(0.8 * in_title + 0.4 * in_caption + by_tags, 4)


def relevant(works: Sequence[Work], space: TagSpace, target: Target, at_least: int) -> list[Work]:
    """Keep the relevant works. Failing any, keep the `at_least` best that have the topic."""
    threshold = target.candidate_collection.min_metadata_score

    def passes(work: Work) -> bool:
        # The topic's own tag is worth 1, which saves scoring most works.
        return (threshold <= 1 and space.has_seed(work)) or relevance(work, space) >= threshold

    if found := list(filter(passes, works)):
        return found
    tagged = (work for work in works if space.has_seed(work))
    return sorted(tagged, key=popularity, reverse=True)[:at_least]


def rank(works: Sequence[Work], space: TagSpace, target: Target) -> list[Work]:
    ranked = sorted(works, key=appeal_for(target), reverse=True)
    if _has_tiers(target):
        ranked.sort(key=lambda work: tier(work, space, target))
    return ranked


def tier(work: Work, space: TagSpace, target: Target) -> int:
    """Return 1 for a work that stands behind all those with the topic's own tag, else 0."""
    if not _has_tiers(target):
        return 0
    return int(tag_names(work).isdisjoint(normalize(seed.name) for seed in space.seeds))


def _has_tiers(target: Target) -> bool:
    settings = target.topic_discovery
    return settings.seed_tier != "off" or settings.related_tags != "always"


def window(target: Target, limit: int) -> int:
    """Say how many of a day's best go to the scan, and to the reserve."""
    if target.type == "novel" and target.language_filter:
        return max(limit, target.language_candidate_limit)
    return max(limit, min(max(2 * limit, 20), 100))
