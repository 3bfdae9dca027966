"""A backtest against real runs on the same simulated Pixiv. BACKTEST_SEEDS=200 tries more."""

import json
import os
from collections import Counter

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.run import backtest
from pixrelay_shared.events.scan import CandidatesScanned
from tests.scheduler.backtest.histories import FILTERS, simulate
from tests.scheduler.selection.test_topics import topic
from tests.support.memory import MemoryLog
from tests.support.seasons import Season
from tests.support.verdicts import ON, followed, give_verdicts

SEEDS = range(int(os.environ.get("BACKTEST_FIRST", 0)), int(os.environ.get("BACKTEST_SEEDS", 4)))

pytestmark = pytest.mark.timeout(600 + 60 * len(SEEDS))

_histories = {}


@pytest.fixture
async def pairs(tmp_path, database_url):
    """For each seed: a filter, a week without it, and the same week with it."""
    for seed in (each for each in SEEDS if each not in _histories):
        change = FILTERS[seed % len(FILTERS)]
        runs = [await simulate(seed, each, tmp_path, database_url) for each in (None, change)]
        _histories[seed] = change, *runs
    return _histories


def ids(picks):
    return {each.work.id for each in picks}


async def test_the_unchanged_config_gives_exactly_the_real_picks(pairs):
    counts = Counter()
    for seed, (_, *histories) in pairs.items():
        for history in histories:
            result = await backtest(history.log, read_changes(history.config, []))

            found = {(each.slot_id, each.target_id): ids(each.trial) for each in result.slots}
            assert found == history.picks, f"seed {seed}"
            for each in result.slots:
                # Only a feed is taken over. The rules themselves must give every other pick.
                is_feed = history.config.targets_of(None)[each.target_id].is_feed
                assert each.is_replayed or is_feed or each.has_failed, f"seed {seed}: {each}"
                counts["picked"] += bool(each.trial) and each.is_replayed
    assert counts["picked"] >= 15 * len(pairs)


@pytest.mark.parametrize("order", [{}, {"random": True}, {"learnFromReviews": ON}])
async def test_so_it_does_where_slots_remember_works_that_change(world, order):
    keys = {"limit": 2, "minBookmarks": 60, "excludeAI": True} | order
    await world.start(topic(**keys, noMatchPolicy={"lookbackDays": 3}), routes=followed(world))
    await give_verdicts(world)
    await Season(world, days=3, per_day=12, seed=1).run(3, hours=(0, 5, 10))

    result = await backtest(world.log, read_changes(world.runtime.config, []))

    assert any(c.seen_at for scan in world.log.events(CandidatesScanned) for c in scan.candidates)
    assert [each.is_replayed for each in result.slots] == [True] * 9


async def compare(pairs, stored=lambda log: log):
    """Try each week under the other's config, and count the slots by status and by key."""
    counts = Counter()
    for seed, ((key, value), without, with_it) in pairs.items():
        art = without.config.targets_of(None)["art"]
        usual = {"excludeAI": art.exclude_ai, "limit": art.limit}.get(key)
        for history, other, to in ((without, with_it, value), (with_it, without, usual)):
            changes = read_changes(history.config, [f"targets.art.{key}={json.dumps(to)}"])
            for each in (await backtest(stored(history.log), changes)).slots:
                counts.update(["slots", each.status, f"{key}: {each.status}"])
                if each.status == "unknown":
                    assert each.trial is None
                    assert each.why_unknown
                else:
                    real = other.picks[each.slot_id, each.target_id]
                    assert ids(each.trial) == real, f"seed {seed}, {key}={to}: {each}"
    print(*sorted(counts.items()), sep="\n")  # -s shows them
    return counts


async def test_a_changed_filter_gives_the_picks_of_a_real_run_unless_it_says_unknown(pairs):
    counts = await compare(pairs)

    assert counts["changed"] >= 0.1 * counts["slots"]
    assert counts["unknown"] <= 0.2 * counts["slots"]


async def test_so_it_does_on_what_0_1_0_would_have_recorded(pairs):
    counts = await compare(pairs, as_0_1_0)

    assert counts["minBookmarks: changed"] >= 3
    assert counts["minBookmarks: unknown"] < counts["minBookmarks: same"]


def as_0_1_0(log):
    older = MemoryLog(None)
    for record in log.records:
        if isinstance(scan := record.event, CandidatesScanned):
            bare = {"pages": 0, "kind": None, "rating": 0, "is_ai": False}
            candidates = [replace(c, work=replace(c.work, **bare)) for c in scan.candidates]
            record = replace(record, event=replace(scan, candidates=candidates, reading=None))
        older.records.append(record)
    return older
