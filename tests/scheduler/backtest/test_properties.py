"""A backtest against real runs on the same simulated Pixiv. BACKTEST_SEEDS=200 tries more."""

import json
import os
from collections import Counter

import pytest

from pixrelay_scheduler.backtest.changes import read_changes
from pixrelay_scheduler.backtest.run import backtest
from tests.scheduler.backtest.histories import FILTERS, simulate

SEEDS = range(int(os.environ.get("BACKTEST_FIRST", 0)), int(os.environ.get("BACKTEST_SEEDS", 4)))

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
    print(counts)
    assert counts["picked"] >= 15 * len(pairs)


async def test_a_changed_filter_gives_the_picks_of_a_real_run_unless_it_says_unknown(pairs):
    counts = Counter()
    for seed, ((key, value), without, with_it) in pairs.items():
        usual = {"excludeAI": seed % 8 == 2, "limit": 1 + (seed % 8 == 2)}.get(key)
        for history, other, to in ((without, with_it, value), (with_it, without, usual)):
            changes = read_changes(history.config, [f"targets.art.{key}={json.dumps(to)}"])

            result = await backtest(history.log, changes)

            for each in result.slots:
                counts[each.status] += 1
                counts[key, each.status] += 1
                if each.status != "unknown":
                    real = other.picks[each.slot_id, each.target_id]
                    assert ids(each.trial) == real, f"seed {seed}, {key}={to}: {each}"
                else:
                    assert each.trial is None
                    assert each.why_unknown
                    counts["why", each.why_unknown[:22]] += 1
    print(*sorted(map(str, counts.items())), sep="\n")
    slots = counts["same"] + counts["changed"] + counts["unknown"]
    assert counts["changed"] >= 0.1 * slots
    assert counts["unknown"] <= 0.25 * slots
