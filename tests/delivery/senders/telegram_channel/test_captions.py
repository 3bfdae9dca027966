import unicodedata
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pixrelay_delivery.senders.telegram_channel.captions import caption, hashtag
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import DeliveryId, Parcel, WorkSummary
from tests.support.rigs.bot_api import entities_of, text_of

LINK, ARTIST = "https://www.pixiv.net/artworks/7", "https://www.pixiv.net/users/9"
USUAL = "{{title}}\n{{author}}\n{{workTags}}\n{{link}}"


def shown(template=USUAL, tags=("空",), **values):
    """The caption's text and its links, as Telegram takes them."""
    variables = {"title": "海", "author": "Aoi", "link": LINK} | values
    request = DeliveryRequested(
        delivery=DeliveryId(route="bot", lane="work", slot_id="", target_id="", item=""),
        idempotency_key="key",
        at=datetime.now(UTC),
        work=WorkSummary(id=7, type="illustration", author_id=9, tags=tuple(tags)),
        parcel=Parcel(files=(), variables=variables),
    )
    sent = msgspec.to_builtins(caption(template, request))
    text = text_of(sent, "caption")
    return text, [(each["text"], each["url"]) for each in entities_of(sent, text)]


def test_the_title_links_to_the_work_and_the_author_to_their_page():
    assert shown(title="🌊𠮷") == (f"🌊𠮷\nAoi\n#空\n{LINK}", [("🌊𠮷", LINK), ("Aoi", ARTIST)])


@pytest.mark.parametrize(
    "title", ["<b>x</b> &amp;", "*a* _b_ [c](d)", "@everyone /ban t.me/spam", "{{link}} #{{tag}}"]
)
def test_a_title_stays_text_and_all_of_it_leads_to_the_work(title):
    assert shown("{{title}}", title=title) == (title, [(title, LINK)])


def test_a_title_cannot_add_a_line_or_reverse_what_follows():
    assert shown("{{title}}", title="a\r\nb\u202ec\ud83d")[0] == "a b c"


@pytest.mark.parametrize(
    ("tag", "spelt"),
    [
        ("風景", "#風景"),
        ("R-18", "#R_18"),
        ("Fate/Grand Order", "#Fate_Grand_Order"),
        ("ブルー・アワー", "#ブルー_アワー"),
        ("ｶﾞﾗｽ１００users入り", "#ガラス100users入り"),
        ("#空(夕方)!", "#空_夕方"),
        ("2024", "#tag_2024"),
        ("☆🌊", ""),
    ],
)
def test_a_tag_is_spelt_as_a_hashtag(tag, spelt):
    assert hashtag(tag) == spelt


@settings(deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text())
def test_telegram_links_every_hashtag_whole(tag):
    if name := hashtag(tag)[1:]:
        kinds = {unicodedata.category(each) for each in name.replace("_", "")}
        assert kinds <= {"Lu", "Ll", "Lt", "Lm", "Lo", "Nd"}
        assert kinds - {"Nd"}


def test_tags_that_are_spelt_alike_show_once():
    assert shown("{{workTags}}", tags=["a b", "☆", "a-b", "c,d"])[0] == "#a_b #c_d"


def test_a_sign_makes_a_hashtag_of_any_variable():
    assert shown("#{{author}} #{{workTags}} #{{topic}}", author="Aoi@C99")[0] == "#Aoi_C99 #空 "


def test_a_long_title_is_cut_and_the_rest_stays():
    text, _ = shown(title="長" * 2000)

    assert len(text) == 1024
    assert text.endswith(f"長…\nAoi\n#空\n{LINK}")


def test_tags_are_left_out_whole():
    tags = [f"tag{number:03}" for number in range(300)]

    *_, hashtags, link = shown(tags=tags)[0].splitlines()

    assert hashtags.split() == [f"#{tag}" for tag in tags[: len(hashtags.split())]]
    assert (len(hashtags) > 900, link) == (True, LINK)


def test_the_link_stays_apart_from_a_text_that_is_cut():
    assert shown("words " * 400 + "{{link}}")[0].endswith(f"… {LINK}")


@settings(max_examples=50, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(["{{title}}", "{{author}}", "{{workTags}}", "{{link}}", "🌊\n"])),
    st.integers(1, 60),
    st.text(max_size=5),
    st.integers(0, 900),
)
def test_any_caption_is_taken_and_keeps_its_link(parts, repeats, title, times):
    text, _ = shown("".join(parts) * repeats + "{{link}}", title=title * times)

    assert LINK in text
