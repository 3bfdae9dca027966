"""Acceptance, and the blocks that it suggests."""

import json
from collections import Counter
from datetime import timedelta
from itertools import combinations
from random import Random

import pytest
from msgspec.structs import asdict

from pixrelay_scheduler.projection.queries import _statements
from pixrelay_scheduler.projection.work_changes import tag_key
from pixrelay_scheduler.projection.writer import recount_tags
from pixrelay_scheduler.reports.acceptance import Scope, read_acceptance
from pixrelay_shared.events.block import Block
from tests.support.verdicts import followed
from tests.support.world import TAG, target

HOSTILE = '<script>"[/b]'
VERDICTS = ("published", "rejected", "refetched", "expired", "given_up", "pending")
_REVIEWS = """
    INSERT INTO works (id, subject, work_type, work_id, status, route, target_id, confirmed_at,
                       review_id, verdict, author_id, author, tags, tag_keys)
    SELECT (SELECT count(*) FROM works) + n, '', 'novel', 1, 'confirmed', 'bot', 'art', %s,
           '1', nullif(%s, 'pending'), %s, 'someone', %s, %s
      FROM generate_series(1, %s) n
"""


async def reviewed(world, *tags, artist=0, **verdicts):
    async with world.projector.caught_up() as connection:
        for verdict, number in verdicts.items():
            work = [artist, list(tags), [tag_key(tag) for tag in tags]]
            await connection.execute(_REVIEWS, [world.clock.now(), verdict, *work, number])
        await recount_tags(connection)


async def stats(world, limit=1, blocks=(), **scope):
    scope = Scope(**{"since": world.clock.now()} | scope)
    return await read_acceptance(
        world.projector.query, world.runtime.config, scope, limit=limit, blocks=blocks
    )


def parameters(world, kind, **own):
    usual = dict.fromkeys(("until", "target", "route", "limit", "start", "stop"))
    usual |= {"since": world.clock.now(), "followed": ["bot"], "low": 0, "more": 0}
    return usual | {"kind": kind} | own


async def test_the_bound_is_wilsons(world):
    await reviewed(world, published=81, rejected=182)

    [row] = await world.projector.query("acceptance", **parameters(world, "target"))

    # Newcombe (1998), table II: 81 of 263 gives 0.2553 to 0.3662.
    assert row["upper_bound"] == pytest.approx(0.3662, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "has_span"), [("target", False), ("artist", False), ("tag", False), ("tag", True)]
)
async def test_an_index_has_all_that_is_counted(world, kind, has_span):
    span = {"start": world.clock.now(), "stop": world.clock.now() + timedelta(days=181)}
    scope = parameters(world, kind, **span if has_span else {})

    async with world.projector.caught_up() as connection, connection.transaction():
        await connection.execute(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"
        )
        plan = await connection.execute(b"EXPLAIN " + _statements()["acceptance"], scope)

        assert "Index Only Scan using works_in_review" in str(await plan.fetchall())


async def test_the_most_rejected_come_first_within_the_period(world):
    world.configure()
    await reviewed(world, artist=1, published=90, rejected=10)
    await reviewed(world, artist=2, rejected=1)
    await reviewed(world, artist=3, rejected=8)
    start = world.clock.now()
    world.clock.advance(60)
    await reviewed(world, artist=4, rejected=20)

    found = await stats(world, limit=2, since=start, until=world.clock.now())

    assert [(each.id, each.rejected) for each in found.artists] == [("3", 8), ("2", 1)]
    assert (found.total.published, found.total.decided) == (90, 109)


async def test_a_block_takes_nine_refusals_in_any_spelling(world):
    world.configure()
    await reviewed(world, published=50)
    await reviewed(world, "few", rejected=8, expired=50, given_up=50)
    await reviewed(world, "wip", rejected=5)
    await reviewed(world, "WIP", rejected=3, refetched=1)

    assert [each.id for each in (await stats(world)).suggestions.tags] == ["WIP"]
    assert (await stats(world, blocks=(Block("tag", "wip"),))).suggestions.tags == []


async def test_suggestions_look_500_past_the_listed_tags(world):
    world.configure()
    for start in range(0, 510, 10):
        await reviewed(world, *(f"tag{start + n}" for n in range(10)), rejected=9)
    await reviewed(world, published=500)

    assert len((await stats(world, limit=3)).suggestions.tags) == 503
    for limit in (None, 2**63 - 1):
        assert len((await stats(world, limit=limit)).suggestions.tags) == 510


async def test_a_tag_that_does_no_worse_than_the_rest_is_not_blamed(world):
    world.configure()
    await reviewed(world, published=1, rejected=9)
    await reviewed(world, "common", published=9, rejected=81)

    assert (await stats(world)).suggestions.snippet is None


async def test_the_snippet_keeps_old_blocks_and_spares_search_tags(world):
    world.configure(target(tag=f"{TAG} sky"), blocklist={"tags": ["OLD"], "artists": ["7"]})
    await reviewed(world, published=50)
    for artist in (7, 8):
        await reviewed(world, TAG, "Sky", "old", HOSTILE, artist=artist, rejected=9)

    snippet = (await stats(world)).suggestions.snippet

    pasted = json.loads(f"{{{snippet}}}")
    assert pasted == {"blocklist": {"artists": ["7", "8"], "tags": ["OLD", HOSTILE]}}
    world.configure(target(tag=f"{TAG} sky"), **pasted)
    assert (await stats(world)).suggestions.snippet is None


async def test_every_scope_counts_only_its_own_tags(world):
    await world.start(routes=followed(world))
    days, reviews, random = [], [], Random(0)
    for _ in range(12):
        days.append(world.clock.now())
        for verdict in VERDICTS:
            tags, number = (
                random.sample(["sky", "sea", f"rare{len(days)}"], 2),
                random.randint(1, 3),
            )
            await reviewed(world, *tags, **{verdict: number})
            reviews += [(days[-1], tag, verdict) for tag in tags] * number
        world.clock.advance(80 * 86400)
    spans = set()

    for since, until in combinations([days[0] - timedelta(days=999), *days[::2], None], 2):
        found = await stats(world, limit=None, since=since, until=until)
        chosen = await world.projector.query("counted_span", **asdict(found.scope))
        spans |= {(each["start"], each["stop"]) for each in chosen}

        own = Counter(r[1:] for r in reviews if since <= r[0] and not (until and until <= r[0]))
        assert Counter({(t.id, v): getattr(t, v) for t in found.tags for v in VERDICTS}) == own
        assert {each.id for each in found.tags} == {tag for tag, _ in own}
    assert len(spans) > 10
    assert (await stats(world, since=days[0], target="other")).tags == []
