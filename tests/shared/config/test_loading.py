from datetime import UTC, date, datetime
from pathlib import Path

import msgspec
import pytest
from rich.pretty import pretty_repr

from pixrelay_shared.config import (
    Pixiv,
    Target,
    UnsetVariable,
    expand,
    find_config,
    load_config,
    read_environment,
    resolve_range,
)
from pixrelay_shared.config.model import Download
from pixrelay_shared.errors import UsageError
from tests.shared.config.builders import delivering, search
from tests.support.samples import OWN_CONFIGS, with_configs

NO_TOKEN = {"PIXIV_REFRESH_TOKEN": ""}


@with_configs
def test_pixivflow_configs_load_unchanged(configs):
    env = {"PIXIV_REFRESH_TOKEN": "0123456789"}

    loaded = [load_config(file, env) for file in sorted(configs.glob("*.json"))]

    counts = [12, 3, 2, 3, 4, 2] if configs == OWN_CONFIGS else [12, 5, 2, 4, 8, 4]
    assert [len(each.config.targets) for each in loaded] == counts
    unknown = {w.path for each in loaded for w in each.warnings if "unknown" in w.message}
    assert {path.rpartition(".")[2] for path in unknown} == {"supportsAlbum"}


def test_the_flag_wins_over_the_variable_and_that_over_the_default():
    env = {"PIXIV_DOWNLOADER_CONFIG": "/b.json"}

    assert find_config(Path("/a.json"), env) == Path("/a.json")
    assert find_config(None, env) == Path("/b.json")
    assert find_config(None, {}) == Path.cwd() / "config/standalone.config.json"


def test_the_legacy_block_becomes_the_default_schedule(load):
    config = load({"scheduler": {"timeout": 5000}}, {"PIXIV_SCHEDULER_ENABLED": "TRUE"}).config

    (only,) = config.schedules
    assert (only.id, only.name, only.enabled, only.timeout) == ("default", "Default", True, 5000)
    assert (only.cron, only.timezone) == ("0 3 * * *", "Asia/Shanghai")


def test_schedules_take_nothing_from_the_legacy_block(load):
    legacy = {"scheduler": {"timezone": "Asia/Tokyo"}}

    (only,) = load(legacy | {"schedules": [{"id": "a"}]}).config.schedules

    assert (only.name, only.timezone, only.cron) == ("a", "UTC", None)
    assert load(legacy | {"schedules": []}).config.schedules == ()


def test_targets_run_in_file_order_and_need_no_id(load):
    targets = [search(id="a"), search(), search(id="c")]

    config = load({"targets": targets, "schedules": [{"id": "s", "targetIds": ["c", "a"]}]}).config

    assert list(config.targets_of(config.schedule("s"))) == ["a", "c"]
    assert list(config.targets_of(None)) == ["a", "#2", "c"]


def test_the_list_of_routes_wins_and_is_deduplicated(load):
    delivery = {"target": "other", "targets": ["bot", " bot "]}

    assert load(delivering(target={"delivery": delivery})).config.targets[0].routes == ("bot",)


@pytest.mark.parametrize("token", ["", "short", "YOUR_REFRESH_TOKEN", "${UNSET}"])
def test_a_placeholder_is_no_token(load, errors, token):
    config = {"pixiv": {"refreshToken": token}}

    assert list(errors(config, NO_TOKEN)) == ["pixiv.refreshToken"]
    assert load(config, NO_TOKEN, needs_pixiv=False).config.pixiv.refresh_token is None


def test_the_saved_token_serves_only_when_there_is_no_other(load):
    def saved(config):
        return f"saved-in-{config.storage.state_directory.name}"

    assert load({}, NO_TOKEN, saved_token=saved).config.pixiv.refresh_token == "saved-in-data"
    assert load({}, saved_token=saved).config.pixiv.refresh_token == "a-refresh-token"


def test_an_unset_reference_in_pixiv_means_the_default(load):
    block = {"clientId": "${UNSET}", "userAgent": "${AGENT}", "deviceToken": " "}

    pixiv = load({"pixiv": block}, {"AGENT": "agent"}).config.pixiv

    assert pixiv == Pixiv(refresh_token="a-refresh-token", user_agent="agent")


def test_overrides_beat_the_file_unless_they_are_invalid(load):
    file = {"logLevel": "error", "download": {"candidateScanLimit": 7}}

    valid = load(file, {"PIXIV_LOG_LEVEL": "DEBUG", "PIXIV_CANDIDATE_SCAN_LIMIT": "9"}).config
    invalid = load(file, {"PIXIV_LOG_LEVEL": "loud", "PIXIV_CANDIDATE_SCAN_LIMIT": "-1"}).config

    assert (valid.log_level, valid.download.candidate_scan_limit) == ("debug", 9)
    assert (invalid.log_level, invalid.download.candidate_scan_limit) == ("error", 7)


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        ({}, (9000, "env")),
        ({"port": 1, "token": "file"}, (1, "file")),
        ({"token": "${X}"}, (9000, "env")),
    ],
)
def test_the_environment_fills_in_the_trigger(load, trigger, expected):
    env = {"PORT": "9000", "SCHEDULER_TRIGGER_TOKEN": "env"}

    read = load({"schedulerRuntime": {"trigger": trigger}}, env).config.scheduler_runtime.trigger

    assert (read.port, read.token) == expected


