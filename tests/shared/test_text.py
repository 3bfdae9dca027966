"""Users' and Pixiv's text in subjects, templates and messages."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pixrelay_shared.config.secrets import shown_url, without_credentials
from pixrelay_shared.config.templates import render
from pixrelay_shared.events import subjects

any_text = st.text(st.characters(), max_size=200) | st.text(".%2E~*> \0", max_size=6)


@given(any_text)
def test_any_text_is_one_short_token_without_wildcards(text):
    assert re.fullmatch(r"[A-Za-z0-9_%~-]{1,160}", subjects.token(text))


@given(any_text, any_text)
@example(".", "%2E")
@example("", "%")
@example("猫" * 100 + "a", "猫" * 100 + "b")
def test_different_texts_give_different_tokens(one, other):
    assert (subjects.token(one) == subjects.token(other)) == (one == other)


@pytest.mark.parametrize(
    ("pattern", "subject", "expected"),
    [("a.>", "a.b.c", True), ("a.>", "a", False), ("a.*", "a.b.c", False), ("*.b", "a.b", True)],
)
def test_wildcards_match_as_in_nats(pattern, subject, expected):
    assert subjects.matches(pattern, subject) == expected


@given(st.text())
@example("{{author}}")
@example("\\1 ${HOME}")
def test_a_value_is_never_read_as_a_template(title):
    assert render("<{{title}}>{{ x }}{{nope}}", {"title": title, "author": "a"}) == (
        f"<{title}>" + "{{ x }}{{nope}}"
    )


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("nats://user:p@ss,w@host:4222", "nats://host:4222"),
        ("nats://token@a:1, nats://token@b:2", "nats://a:1,nats://b:2"),
        ("postgresql://host/db?password=secret", "postgresql://host/db"),
        ("host=db password=secret port=5", "host=db port=5"),
    ],
)
def test_a_server_is_named_without_its_credentials(url, shown):
    assert without_credentials(url) == shown


@pytest.mark.parametrize(
    ("path", "shown"),
    [("/api/bot1/v1/health", "/api/bot1/v1/health"), ("/bot123456:AAE/getMe", "/***/getMe")],
)
def test_a_url_shows_the_name_of_a_bot_but_not_its_token(path, shown):
    assert shown_url(f"http://host{path}") == f"http://host{shown}"


@pytest.mark.parametrize(
    ("pattern", "matching"),
    [
        (">", ["a", "a.b", "a.b.c", "aXb", "a+.b"]),
        ("a.>", ["a.b", "a.b.c"]),
        ("*", ["a", "aXb"]),
        ("*.b", ["a.b", "a+.b"]),
        ("a.b", ["a.b"]),
        ("a+.*", ["a+.b"]),
        ("a*", []),
    ],
)
def test_a_filter_has_whole_tokens_as_wildcards_and_is_otherwise_text(pattern, matching):
    given = ["a", "a.b", "a.b.c", "aXb", "a+.b"]

    assert [each for each in given if subjects.matches(pattern, each)] == matching
