"""The fake Discord refuses what the real one is known to, or the tests on it would show nothing."""

import json

import pytest

from tests.support.discord import MAX_FILE_BYTES, TOKEN, WEBHOOK_ID, Discord
from tests.support.receiver import Part, Received

PICTURE = {"image": {"url": "attachment://SPOILER_0.png"}}


def post(discord, payload, sizes=(), version="/v10"):
    parts = [Part(f"files[{n}]", f"SPOILER_{n}.png", bytes(size)) for n, size in enumerate(sizes)]
    parts.append(Part("payload_json", None, json.dumps(payload).encode()))
    path, body = f"/api{version}/webhooks/{WEBHOOK_ID}/{TOKEN}", bytes(sum(sizes))
    return discord.answer_to(Received("POST", path, {}, body, parts, {"wait": "true"}))


@pytest.fixture
def discord():
    return Discord(base_url="http://discord.invalid", now=lambda: 0)


@pytest.mark.parametrize(
    ("payload", "sizes", "code"),
    [
        ({}, [], 50006),
        ({}, [1] * 11, 50035),
        ({}, [MAX_FILE_BYTES + 1], 40005),
        ({}, [MAX_FILE_BYTES] * 3, 40005),
        ({"content": "a" * 2001}, [], 50035),
        ({"embeds": [{"title": "a" * 257}]}, [], 50035),
        ({"embeds": [{"description": "a" * 3001}] * 2}, [], 50035),
        ({"embeds": [PICTURE]}, [], 50035),
    ],
)
def test_a_message_over_a_limit_is_refused(discord, payload, sizes, code):
    assert (post(discord, payload, sizes).body["code"], discord.messages) == (code, [])


@pytest.mark.parametrize(("version", "wait"), [("/v10", 2), ("", 2000)])
def test_the_sixth_message_in_two_seconds_must_wait(discord, version, wait):
    replies = [post(discord, {"content": "a"}, version=version) for _ in range(6)]

    assert [reply.status for reply in replies] == [200] * 5 + [429]
    assert replies[-1].body["retry_after"] == wait


def test_an_embed_bares_a_spoiler_and_shows_four_pictures_at_most(discord):
    pictures = [{"image": {"url": f"attachment://SPOILER_{n}.png"}} for n in range(5)]

    post(discord, {"embeds": [each | {"url": "https://a.invalid"} for each in pictures]}, [1] * 6)

    [message] = discord.messages
    assert message.hidden == ["SPOILER_5.png"]
    assert message.shown == [f"SPOILER_{n}.png" for n in (5, 0, 1, 2, 3)]
