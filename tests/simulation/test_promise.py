from collections import Counter

import pytest
import structlog

from tests.simulation.scenario import simulate

SEEDS, PARTS = 1000, 4


@pytest.fixture(autouse=True)
def quiet():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(50))
    yield
    structlog.reset_defaults()


@pytest.mark.parametrize("part", range(PARTS))
def test_nothing_is_lost_or_doubled(part):
    faults, reviews = Counter(), 0
    for seed in range(part, SEEDS, PARTS):
        run = simulate(seed)

        assert run.violations == [], f"to see it again: python -m tests.simulation {seed}"
        faults.update(fault.partition(":")[0] for _, _, fault in run.faults)
        reviews += run.reviews

    # Or the seeds would prove nothing.
    assert len(faults) == 10, faults
    assert reviews > 2 * SEEDS / PARTS


def test_a_seed_gives_the_same_run_again():
    def trace(seed):
        run = simulate(seed)
        return [(record.time, record.subject, record.type) for record in run.records], run.faults

    assert all(trace(seed) == trace(seed) for seed in range(10))


@pytest.mark.parametrize("removed", ["has_fences", "has_keys"])
def test_without_a_defence_the_checks_report_a_work_reviewed_twice(removed):
    runs = (simulate(seed, **{removed: False}) for seed in range(SEEDS))

    assert any("doubled: work" in each for run in runs for each in run.violations)
