from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pixrelay_scheduler.reports.moments import parse_moment

TOKYO = ZoneInfo("Asia/Tokyo")


@pytest.mark.parametrize("text", ["2026-03-01", " 2026/3/1 ", "2026年3月1日", "20260301"])
def test_a_day_is_read_as_people_write_it(text):
    assert parse_moment(text, name="--since", zone=TOKYO) == datetime(2026, 2, 28, 15, tzinfo=UTC)


def test_yesterday_starts_at_a_midnight_of_the_zone():
    start = parse_moment("Yesterday", name="--since", zone=TOKYO).astimezone(TOKYO)

    assert (start.hour, start.minute) == (0, 0)
    assert timedelta(days=1) <= datetime.now(UTC) - start < timedelta(days=2, minutes=1)
