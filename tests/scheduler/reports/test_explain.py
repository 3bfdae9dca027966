"""Naming the work to explain."""

import pytest

from pixrelay_scheduler.reports.works import parse_work
from pixrelay_shared.errors import UsageError


@pytest.mark.parametrize(
    ("text", "work"),
    [
        ("12", (None, 12)),
        ("https://www.pixiv.net/artworks/12#1", ("illustration", 12)),
        ("www.pixiv.net/member_illust.php?mode=medium&illust_id=12", ("illustration", 12)),
        ("https://www.pixiv.net/novel/show.php?id=12", ("novel", 12)),
    ],
)
def test_a_work_is_an_id_or_a_url(text, work):
    assert parse_work(text) == work


@pytest.mark.parametrize("text", ["", "12a", "pixiv.net/users/12", "pixiv.net/novel/series/12"])
def test_anything_else_names_no_work(text):
    with pytest.raises(UsageError, match="names no work"):
        parse_work(text)
