"""Reports acceptance by target, tag and artist, and suggests blocks."""

import asyncio
import json
from datetime import datetime, timedelta
from functools import partial
from math import inf

from msgspec import Struct
from msgspec.structs import asdict
from psycopg.rows import DictRow

from pixrelay_scheduler.projection.queries import Query
from pixrelay_scheduler.reports.scope import unknown_names
from pixrelay_scheduler.selection.scoring import normalize
from pixrelay_shared.blocks.decider import Blocks
from pixrelay_shared.blocks.lists import as_blocklist, combined
from pixrelay_shared.config import Blocklist, Config, Target

_LOW = 0.3
RULE = (
    f"A block is suggested when even the upper end of the 95% Wilson interval is under {_LOW:.0%} "
    "and under the acceptance of all reviews. That takes at least 9 decided reviews."
)

# With no bound, PostgreSQL would sort every tag, and a strict team's page would have no end.
_MORE_TO_SUGGEST = 500
_VERDICTS = ("published", "rejected", "refetched", "expired", "given_up", "pending")


class Scope(Struct, frozen=True):
    """Which reviews to count. The period includes its start but not its end."""

    since: datetime
    target: str | None = None
    route: str | None = None
    until: datetime | None = None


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


class Suggestions(Struct, frozen=True, kw_only=True):
    """The artists and tags that are worth blocking."""

    rule: str
    artists: list[Acceptance]
    tags: list[Acceptance]
    snippet: str | None
    """The `blocklist` of the scope's target, else the global one, with these added."""


class Stats(Struct, frozen=True, kw_only=True):
    """The report of acceptance. Each list has the most surely rejected first."""

    scope: Scope
    unknown: list[str]
    """A sentence for a target or route of the scope that the config lacks."""
    total: Acceptance
    targets: list[Acceptance]
    tags: list[Acceptance]
    artists: list[Acceptance]
    suggestions: Suggestions


def default_since(now: datetime) -> datetime:
    return now - timedelta(days=90)


async def read_acceptance(
    query: Query, config: Config, scope: Scope, *, limit: int | None, blocks: Blocks = ()
) -> Stats:
    """Count the verdicts. `limit` cuts the tags and artists, and suggestions look 500 further.

    Nothing is suggested that the config or one of `blocks` has blocked already.
    """
    wanted = asdict(scope) | {"followed": list(config.delivery.followed)}
    wanted |= {"low": _LOW, "more": _MORE_TO_SUGGEST, "start": None, "stop": None}
    count = partial(query, "acceptance", **wanted)

    async def count_tags() -> list[DictRow]:
        span = next(iter(await query("counted_span", **asdict(scope))), {})
        return await count(kind="tag", limit=limit, **span)

    tags, artists, by_target = await asyncio.gather(
        count_tags(), count(kind="artist", limit=limit), count(kind="target", limit=None)
    )
    targets = _tallies(by_target, "name")
    total = _tally("", "", {v: sum(getattr(each, v) for each in targets) for v in _VERDICTS})
    low = min(_LOW, total.acceptance or 0)
    refused = _tallies(artists, "key", under=low), _tallies(tags, "name", under=low)
    return Stats(
        scope=scope,
        unknown=unknown_names(config, target=scope.target, route=scope.route),
        total=total,
        targets=targets,
        tags=_tallies(tags[:limit], "name"),
        artists=_tallies(artists[:limit], "key"),
        suggestions=_suggest(*refused, scope, config, blocks),
    )


def _tallies(rows: list[DictRow], id_column: str, under: float = inf) -> list[Acceptance]:
    return [
        _tally(str(row[id_column]), row["name"], {verdict: row[verdict] for verdict in _VERDICTS})
        for row in rows
        if row["upper_bound"] < under
    ]


def _tally(id: str, name: str, verdicts: dict[str, int]) -> Acceptance:
    decided = verdicts["published"] + verdicts["rejected"] + verdicts["refetched"]
    acceptance = verdicts["published"] / decided if decided else None
    return Acceptance(id=id, name=name, decided=decided, acceptance=acceptance, **verdicts)


def _suggest(
    artists: list[Acceptance], tags: list[Acceptance], scope: Scope, config: Config, added: Blocks
) -> Suggestions:
    known = config.targets_of(None)
    targets = [target for id, target in known.items() if scope.target in (None, id)]
    own = (target.blocklist for target in targets)
    by_hand = (as_blocklist(added, id) for id in ([scope.target] if scope.target else known))
    blocks = combined(config.blocklist, as_blocklist(added, None), *own, *by_hand)
    spared_tags = blocks.tags | {normalize(tag) for target in targets for tag in _sought(target)}
    chosen = [target.user_id for target in targets if target.source == "user"]
    chosen += [id for target in targets for id in target.user_ids]
    spared_artists = blocks.artists | set(map(str, chosen))
    artists = [t for t in artists if spared_artists.isdisjoint((t.id, normalize(t.name)))]
    tags = [t for t in tags if normalize(t.id) not in spared_tags]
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
