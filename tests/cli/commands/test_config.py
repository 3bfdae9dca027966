import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pixrelay.commands.config import check, describe_schedules
from pixrelay.commands.init import init
from pixrelay_shared.config import DEFAULT_PATH, load_config, read_environment
from pixrelay_shared.errors import UsageError
from tests.shared.config.builders import search
from tests.shared.config.conftest import load

__all__ = ["load"]

SECRETS = {
    "PIXIV_REFRESH_TOKEN": "a-refresh-token",
    "TELEPOST_API_BASE_URL": "http://telepost.invalid",
    "TELEPOST_TOKEN": "tp_token",
}


@pytest.fixture(autouse=True)
def empty_directory_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().startswith(("PIXIV", "TELEPOST", "PORT")) or "PROXY" in name.upper():
            monkeypatch.delenv(name)


def fill_in(dotenv, variables=SECRETS):
    text = dotenv.read_text()
    for name, value in variables.items():
        text = text.replace(f"{name}=\n", f"{name}={value}\n")
    dotenv.write_text(text)


def test_a_new_config_passes_the_check_once_its_dotenv_is_filled_in(capsys):
    assert init() == 0
    assert check() == 2
    assert "PIXIV_REFRESH_TOKEN" in capsys.readouterr().err

    fill_in(Path(".env"))

    assert check() == 0
    assert "1 target, 1 route, 0 warnings" in capsys.readouterr().out
    assert Path(".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("directory", "config", "dotenv"),
    [("bot", None, "bot/.env"), (".", "config/a.json", ".env"), (".", "etc/a.json", "etc/.env")],
)
def test_the_dotenv_goes_where_the_config_finds_it(directory, config, dotenv):
    init(Path(directory), config=config and Path(config))
    fill_in(Path(dotenv))

    file = Path(config or directory / DEFAULT_PATH)

    assert load_config(file, read_environment(file)).warnings == ()


def test_init_overwrites_nothing_unless_forced():
    Path(".env").write_text("MINE=1")
    init()
    DEFAULT_PATH.write_text("mine")

    with pytest.raises(UsageError, match="already exists"):
        init()
    assert (DEFAULT_PATH.read_text(), Path(".env").read_text()) == ("mine", "MINE=1")

    init(force=True)
    assert "httpMultipart" in DEFAULT_PATH.read_text("utf-8")
    assert Path(".env").stat().st_mode & 0o777 == 0o600


def test_init_explains_a_place_that_it_cannot_write_to():
    Path("file").touch()

    with pytest.raises(UsageError, match="cannot write"):
        init(Path("file"))


def test_check_prints_every_error_and_user_text_as_text(capsys):
    Path("c.json").write_text(json.dumps({"targets": [search(limit=0, sort="[red]\x1b[2J")]}))

    assert check(Path("c.json")) == 2

    report = capsys.readouterr().err
    assert "error: targets[0].limit: must be at least 1, not 0" in report
    assert r'"[red]\x1b[2J"' in report
    assert "3 errors" in report


def test_fire_times_are_local_and_an_external_clock_gets_a_crontab_without_the_token(load):
    schedule = {"id": "a", "enabled": True, "cron": "0 30 9 * * *", "timezone": "Asia/Tokyo"}
    runtime = {"mode": "external", "trigger": {"port": 9000, "token": "hunter2"}}
    config = load({"schedules": [schedule], "schedulerRuntime": runtime}).config

    lines = list(describe_schedules(config, datetime(2026, 1, 1, 1, tzinfo=UTC)))

    assert lines[2] == "  Fri 2026-01-02 09:30 Asia/Tokyo"
    assert lines[-1].startswith("  30 9 * * * curl ")
    assert lines[-1].endswith(" http://127.0.0.1:9000/internal/schedules/a/run")
    assert "hunter2" not in "".join(lines)


@pytest.mark.parametrize(
    ("to", "variables"),
    [
        ("telegram", {"TELEGRAM_BOT_TOKEN": "1:" + "a" * 35, "TELEGRAM_CHAT_ID": "@landscapes"}),
        ("discord", {"DISCORD_WEBHOOK_URL": "https://discord.invalid/api/webhooks/1/token"}),
    ],
)
def test_a_starter_for_a_chat_needs_only_the_variables_that_init_names(to, variables, capsys):
    variables = {"PIXIV_REFRESH_TOKEN": "a-refresh-token"} | variables
    init(to=to)
    [step] = [line for line in capsys.readouterr().out.splitlines() if "1. In" in line]
    fill_in(Path(".env"), variables)

    assert [word.strip(",.") for word in step.split() if word.isupper()] == list(variables)
    assert check() == 0
    said = capsys.readouterr().out
    assert "1 target, 1 route, 1 warning" in said
    assert "takes no notices" in said  # until it has an alert, as the guide says


def test_a_dotenv_that_is_kept_is_told_of_the_preset_variables_too(capsys):
    Path(".env").write_text("MINE=1")

    init(to="telegram")

    assert "and TELEGRAM_API_BASE_URL=https://" in capsys.readouterr().out
