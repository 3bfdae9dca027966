"""The order of a scan, and the reasons for its candidates' fates."""

from datetime import date

import msgspec
import pytest

from pixrelay_scheduler.reports.order import order_of, reasons
from pixrelay_shared.config import Target
from pixrelay_shared.events.scan import Candidate, CandidatesScanned
from pixrelay_shared.events.values import WorkSummary

WORK = WorkSummary(id=1, type="illustration")
POPULAR = "search for 'sky', popular_desc"


def target(**keys):
    return msgspec.convert({"type": "illustration", "tag": "sky"} | keys, Target)


def scan(*candidates, source="", **more):
    listed = tuple(
        Candidate(**{"work": WORK, "score": 1, "fate": "picked"} | c) for c in candidates
    )
    return CandidatesScanned(
        slot_id="s", target_id="t", stage=0, source=source, candidates=listed, **more
    )


@pytest.mark.parametrize(
    ("source", "scores", "keys", "order"),
    [
        (POPULAR, (9, 5), {}, "search for 'sky', popular first, by score"),
        (POPULAR, (5, 9), {}, "search for 'sky', popular first"),
        (POPULAR, (9, 5), {"random": True}, "search for 'sky', popular first, then shuffled"),
        ("search for 'sky', date_asc", (9, 5), {}, "search for 'sky', oldest first"),
        ("day ranking of 2026-01-04", (9, 5), {}, "day ranking of 2026-01-04"),
        ("'sky' on 2026-01-04", (9, 5), {}, "'sky' on 2026-01-04, by score"),
    ],
)
def test_a_score_is_named_only_where_it_decided(source, scores, keys, order):
    scanned = scan(*({"score": each} for each in scores), source=source, day=date(2026, 1, 4))

    assert order_of(scanned, target(**keys)) == order


@pytest.mark.parametrize(
    ("rule", "keys", "shown"),
    [
        ("dates", {"startDate": "2026-01-01"}, "startDate is 2026-01-01"),
        ("maxPageCount", {"maxPageCount": 4}, "maxPageCount is 4"),
        (
            "requiredTags",
            {"candidateSelection": {"requiredTags": ["a", "b"]}},
            "requiredTags is a, b",
        ),
        ("excludeAI", {"excludeAI": True}, "excludeAI"),
        ("tag", {}, "tag"),
    ],
)
def test_a_filter_shows_its_threshold(rule, keys, shown):
    scanned = scan({"fate": "filtered", "rule": rule, "why": "no"})

    assert reasons(scanned, target(**keys), 1) == [f"no ({shown})"]


def test_what_an_earlier_release_recorded_reads_like_the_rest():
    scanned = scan(
        {"fate": "duplicate", "why": "it has been sent on this route before"},
        {"fate": "filtered", "rule": "minBookmarks", "why": "it has 1 bookmarks"},
    )

    assert reasons(scanned, target(minBookmarks=5), 1) == [
        "it was already taken for this route",
        "it has 1 bookmark (minBookmarks is 5)",
    ]


def test_picks_are_counted():
    said = reasons(scan(*[{}] * 22), target(), 22)

    assert [said[n - 1].split()[3] for n in (3, 4, 12, 22)] == ["third", "4th", "12th", "22nd"]
