from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixrelay_scheduler.media.names import file_name, sent_name
from pixrelay_scheduler.pixiv.models import Work
from pixrelay_scheduler.slots.variables import short_count, work_variables
from pixrelay_shared.config import TEMPLATE_VARIABLES, TOKYO
from pixrelay_shared.events.request import DeliveryRequested


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, "0"), (999, "999"), (1000, "1k"), (1250, "1.3k"), (9999, "10k"), (34567, "3.5w")],
)
def test_counts_are_shortened_with_ties_rounded_up(count, text):
    assert short_count(count) == text


@pytest.mark.parametrize(
    ("rating", "expected"),
    [
        (0, ("false", "0", "all-ages", "AllAges")),
        (2, ("true", "2", "R-18G", "R18G")),
        (7, ("true", "7", "unknown(7)", "XRestrict7")),
        (None, ("false", "", "unknown", "")),
    ],
)
def test_the_age_rating_has_four_spellings(rating, expected):
    values = work_variables(Work(id=1, type="novel", x_restrict=rating), ranking_date=None)

    names = ("spoiler", "xRestrict", "xRestrictLabel", "xRestrictTag")
    assert tuple(values[name] for name in names) == expected


def test_a_series_novel_is_titled_with_its_series_and_dated_in_japan():
    created = datetime(2026, 1, 5, 0, 30, tzinfo=TOKYO)
    novel = Work(id=7, type="novel", title="春", series_title="四季", created=created)

    values = work_variables(novel, ranking_date=date(2026, 1, 4))

    assert values["displayTitle"] == "《四季》 春"
    assert values["link"] == "https://www.pixiv.net/novel/show.php?id=7"
    assert (values["publishedDate"], values["rankingDate"]) == ("2026-01-05", "2026-01-04")


async def test_a_request_carries_every_documented_variable(world):
    world.add()
    await world.start()

    await world.run()

    [request] = world.log.events(DeliveryRequested)
    variables = request.parcel.variables
    assert variables.keys() == set(TEMPLATE_VARIABLES)
    assert variables["occurrenceAt"] == "2026-01-05T02:00:00.000Z"
    assert (variables["slotName"], variables["slotDate"]) == ("10:00", "2026-01-05")


@given(st.text(st.characters(exclude_categories=["Cs"]), max_size=300))
def test_any_title_gives_a_short_name_that_is_no_path_and_keeps_its_page(title):
    name = file_name(123, title, "_12.png")

    assert name.startswith("123_")
    assert name.endswith("_12.png")
    assert len(sent_name(f"{name}.preview.jpg").encode()) < 200
    assert not set(name) & set('/\\"\r\n\0')
