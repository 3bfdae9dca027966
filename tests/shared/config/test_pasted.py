"""A pasted value works, or the loader points at the very character."""

import json
import re

import pytest

from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_delivery.senders.endpoints import resolve_headers, resolve_url
from pixrelay_shared.config import ConfigError
from pixrelay_shared.errors import UsageError
from tests.shared.config.builders import delivering

BASE, TOKEN, PIXIV = "http://127.0.0.1:8080", "tp_hunter2hunter2", "hunter2-of-pixiv"
ROUTE = {"url": "${BASE}/api/v1/submissions", "headers": {"Authorization": "Bearer ${TOKEN}"}}
BOT = "delivery.targets.bot"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    def settings(env=(), *, route=(), dotenv="", target=None):
        usual = {"BASE": BASE, "TOKEN": TOKEN, "PIXIV_REFRESH_TOKEN": PIXIV}
        given = re.findall(r"[A-Z_]+", dotenv)
        lines = "".join(f"{name}={value}\n" for name, value in usual.items() if name not in given)
        (tmp_path / ".env").write_text(lines + dotenv, "utf-8")
        for name, value in dict(env).items():
            monkeypatch.setenv(name, value)
        config = tmp_path / "config.json"
        config.write_text(json.dumps(delivering(ROUTE | dict(route), target)))
        return load_settings(PathOptions(config), needs_pixiv=True)

    return settings


def assert_works(settings):
    route = settings.config.delivery.targets["bot"]
    assert resolve_url("url", route.url, settings.env) == f"{BASE}/api/v1/submissions"
    assert resolve_headers(route.headers, settings.env) == {"Authorization": f"Bearer {TOKEN}"}
    assert (settings.config.pixiv.refresh_token, settings.loaded.warnings) == (PIXIV, ())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("BASE", f"{BASE}/"),
        ("BASE", f" {BASE}//\r"),
        ("BASE", f'"{BASE}/"'),
        ("BASE", f"<{BASE}>"),
        ("BASE", f"\u202a{BASE}\u202c\xa0"),
        ("TOKEN", f"Bearer {TOKEN}"),
        ("TOKEN", f" {TOKEN}\r\n"),
        ("TOKEN", f"'{TOKEN}'"),
        ("TOKEN", f"`{TOKEN}`"),
        ("TOKEN", f"\u201c{TOKEN}\u201d"),
        ("TOKEN", f"TOKEN={TOKEN}"),
        ("TOKEN", f"tp_\u200b{TOKEN[3:]}"),
        ("PIXIV_REFRESH_TOKEN", f'"{PIXIV}"'),
        ("PIXIV_REFRESH_TOKEN", f"\ufeff{PIXIV}\u3000"),
    ],
)
def test_a_pasted_variable_works(settings, name, value):
    assert_works(settings({name: value}))


@pytest.mark.parametrize(
    "line",
    [
        f"export BASE = '{BASE}/'  # the bot",
        f"\u200bBASE=\u201c{BASE}\u201d",
        f"BASE=\nBASE={BASE}",
        f"BASE\xa0=\xa0{BASE}",
    ],
)
def test_a_pasted_line_works(settings, line):
    assert_works(settings(dotenv=line))


@pytest.mark.parametrize(
    "content",
    [
        f"{TOKEN}\r\n".encode("utf-16"),
        f"{TOKEN}\n\n".encode("utf-8-sig"),
        f'TOKEN="{TOKEN}"'.encode(),
    ],
)
def test_a_secret_file_works_however_it_was_saved(settings, tmp_path, monkeypatch, content):
    (tmp_path / "token").write_bytes(content)
    monkeypatch.setenv("HOME", str(tmp_path))

    assert_works(settings({"TOKEN_FILE": '"~/token"'}, dotenv="TOKEN= # from the file"))