@pytest.mark.parametrize(
    ("env", "url"),
    [
        ({}, None),
        ({"HTTP_PROXY": "http://a:1", "all_proxy": "socks://b"}, "socks5://b:1080"),
        ({"https_proxy": "proxy.invalid"}, "http://proxy.invalid:8080"),
        ({"HTTP_PROXY": "ftp://me:p%40ss@[::1]:3"}, "http://me:p%40ss@[::1]:3"),
    ],
)
def test_the_first_proxy_variable_is_used(load, env, url):
    assert load({}, env).config.network.proxy.url == url


def test_a_proxy_in_the_file_beats_the_environment(load):
    file = {"network": {"proxy": {"enabled": True, "host": "a", "port": 1, "username": ""}}}

    assert load(file, {"ALL_PROXY": "http://b:2"}).config.network.proxy.url == "http://a:1"


@pytest.mark.parametrize(
    ("name", "downloads", "novels", "expected"),
    [
        ("etc/c.json", None, None, "etc/downloads/novels"),
        ("config/c.json", None, "./downloads/n", "downloads/n"),
        ("config/c.json", "../out", None, "out/novels"),
        ("c.json", "./cache", "./cache/novels", "cache/cache/novels"),
        ("c.json", None, "/elsewhere/books", "downloads/books"),
    ],
)
def test_paths_resolve_as_in_pixivflow(load, tmp_path, name, downloads, novels, expected):
    storage = {"downloadDirectory": downloads, "novelDirectory": novels}

    config = load({"storage": storage}, name=name).config

    assert config.storage.novel_directory == tmp_path / expected


def test_the_process_beats_the_nearest_dotenv_and_that_the_one_above(tmp_path, monkeypatch):
    (tmp_path / "config").mkdir()
    (tmp_path / ".env").write_bytes("\ufeffT_A=${HOME}\r\nT_B=above\r\n".encode())
    (tmp_path / "config/.env").write_text("T_B=beside\nT_C=beside\n", encoding="utf-16")
    monkeypatch.setenv("T_C", "process")

    env = read_environment(tmp_path / "config/c.json")

    assert (env["T_A"], env["T_B"], env["T_C"]) == ("${HOME}", "beside", "process")


def test_a_broken_dotenv_line_is_named_but_not_quoted(tmp_path):
    (tmp_path / ".env").write_text('A=1\n\nTOKEN="hunter2\n')

    with pytest.raises(UsageError, match=r"line 3 is not valid$"):
        read_environment(tmp_path / "c.json")


def test_no_repr_shows_a_secret(load):
    config = delivering({"headers": {"A": "hunter2"}, "url": "http://a/hunter2"})
    hook = {"type": "webhook", "url": "http://a", "token": "hunter2", "signingSecret": "hunter2"}
    config["delivery"]["targets"]["hook"] = hook
    names = ("PIXIV_REFRESH_TOKEN", "PIXIV_CLIENT_SECRET", "SCHEDULER_TRIGGER_TOKEN")

    loaded = load(config, dict.fromkeys(names, "hunter2-token") | {"ALL_PROXY": "me:hunter2@a"})

    assert "hunter2" not in repr(loaded) + pretty_repr(loaded)


def test_targets_and_download_settings_are_stored_in_the_spelling_of_the_file(load):
    delivery = {"fields": {"a": ["x"], "b": True}, "richNovelPreview": {"url": "${PREVIEW}"}}
    target = search(excludeAI=True, topicDiscovery={"includeR18": True}, delivery=delivery)
    download = {"novelCover": {"probeFailed": "keep"}}
    config = load({"targets": [target], "download": download}).config

    stored = msgspec.json.decode(msgspec.json.encode([config.targets[0], config.download]))

    assert stored == [target, download]
    assert msgspec.convert(stored, tuple[Target, Download]) == (config.targets[0], config.download)


def test_a_target_can_be_stored_without_the_credentials_of_its_preview(load):
    preview = {"url": "http://a/hunter2", "headers": {"A": "hunter2"}, "field": "page"}
    (target,) = load({"targets": [search(delivery={"richNovelPreview": preview})]}).config.targets

    stored = msgspec.json.encode(target.without_secrets())

    assert b"hunter2" not in stored
    assert msgspec.json.decode(stored, type=Target).delivery.rich_novel_preview.field == "page"


def test_references_expand_once_and_must_be_set():
    assert expand("${A}/${B}$C", {"A": "${B}", "B": ""}) == "${B}/$C"
    with pytest.raises(UnsetVariable) as raised:
        expand("${A}", {})
    assert raised.value.name == "A"


@pytest.mark.parametrize(
    ("start", "end", "days"),
    [
        ("YESTERDAY", "TODAY", (19, 20)),
        ("2026-03-01", None, (1, None)),
        ("LAST_7_DAYS", None, (13, 19)),
        ("LAST_N_DAYS:1", None, (19, 19)),
        ("LAST_WEEK", "TODAY", (13, 20)),
    ],
)
def test_dates_resolve_in_tokyo(start, end, days):
    midnight_on_the_20th = datetime(2026, 3, 19, 15, tzinfo=UTC)

    resolved = resolve_range(start, end, midnight_on_the_20th)

    assert resolved == tuple(day and date(2026, 3, day) for day in days)
