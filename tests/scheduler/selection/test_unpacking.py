"""A work that is rebuilt from a scan has what the rules read, and sums up as it was recorded."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import asdict, replace

from pixrelay_scheduler.pixiv.models import DECLARED_AI, Tag, Work
from pixrelay_scheduler.selection.reading import unpack
from pixrelay_shared.events.scan import Reading

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
WORK = Work(
    id=7,
    type="illustration",
    is_manga=True,
    title="坂道",
    author="絵描き",
    author_id=3,
    tags=(Tag("風景", "landscape"), Tag("空")),
    created=NOON,
    bookmarks=40,
    views=900,
    x_restrict=1,
    ai_type=DECLARED_AI,
    page_count=4,
)


@pytest.mark.parametrize(
    ("read", "own"),
    [
        ({}, {}),
        ({"hidden": (8,), "mentions": {8: ("海",)}}, {}),
        ({"hidden": (7,)}, {"visible": False}),
        ({"mentions": {7: ("海", "山")}}, {"caption": "海\n山"}),
        ({}, {"seen_at": NOON}),
    ],
)
def test_a_work_is_rebuilt_as_it_was_read(read, own):
    reading = Reading(translations={"風景": "landscape"}, **read)

    rebuilt = unpack(WORK.summary, reading, own.get("seen_at"))

    assert asdict(replace(WORK, **own)).items() <= asdict(rebuilt).items()
    assert rebuilt.summary == WORK.summary


def test_a_work_recorded_without_its_pages_counts_as_one_page():
    assert unpack(replace(WORK.summary, pages=0), Reading()).summary.pages == 1
