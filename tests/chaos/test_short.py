from collections import Counter
from datetime import UTC, datetime
from random import Random
from types import SimpleNamespace

import pytest

from pixrelay_shared.events.feed import FeedAdvanced, ListPosition
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.values import WorkSummary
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


def test_a_run_without_its_feeds_or_a_command_does_not_pass():
    assert len(report.left_out([], Counter(send=3, block=1))) == 2


@pytest.mark.parametrize(("fate", "is_lost"), [("passed_over", True), ("filtered", False)])
def test_a_work_that_a_feed_only_listed_and_keeps_no_more_is_lost(fate, is_lost):
    now = datetime(2026, 1, 5, tzinfo=UTC)
    work = WorkSummary(id=1, type="illustration", author_id=7, created=now)
    listed = (Candidate(work=work, score=0, fate=fate),)
    position = ListPosition(list_id=7, since=now, read_through=now)
    events = [
        CandidatesScanned(slot_id="s", target_id="t", stage=0, source="", candidates=listed),
        FeedAdvanced(target_id="t", ran_at=now, positions=(position,)),
    ]

    found = report.forgotten([SimpleNamespace(event=each) for each in events], [work])

    assert bool(found) == is_lost
