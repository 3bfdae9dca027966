"""The client and the simulator agree with real-shaped replies: our own, and others' recordings."""

import json
import re
from datetime import timedelta
from functools import partial

import httpx
import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.pixiv import decode, errors
from pixrelay_scheduler.pixiv.classify import Reply, api_failure, token_failure
from pixrelay_scheduler.pixiv.oauth import decode_grant
from tests.scheduler.pixiv.raw import ask_for_token, logged_in
from tests.scheduler.pixiv.replies import REPLIES
from tests.support.paths import OUTSIDE_DATA
from tests.support.samples import own_and_outside, read_json

RECORDINGS = OUTSIDE_DATA / "pixiv"

LISTINGS = {
    "illust_ranking": "/v1/illust/ranking?mode=week",
    "illust_ranking_empty": "/v1/illust/ranking?mode=day&date=2026-01-05",
    "novel_ranking": "/v1/novel/ranking?mode=week",
    "novel_series": "/v2/novel/series?series_id=5001",
    "popular_preview_illust": "/v1/search/popular-preview/illust?word=landscape",
    "popular_preview_novel": "/v1/search/popular-preview/novel?word=landscape",
    "search_illust": "/v1/search/illust?word=landscape",
    "search_novel": "/v1/search/novel?word=landscape",
    "user_illusts": "/v1/user/illusts?user_id=1001",
    "user_novels": "/v1/user/novels?user_id=1001",
}
# Each with its path, a fact that decoding gives, and that fact in our reply and in the recording.
OTHERS = {
    "autocomplete": (
        "/v2/search/autocomplete?word=land",
        lambda b: len(decode.autocomplete(b)),
        2,
        8,
    ),
    "illust_detail": ("/v1/illust/detail?illust_id=1", lambda b: illust(b).bookmarks, 640, 2196),
    "illust_detail_hidden": (
        "/v1/illust/detail?illust_id=3",
        lambda b: illust(b).visible,
        False,
        False,
    ),
    "ugoira_illust": ("/v1/illust/detail?illust_id=4", lambda b: illust(b).is_ugoira, True, True),
    "ugoira_metadata": (
        "/v1/ugoira/metadata?illust_id=4",
        lambda b: len(decode.ugoira(b).frames),
        5,
        16,
    ),
    "novel_detail": (
        "/v2/novel/detail?novel_id=5",
        lambda b: decode.detail("novel", b).views,
        5120,
        17321,
    ),
    "novel_webview_object": (
        "/webview/v2/novel?id=5",
        lambda b: list(decode.novel_text(b"novel: " + b).embedded_illusts),
        ["501"],
        ["116524244"],
    ),
    "oauth_token_2019": ("/auth/token", lambda b: decode_grant(b).expires_in, 2700, 3600),
}
ERRORS = {
    "error_access_restricted": ((400, 403), errors.Forbidden),
    "error_private": ((200, 400, 403), errors.Forbidden),
    "error_no_endpoint": ((404,), errors.BadReply),
    "error_not_found": ((404,), errors.NotFound),
    "error_offset": ((400,), errors.OffsetLimit),
    "error_rate_limit": ((403, 429), errors.RateLimited),
    "error_token_expired": ((400,), errors.TokenRejected),
    "error_token_missing": ((400,), errors.TokenRejected),
    "oauth_error_code_expired": ((400,), errors.AuthFailed),
    "oauth_error_refresh_token": ((400,), errors.AuthFailed),
}
WRAPPERS = {"ugoira_illust": "illust", "ugoira_metadata": "ugoira_metadata"}  # stripped at origin

illust = partial(decode.detail, "illustration")


def recorded(name):
    body = read_json(RECORDINGS / f"{name}.json")
    return {WRAPPERS[name]: body} if name in WRAPPERS else body


with_replies = own_and_outside("reply_of", REPLIES.get, recorded)


def shape(value, path=""):
    """Return every key's path with its type, and with a note where it is null or empty."""
    found = {path} if value is None else {path, f"{path}: {type(value).__name__}"}
    if value in (None, [], {}):
        found.add(f"{path} can be {value}")
    if isinstance(value, list):
        return found.union(*(shape(item, f"{path}[]") for item in value))
    if isinstance(value, dict):
        inner = (shape(item, f"{path}.{'N' if k.isdigit() else k}") for k, item in value.items())
        return found.union(*inner)
    return found


def classified(name, status, body):
    classify = partial(token_failure, credential="token") if "oauth" in name else api_failure
    headers = httpx.Headers({"server": "cloudflare"})
    return type(classify(Reply(status, headers, json.dumps(body).encode())))


