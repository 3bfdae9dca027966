"""Reports acceptance by target, tag and artist, and suggests blocks."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from heapq import nsmallest

from msgspec import Struct, convert
from msgspec.structs import asdict

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.blocks.lists import combined
from pixrelay_shared.config import Blocklist, Config, Target

_LOW = 0.3
_Z = 1.96
RULE = (
    f"A block is suggested when even the upper end of the 95% Wilson interval is under {_LOW:.0%} "
    "and under the acceptance of all reviews. That takes at least 9 decided reviews."
)

_Count = tuple[str, str, str, int]  # id, name, verdict, reviews


class Scope(Struct, frozen=True):
    """Which reviews to count."""

    since: datetime
    target: str | None = None
    route: str | None = None


class Counts(Struct, frozen=True):
    """The row of the statement `acceptance`."""

    targets: list[_Count]
    tags: list[_Count]
    artists: list[_Count]


class Acceptance(Struct, frozen=True, kw_only=True):
    """The reviewers' verdicts on one target, tag or artist."""

    id: str
    name: str
    decided: int
    """Published, rejected or refetched: a reviewer chose."""
    acceptance: float | None
    published: int = 0
    rejected: int = 0
    refetched: int = 0
    expired: int = 0
    given_up: int = 0
    pending: int = 0

    @property
    def percent(self) -> str:
        return "" if self.acceptance is None else f"{self.acceptance:.0%}"

    @property
    def upper_bound(self) -> float:
        """The upper end of the 95% Wilson score interval of its acceptance."""
        if not (n := self.decided):
            return 1
        spread = _Z * math.sqrt(self.published * (n - self.published) / n + _Z**2 / 4)
        return (self.published + _Z**2 / 2 + spread) / (n + _Z**2)


class Suggestions(Struct, frozen=True, kw_only=True):
    """The artists and tags that are worth blocking."""

    rule: str
    artists: list[Acceptance]
    tags: list[Acceptance]
    snippet: str | None
    """The `blocklist` of the scope's target, else the global one, with these added."""


class Stats(Struct, frozen=True, kw_only=True):
    """The report of acceptance."""

    scope: Scope
    total: Acceptance
    targets: list[Acceptance]
    tags: list[Acceptance]
    artists: list[Acceptance]
    suggestions: Suggestions


def default_since(now: datetime) -> datetime:
    return now - timedelta(days=90)


async def read_acceptance(
    query: Query, config: Config, scope: Scope, *, limit: int | None
) -> Stats:
    [row] = await query("acceptance", followed=list(config.delivery.followed), **asdict(scope))
    return summarise(convert(row, Counts), scope, config, limit=limit)


def summarise(counts: Counts, scope: Scope, config: Config, *, limit: int | None) -> Stats:
    """Add the counts up. `limit` cuts the tags and artists, but not the suggestions."""
    totals = _tallies(("", "", verdict, n) for _, _, verdict, n in counts.targets)
    total = totals[0] if totals else _tally("", "", Counter())
    # Spellings that one block would match count together.
    tags, artists = _tallies(counts.tags, same=normalize), _tallies(counts.artists)
    return Stats(
        scope=scope,
        total=total,
        targets=_ranked(_tallies(counts.targets)),
        tags=_ranked(tags, limit),
        artists=_ranked(artists, limit),
        suggestions=_suggest(artists, tags, min(_LOW, total.acceptance or 0), scope, config),
    )


def _tallies(counts: Iterable[_Count], same: Callable[[str], str] = str) -> list[Acceptance]:
    verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    names: dict[str, tuple[str, str]] = {}
    for id, name, verdict, reviews in counts:
        group = same(id)
        verdicts[group][verdict] += reviews
        names[group] = max(names.get(group, (id, name)), (id, name))
    return [_tally(*names[group], each) for group, each in verdicts.items()]


def _tally(id: str, name: str, verdicts: Counter[str]) -> Acceptance:
    decided = verdicts["published"] + verdicts["rejected"] + verdicts["refetched"]
    acceptance = verdicts["published"] / decided if decided else None
    return Acceptance(id=id, name=name, decided=decided, acceptance=acceptance, **verdicts)


def _ranked(tallies: list[Acceptance], limit: int | None = None) -> list[Acceptance]:
    return nsmallest(limit or len(tallies), tallies, lambda t: (-t.decided, -t.pending, t.id))


def _suggest(
    artists: list[Acceptance], tags: list[Acceptance], under: float, scope: Scope, config: Config
) -> Suggestions:
    known = config.targets_of(None)
    targets = [target for id, target in known.items() if scope.target in (None, id)]
    blocks = combined(config.blocklist, *(target.blocklist for target in targets))
    spared_tags = blocks.tags | {normalize(tag) for target in targets for tag in _sought(target)}
    chosen = [target.user_id for target in targets if target.source == "user"]
    chosen += [id for target in targets for id in target.user_ids]
    spared_artists = blocks.artists | set(map(str, chosen))
    artists = [t for t in artists if t.upper_bound < under]
    artists = _ranked([t for t in artists if spared_artists.isdisjoint((t.id, normalize(t.name)))])
    tags = _ranked(
        [t for t in tags if t.upper_bound < under and normalize(t.id) not in spared_tags]
    )
    current = targets[0].blocklist if scope.target and targets else config.blocklist
    snippet = _snippet(current, artists, tags) if artists or tags else None
    return Suggestions(rule=RULE, artists=artists, tags=tags, snippet=snippet)


def _sought(target: Target) -> list[str]:
    """Return the tags that the target asks for, which a block must spare."""
    profile, selection = target.topic_profile, target.candidate_selection
    searches = [each for each in (target.tag, target.filter_tag, target.topic) if each]
    return [
        *searches,
        *(word for search in searches for word in search.split()),
        *(profile.primary + profile.related if profile else ()),
        *selection.required_tags,
        *selection.preferred_tags,
    ]


def _snippet(current: Blocklist, artists: list[Acceptance], tags: list[Acceptance]) -> str:
    """Write the whole blocklist, so that pasting it over the old one loses no entry."""
    entries = {
        "artists": [*current.artists, *(each.id for each in artists)],
        "tags": [*current.tags, *(each.id for each in tags)],
        "titleWords": list(current.title_words),
        "works": list(current.works),
        "artistCooldownDays": current.artist_cooldown_days,
    }
    block = {name: value for name, value in entries.items() if value not in (None, [])}
    text = json.dumps(block, ensure_ascii=False)
    return f'"blocklist": {text if text.isprintable() else json.dumps(block)}'
