import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pixrelay_scheduler.pixiv import decode
from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.pixiv.models import Malformed, Tag

PICTURE = "https://i.pximg.net/a.png"
ENTRY = {"id": 1, "meta_single_page": {"original_image_url": PICTURE}}
KEYS = [
    *("id", "title", "caption", "type", "user", "name", "tags", "create_date", "page_count"),
    *("visible", "x_restrict", "series", "image_urls", "large", "meta_pages", "meta_single_page"),
    *("total_view", "total_bookmarks", "illust_ai_type", "translated_name"),
]

any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("1aあ\0\ud800", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3)
    ),
    max_leaves=6,
)


def listing(*entries):
    return decode.listing("illustration", json.dumps({"illusts": entries}).encode())


@given(st.dictionaries(st.sampled_from(KEYS), any_json, max_size=6), any_json)
@settings(deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow])
def test_no_entry_can_fail_its_neighbour_or_yield_unstorable_text(damage, junk):
    page = listing(ENTRY | damage, junk, ENTRY | {"id": 2})

    assert len(page.works) + len(page.malformed) == 3
    assert page.works[-1].id == 2
    assert b"\\u0000" not in msgspec.json.encode(page)


@pytest.mark.parametrize(
    ("given", "field", "value"),
    [
        ({"id": "12"}, "id", 12),
        ({"title": "a\0b\ud83d"}, "title", "ab\ufffd"),
        ({"title": 2026}, "title", "2026"),
        ({"tags": [None, "sky", {"name": ""}, {"name": "sea"}]}, "tags", (Tag("sky"), Tag("sea"))),
        ({"total_bookmarks": -5}, "bookmarks", 0),
        ({"bookmark_count": "8"}, "bookmarks", 8),
        ({"total_view": 10**30}, "views", 0),
        ({"create_date": "0000-00-00 00:00:00"}, "created", None),
        ({"create_date": "0001-01-01T00:00:00+09:00"}, "created", None),
        ({}, "x_restrict", None),
        ({"series": {}}, "series_title", None),
        ({"user": None}, "visible", True),
        ({"user": {"id": 0}}, "visible", False),
        (
            {"image_urls": {"large": "https://s.pximg.net/common/images/limit_r18_360.png"}},
            "visible",
            False,
        ),
    ],
)
def test_odd_fields(given, field, value):
    [work] = listing(ENTRY | given).works

    assert getattr(work, field) == value


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"id": None}, Malformed(None, "the entry has no id")),
        ({"id": True}, Malformed(None, "the entry has no id")),
        ({"page_count": 3}, Malformed(1, "only 1 of 3 pages have an image URL")),
        (
            {"meta_pages": [{"image_urls": {"large": PICTURE}}, None]},
            Malformed(1, "only 1 of 2 pages have an image URL"),
        ),
    ],
)
def test_a_work_needs_an_id_and_all_its_pages(given, expected):
    assert listing(ENTRY | given).malformed == (expected,)


def test_invalid_utf8_and_raw_control_characters_cost_no_work():
    body = b'{"novels": [{"id": 1, "title": "a\xff\x00\tb"}]}'

    assert decode.listing("novel", body).works[0].title == "a\ufffd\tb"


@pytest.mark.parametrize("frames", [[], None, [{"file": "0.jpg"}], [{"delay": 10}]])
def test_an_ugoira_without_complete_timing_is_a_bad_reply(frames):
    body = {"ugoira_metadata": {"zip_urls": {"medium": PICTURE}, "frames": frames}}

    with pytest.raises(BadReply, match="frame"):
        decode.ugoira(json.dumps(body).encode())
