"""Cron expressions as other programs take them, and as people type them."""

from datetime import UTC, datetime

import pytest

from pixrelay_shared.config.cron import Cron, InvalidCron

WEDNESDAY_NOON = datetime(2026, 1, 7, 12, tzinfo=UTC)


def fires(expression, count, form):
    cron, moment = Cron(expression, "UTC"), WEDNESDAY_NOON
    return " ".join(f"{(moment := cron.next_after(moment)):{form}}" for _ in range(count))


@pytest.mark.parametrize(
    ("expression", "form", "expected"),
    [
        ("0 9 * * sat-sun", "%a", "Sat Sun Sat"),
        ("0 22-2 * * *", "%H", "22 23 00 01 02 22"),
        ("0 9 * * 5-1", "%a", "Fri Sat Sun Mon Fri"),
        ("0 9 * * 7-2", "%a", "Sun Mon Tue Sun"),
        ("0 9 * * MON-SUN", "%a", "Thu Fri Sat Sun Mon Tue Wed"),
        ("0 9 * * fri-tue/2", "%a", "Fri Sun Tue Fri"),
        ("0 9 1 nov-feb *", "%b", "Feb Nov Dec Jan Feb"),
        ("0 9 30-2 * *", "%b%d", "Jan30 Jan31 Feb01 Feb02 Mar01"),
        ("50-10/10 13 * * *", "%M", "00 10 50 00"),
        ("0 21-3/3,13 * * *", "%H", "13 21 00 03 13"),
        ("30 0 23-0 * * *", "%H:%M:%S", "23:00:30 00:00:30 23:00:30"),
        ("0 9 * * Saturday-Sunday", "%a", "Sat Sun Sat"),
        ("0 9 * March tues,thurs", "%b%d", "Mar03 Mar05 Mar10"),
        ("0 9 * * mon, fri", "%a", "Fri Mon Fri"),
        ("0 9 ? * mon", "%a", "Mon Mon"),
        ("0 0 9 ? * MON#2", "%b%d", "Jan12 Feb09"),
        ("\uff10\u3000\uff19 \uff0a * sat\u2013sun", "%a%H", "Sat09 Sun09"),
        ("'0 9\u301c10 * * *'\u200b", "%H", "09 10 09"),
        ("@midnight", "%a%H", "Thu00 Fri00"),
        ("@Annually", "%Y-%m-%d", "2027-01-01"),
    ],
)
def test_a_spelling_fires_when_its_author_means(expression, form, expected):
    assert fires(expression, len(expected.split()), form) == expected


def test_the_crontab_gets_a_spelling_that_it_knows():
    assert Cron("0 22-2 ? * Saturday-sun", "UTC").crontab_fields == "0 22,23,0,1,2 * * 6,0"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 25-2 * * *", "bad hour"),
        ("0 22-2/0 * * *", "bad hour"),
        ("0 9 * * sunny", "bad day-of-week"),
        ("0 0 9 ? * 2", "write their names"),
        ("CRON_TZ=Asia/Tokyo 0 9 * * *", "the key timezone"),
        ("@reboot", "number of fields"),
    ],
)
def test_a_mistake_or_an_ambiguity_is_named(expression, words):
    with pytest.raises(InvalidCron, match=words):
        Cron(expression, "UTC")
