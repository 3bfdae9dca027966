"""Pixiv's text in a message: it stays text, and within Discord's lengths."""

import re
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixrelay_delivery.senders.base import Posting
from pixrelay_delivery.senders.discord.markdown import cut, escaped
from pixrelay_delivery.senders.discord.payload import payload
from pixrelay_shared.config.routes.discord import DiscordRoute
from pixrelay_shared.events.delivery import Message
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.values import Parcel, WorkSummary

LINK = "https://www.pixiv.net/novel/show.php?id=1"
# Discord's own rule: a backslash makes text of any character but a letter, a digit or a space.
ESCAPE = re.compile(r"\\([^0-9A-Za-z\s])")


def message(text, kind="embed", **keys):
    """The message of a work whose title, artist and only tag are all `text`."""
    variables = dict.fromkeys(("title", "displayTitle", "author"), text) | {"link": LINK}
    request = DeliveryRequested(
        delivery=None,
        idempotency_key="key",
        at=datetime.now(UTC),
        work=WorkSummary(id=1, type="novel", tags=(text,)),
        parcel=Parcel(files=(), variables=variables),
    )
    posting = Posting(request, Message(kind=kind, label=""), (), 1, None)
    return payload(posting, DiscordRoute(url="", **keys), [])


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("夏の海 2026 #3 - R&D!", "夏の海 2026 #3 - R&D!"),
        ("**a** _b_ ~~c~~ `d` ||e||", r"\*\*a\*\* \_b\_ \~\~c\~\~ \`d\` \|\|e\|\|"),
        ("[free](https://x.invalid)", r"\[free\]\(https\://x.invalid\)"),
        ("discord.gg/abc", r"discord.gg\/abc"),
        ("@everyone <@&1> <#2> <t:0>", r"\@everyone \<\@&1\> \<#2\> \<t\:0\>"),
        (":smile:", r"\:smile\:"),
        ("# big", r"\# big"),
        ("-# small", r"\-# small"),
        ("> quote", r"\> quote"),
        ("1. list of 1.5", r"1\. list of 1.5"),
        ("a\n# b\u202e", "a # b"),
        ("\\*", r"\\\*"),
    ],
)
def test_markup_is_escaped_and_nothing_else(text, markdown):
    assert escaped(text) == markdown


@given(st.text("\\*_~`|<>[]()@:#-+.1 a/😀"), st.integers(1, 12))
def test_escaped_text_reads_as_it_was_written_and_no_cut_frees_any_markup(text, limit):
    short = cut(escaped(text), limit)

    assert ESCAPE.sub(r"\1", escaped(text)) == text.strip()
    assert len(short.encode("utf-16-le")) <= 2 * limit
    assert not set(ESCAPE.sub("", short)) & set("\\*_~`|<>[]()@:")


def test_text_is_escaped_only_where_discord_reads_markdown():
    keys = {"caption": "**{{title}}** {{workTags}} [more]({{link}})", "thread_name": "{{title}}"}

    sent = message("a_b {{link}}", **keys)

    [embed] = sent["embeds"]
    assert embed["title"] == r"a\_b {{link}}"
    assert embed["description"] == r"**a\_b {{link}}** a\_b {{link}} " + f"[more]({LINK})"
    assert embed["author"]["name"] == sent["thread_name"] == "a_b {{link}}"
    assert message("a_b", "pages")["content"] == r"a\_b"


@pytest.mark.parametrize("kind", ["embed", "pages"])
def test_no_message_may_mention_anybody(kind):
    assert message("@everyone", kind, caption="@here")["allowed_mentions"] == {"parse": []}


def test_long_text_is_cut_to_each_limit_and_the_link_stays():
    sent = message("*" * 5000, thread_name="{{title}}")

    [embed] = sent["embeds"]
    texts = [embed["title"], embed["author"]["name"], embed["description"], sent["thread_name"]]
    assert [len(text) for text in texts] == [255, 256, 4095, 100]
    assert embed["url"] == LINK


def test_blank_text_leaves_no_field_empty():
    sent = message(" \n", thread_name="{{title}}")

    [embed] = sent["embeds"]
    assert embed["title"] == sent["thread_name"] == "Pixiv 1"
    assert not embed.keys() & {"author", "description"}
