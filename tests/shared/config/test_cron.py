from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixrelay_shared.config.cron import Cron, InvalidCron, UnknownZone

MINUTE = timedelta(minutes=1)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def fires(cron, after, count):
    return [after := cron.next_after(after) for _ in range(count)]


CHANGES = [
    ("America/New_York", utc("2026-03-08 07:00")),
    ("America/New_York", utc("2026-11-01 06:00")),
    ("Europe/Dublin", utc("2026-03-29 01:00")),
    ("Europe/Dublin", utc("2026-10-25 01:00")),
    ("Australia/Lord_Howe", utc("2026-04-04 15:00")),  # by half an hour
    ("Australia/Lord_Howe", utc("2026-10-03 15:30")),
    ("America/Havana", utc("2026-03-08 05:00")),  # at midnight
    ("America/Havana", utc("2026-11-01 05:00")),
    ("Pacific/Apia", utc("2011-12-30 10:00")),  # a whole day is skipped
]


@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_the_clocks_do_change_where_these_tests_look(zone, change):
    before, after = (moment.astimezone(ZoneInfo(zone)) for moment in (change - MINUTE, change))

    assert before.utcoffset() != after.utcoffset()


def test_a_repeated_hour_fires_once():
    cron = Cron("30 * * * *", "America/New_York")

    assert fires(cron, utc("2026-11-01 05:00"), 2) == [
        utc("2026-11-01 05:30"),
        utc("2026-11-01 07:30"),
    ]


def test_a_skipped_time_fires_once_when_the_gap_ends():
    cron = Cron("15,45 2 * * *", "America/New_York")

    assert fires(cron, utc("2026-03-08 00:00"), 2) == [
        utc("2026-03-08 07:00"),
        utc("2026-03-09 06:15"),
    ]


def test_a_sixth_field_gives_the_seconds():
    cron = Cron("20 0 10 * * *", "Asia/Tokyo")

    assert cron.next_after(utc("2026-01-01 01:00:19.999")) == utc("2026-01-01 01:00:20")
    assert cron.crontab_fields == "0 10 * * *"


def fires_by_watching_the_clock(minutes, hours, zone, start, end):
    """Each minute, fire if the clock has passed a matching wall time that it never showed."""
    latest = start.astimezone(zone).replace(tzinfo=None)
    for step in range(1, (end - start) // MINUTE):
        now, due = start + step * MINUTE, False
        while latest < now.astimezone(zone).replace(tzinfo=None):
            latest += MINUTE
            due |= latest.minute in minutes and latest.hour in hours
        if due:
            yield now


@settings(deadline=None, max_examples=200)
@given(
    place=st.sampled_from(CHANGES),
    minutes=st.sets(st.sampled_from([0, 1, 15, 29, 30, 45, 59]), min_size=1),
    hours=st.sets(st.sampled_from([23, 0, 1, 2, 3]), min_size=1),
    offset=st.integers(-150, 150),
    nudge=st.sampled_from([0, 1e-6, -1e-6, 1, -1, 30]),
)
def test_both_directions_agree_with_a_watcher_of_the_clock(place, minutes, hours, offset, nudge):
    zone, change = place
    cron = Cron(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zone)
    moment = change + timedelta(minutes=offset, seconds=nudge)
    around = timedelta(hours=29)

    seen = list(
        fires_by_watching_the_clock(minutes, hours, cron.zone, change - around, change + around)
    )

    assert cron.next_after(moment) == min(fire for fire in seen if fire > moment)
    assert cron.last_at_or_before(moment) == max(fire for fire in seen if fire <= moment)


@settings(deadline=None)
@given(
    place=st.sampled_from(CHANGES),
    expression=st.sampled_from(["*/7 * * * * *", "* * * * *", "30 30 1,2 * * SUN", "0 0 L * *"]),
    offset=st.floats(-7200, 7200),
)
def test_no_fire_lies_between_the_last_and_the_next(place, expression, offset):
    cron, moment = Cron(expression, place[0]), place[1] + timedelta(seconds=offset)

    last, following = cron.last_at_or_before(moment), cron.next_after(moment)

    assert last <= moment < following
    assert cron.next_after(last) == following
    assert cron.last_at_or_before(following) == following


@pytest.mark.parametrize("expression", ["", "* * * *", "0 24 * * *", "0 0 31 4 *", "0 0 * * 1#2/2"])
def test_a_bad_expression_is_refused(expression):
    with pytest.raises(InvalidCron):
        Cron(expression, "UTC")


@pytest.mark.parametrize("zone", ["", "Asia", "../etc/passwd", "UTC+8", "zone.tab"])
def test_a_bad_zone_is_refused(zone):
    with pytest.raises(UnknownZone):
        Cron("* * * * *", zone)
