from random import Random

from tests.chaos import plan, report
from tests.chaos.run import run


def test_nothing_is_lost_or_doubled_when_each_kind_of_fault_strikes_once(tmp_path):
    result = run(tmp_path, seed=1, slots=12, faults=len(plan.KINDS), kinds=plan.KINDS)

    assert result.violations == [], f"{result}\nThe logs are in {tmp_path}"
    assert result.figures["Faults"] == dict.fromkeys(plan.KINDS, 1)
    assert min(result.figures["Messages in chats"].values()) >= 2


def test_a_seed_fixes_the_plan():
    def planned(seed):
        return plan.strikes(Random(seed), plan.KINDS, slots=200, faults=100)

    assert len(planned(1)) == 100
    assert planned(1) == planned(1) != planned(2)


def test_a_run_that_delivers_nothing_does_not_pass():
    assert report.too_few_deliveries([], {"s0@2026-01-05T0200"})
