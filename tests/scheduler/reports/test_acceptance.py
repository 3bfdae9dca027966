"""Acceptance, and the blocks that it suggests."""

import json

import pytest

from pixrelay_scheduler.reports.acceptance import Acceptance, Counts, Scope, summarise
from tests.support.world import TAG, target

HOSTILE = '<script>"[/b]'


def rows(id, published, rejected):
    return [(id, id, "published", published), (id, id, "rejected", rejected)]


def suggested(world, *, tags=(), artists=(), overall=(50, 50)):
    counts = Counts(rows("art", *overall), list(tags), list(artists))
    scope = Scope(since=world.clock.now())
    return summarise(counts, scope, world.runtime.config, limit=1).suggestions


def test_the_bound_is_wilsons():
    # Newcombe (1998), table II: 81 of 263 gives 0.2553 to 0.3662.
    tally = Acceptance(id="", name="", decided=263, published=81, acceptance=None)

    assert tally.upper_bound == pytest.approx(0.3662, abs=1e-4)


def test_a_block_takes_nine_refusals_in_any_spelling(world):
    world.configure()
    undecided = [("few", "few", verdict, 50) for verdict in ("expired", "given_up", "pending")]
    tags = [*rows("few", 0, 8), *undecided, *rows("WIP", 0, 5), *rows("wip", 0, 4)]

    assert [each.id for each in suggested(world, tags=tags).tags] == ["wip"]


def test_a_tag_that_does_no_worse_than_the_rest_is_not_blamed(world):
    world.configure()

    assert suggested(world, tags=rows("common", 9, 81), overall=(10, 90)).snippet is None


def test_the_snippet_keeps_old_blocks_and_spares_search_tags(world):
    world.configure(target(tag=f"{TAG} sky"), blocklist={"tags": ["OLD"], "artists": ["7"]})
    tags = [row for tag in (TAG, "Sky", "old", HOSTILE) for row in rows(tag, 0, 20)]

    snippet = suggested(world, tags=tags, artists=[*rows("7", 0, 9), *rows("8", 0, 9)]).snippet

    pasted = json.loads(f"{{{snippet}}}")
    assert pasted == {"blocklist": {"artists": ["7", "8"], "tags": ["OLD", HOSTILE]}}
    world.configure(target(tag=f"{TAG} sky"), **pasted)
    assert suggested(world, tags=tags).snippet is None