def test_invisible_characters_in_a_config_are_dropped_except_in_a_field(settings):
    route = {"url": f"\u200e{BASE}/api/v1/submissions\u200b", "fields": {"tags": "a\u200b.b"}}
    target = {"tag": "\ufeff猫\u200b", "limit": "\u200e\uff13", "r18": "true\u200b"}

    loaded = settings(route=route, target=target)

    assert_works(loaded)
    (read,) = loaded.config.targets
    assert (read.tag, read.limit, read.r18) == ("猫", 3, True)
    assert loaded.config.delivery.targets["bot"].fields == {"tags": "a\u200b.b"}


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("BASE", "127.0.0.1:8080", "character 1 does not start http://"),
        ("BASE", "http://127.0.0.1\uff1a8080", "character 17 (U+FF1A FULLWIDTH COLON) cannot"),
        ("BASE", f"{BASE},", "character 22 (',') cannot be part of a port"),
        ("BASE", "http://127.0.0.1:80800", "character 18 starts a port"),
        ("BASE", f"{BASE} # the bot", "character 23 ('#') starts no comment"),
        ("BASE", f"{BASE}/api/v1/", "character 22 ('/') starts /api, which the URL then has"),
        ("BASE", f"{BASE}/api/v1/submissions", "character 22 ('/') starts /api, which the URL"),
        ("BASE", f"http://{BASE}", "character 8 starts a second http://"),
        ("BASE", "http://${HOST}:8080", "character 8 ('$') starts a reference"),
        ("BASE", f'"{BASE}', "character 1 ('\"') cannot be part of a URL"),
        ("TOKEN", "tp_hunter2 hunter2", "character 11 (a space) cannot be part of a token"),
        ("TOKEN", f"{TOKEN}\n{TOKEN}", "character 18 (a line break) cannot"),
        ("TOKEN", "Bearer tp_hunter2\u2026", "character 18 (U+2026 HORIZONTAL ELLIPSIS)"),
        ("TOKEN", '"hunter2"', "character 1 ('\"') is taken as part of the value"),
        ("PIXIV_REFRESH_TOKEN", f"refresh_token: {PIXIV}", "character 14 (':') ends a label"),
        ("PIXRELAY_ADMIN_TOKEN", "hunter2\n'hunter2'", 'character 9 ("\'") is taken as part'),
        ("SCHEDULER_TRIGGER_TOKEN", "hunter2,hunter3", "character 8 (',') does not separate"),
    ],
)
def test_a_flaw_in_a_variable_is_pointed_at_and_no_secret_shown(settings, name, value, expected):
    (warning,) = settings({name: value}).loaded.warnings

    assert str(warning).startswith(f"${name}: {expected}")
    assert "hunter" not in str(warning)


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ({"url": f"{BASE}//api/v1/submissions"}, "url: character 22 ('/') is doubled"),
        ({"url": "${BASE}/api/v1/submissions/"}, "url: character 27 ('/') makes TelePost"),
        ({"headers": {"A": "Bearer $BOT_TOKEN"}}, "headers.A: character 8 ('$') starts no ref"),
        ({"headers": {"A": "${BOT_TOKEN:-x}"}}, "headers.A: character 1 ('$') starts a ref"),
    ],
)
def test_a_flaw_in_the_config_is_pointed_at(settings, route, expected):
    (warning,) = settings(route=route).loaded.warnings

    assert str(warning).startswith(f"{BOT}.{expected}")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"route": {"url": "http\uff1a//bot/"}}, "character 5 (U+FF1A FULLWIDTH COLON)"),
        ({"route": {"headers": {"A": "Bearer\xa0a"}}}, "character 7 (U+00A0 NO-BREAK SPACE)"),
        ({"env": {"ALL_PROXY": "http://me:12/hunter2@127.0.0.1:9"}}, "character 13 ('/') ends"),
        ({"env": {"ALL_PROXY": "127.0.0.1\uff1a9"}}, "character 10 (U+FF1A FULLWIDTH COLON)"),
    ],
)
def test_a_refusal_points_at_the_character_too(settings, options, expected):
    with pytest.raises(ConfigError) as raised:
        settings(**options)

    assert expected in raised.value.problem
    assert "hunter" not in raised.value.problem


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("OTHER\uff1dhunter2", "line 4: sets no variable; character 6 (U+FF1D FULLWIDTH EQUALS"),
        ("$env:OTHER='hunter2'", "line 4: sets no variable; character 1 ('$')"),
        ("OTHER=hunter2\nOTHER=", "line 5: sets OTHER again"),
    ],
)
def test_a_line_that_does_not_do_what_it_seems_to_is_named(settings, line, expected):
    (warning,) = settings(dotenv=line).loaded.warnings

    assert expected in str(warning)
    assert "hunter" not in str(warning)


def test_a_line_of_another_language_is_refused_at_its_character(settings):
    with pytest.raises(UsageError, match=r"line 4 is not valid; character 6 \(':'\)"):
        settings(dotenv="OTHER: hunter2")


def test_a_signing_secret_stays_as_it_is_since_the_receiver_may_have_the_same(settings):
    hook = {"type": "webhook", "fields": None, "signingSecret": "${KEY}"}

    loaded = settings({"KEY": "hunter2\n"}, route=hook)

    assert loaded.env["KEY"] == "hunter2\n"
    assert "character 8 (a line break) is taken as part" in str(loaded.loaded.warnings[0])


def test_two_accepted_tokens_fit_on_a_line_of_dotenv(settings):
    loaded = settings(dotenv=r'SCHEDULER_TRIGGER_TOKEN="new\nold"')

    assert_works(loaded)
    assert loaded.config.scheduler_runtime.trigger.token.splitlines() == ["new", "old"]


def test_an_empty_variable_draws_one_warning(settings):
    assert [each.message for each in settings({"BASE": ""}).loaded.warnings] == ["BASE is empty"]


def test_a_bad_line_is_named_beside_the_error_that_it_causes(settings):
    with pytest.raises(ConfigError) as raised:
        settings(dotenv=f"PIXIV_REFRESH_TOKEN\uff1d{PIXIV}")

    assert "character 20 (U+FF1D" in raised.value.warnings[0].message


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("ntfy\uff1a//hunter2", "character 5 (U+FF1A FULLWIDTH COLON) is not the plain"),
        ("'ntfy://hunter2", 'character 1 ("\'") is taken as part of the value'),
        ("slack://a/b/c/#alerts, ntfy://hunter2", ""),
    ],
)
def test_an_item_of_a_list_of_secrets_is_examined_too(warnings, value, expected):
    found = warnings({"alerts": {"urls": ["${ALERT}"]}}, {"ALERT": value})

    assert found.get("$ALERT", "").startswith(expected)
    assert bool(found) == bool(expected)