@pytest.fixture
def http(pixiv, clock):
    """A catalogue with one of everything that the recordings show, and two pages of each list."""
    common = {"created": clock.now() - timedelta(days=3), "tags": [("landscape", "風景")]}
    series = {"series": {"id": 9, "title": "Views"}}
    for _ in range(30):
        pixiv.add_illust(bookmarks=1, **common | {"created": clock.now() - timedelta(days=4)})
        pixiv.add_novel(bookmarks=1, **common | {"created": clock.now() - timedelta(days=4)})
    pixiv.add_illust(id=1, **common)
    pixiv.add_illust(id=2, pages=2, raw_overrides=series, **common)
    pixiv.add_illust(id=3, visible=False, **common)
    pixiv.add_ugoira(id=4, **common)
    pixiv.add_novel(id=5, text="[pixivimage:1]", series="Rivers", **common)
    with logged_in(pixiv) as client:
        yield client


def test_every_reply_is_covered():
    assert REPLIES.keys() == {*LISTINGS, *OTHERS, *ERRORS}


@pytest.mark.outside_data
def test_our_replies_have_the_shapes_of_the_recordings():
    names = [path.stem for path in RECORDINGS.glob("*.json")]

    differences = {name: shape(REPLIES[name]) ^ shape(recorded(name)) for name in names}

    assert differences == {name: set() for name in REPLIES}


@with_replies
@pytest.mark.parametrize("name", LISTINGS)
def test_a_listing_decodes_whole(reply_of, name):
    body = reply_of(name)
    type, key = ("novel", "novels") if "novel" in name else ("illustration", "illusts")

    page = decode.listing(type, json.dumps(body).encode())

    assert [(w.id, w.title, w.created.isoformat(), w.page_count) for w in page.works] == [
        (w["id"], w["title"], w["create_date"], w["page_count"]) for w in body[key]
    ]
    assert page.next_url == body.get("next_url")


@with_replies
@pytest.mark.parametrize("name", OTHERS)
def test_a_reply_decodes(reply_of, name):
    _, fact, in_ours, in_recording = OTHERS[name]
    body = json.dumps(reply_of(name)).encode()

    assert api_failure(Reply(200, httpx.Headers(), body)) is None
    assert fact(body) == (in_recording if reply_of is recorded else in_ours)


@with_replies
@pytest.mark.parametrize("name", ERRORS)
def test_an_error_is_classified(reply_of, name):
    statuses, error = ERRORS[name]

    assert {classified(name, status, reply_of(name)) for status in statuses} == {error}


@with_replies
@pytest.mark.parametrize("name", [*LISTINGS, *OTHERS])
def test_the_simulator_sends_every_key_with_its_type(pixiv, http, reply_of, name):
    path = LISTINGS.get(name) or OTHERS[name][0]

    reply = ask_for_token(http, pixiv.refresh_token) if "oauth" in name else http.get(path)

    text = reply.text.split("novel: ")[1].split(",\n")[0] if "webview" in name else reply.text
    missing = shape(reply_of(name)) - shape(json.loads(text))
    # Pixiv itself leaves this key out of most works.
    assert {
        key for key in missing if not re.search("restriction_attributes| can be ", key)
    } == set()


@pytest.fixture
def simulated_errors(pixiv, http):
    replies = {
        "error_no_endpoint": http.get("/v1/novel/text?novel_id=5"),
        "error_not_found": http.get("/v1/illust/detail?illust_id=99"),
        "error_offset": http.get("/v1/search/illust?word=a&offset=5010"),
        "error_token_missing": http.get("/v1/x", headers={"Authorization": ""}),
        "oauth_error_refresh_token": ask_for_token(http, "wrong"),
    }
    pixiv.expire_tokens()
    replies["error_token_expired"] = http.get("/v1/x")
    pixiv.inject(Fault.rate_limit())
    replies["error_rate_limit"] = http.get("/v1/x")
    return replies


def test_the_simulators_errors_have_pixivs_shapes_and_meanings(simulated_errors):
    for name, reply in simulated_errors.items():
        assert shape(reply.json()) == shape(REPLIES[name])
        assert classified(name, reply.status_code, reply.json()) is ERRORS[name][1]


@pytest.mark.outside_data
def test_the_simulator_words_its_errors_as_pixiv_does(simulated_errors):
    bodies = {name: reply.json() for name, reply in simulated_errors.items()}

    assert bodies == {name: recorded(name) for name in bodies}
