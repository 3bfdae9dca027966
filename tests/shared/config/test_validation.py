import copy
import json
from contextlib import suppress
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pixrelay_shared.config import Config, ConfigError
from pixrelay_shared.config.formats import parse
from tests.manual.test_config_reference import key_paths
from tests.shared.config.builders import delivering, search

BOT = "delivery.targets.bot"


def schedule(**keys):
    return {"schedules": [{"id": "daily", "enabled": True, "cron": "0 3 * * *"} | keys]}


def target(**keys):
    return {"targets": [search(**keys)]}


def test_every_error_is_reported_at_once_on_its_own_line(load):
    config = {"logLevel": "loud", "targets": [7, search(limit=0), {"type": "novel"}]}

    with pytest.raises(ConfigError) as raised:
        load(config | schedule(cron="61 * * * *"))

    paths = ["targets[0]", "targets[1].limit", "logLevel", "targets[2].tag", "schedules[0].cron"]
    assert [problem.path for problem in raised.value.problems] == paths
    assert [line.split(":")[0].strip() for line in raised.value.problem.split("\n")[1:]] == paths


@pytest.mark.parametrize(
    ("config", "path", "words"),
    [
        ({"targets": None}, "targets", "required"),
        ({"targets": {}}, "targets", "a list"),
        ({"targets": [{"tag": "猫"}]}, "targets[0].type", "required"),
        ({"targets": [search(id="a"), search(id="a")]}, "targets[1].id", "taken by targets[0]"),
        ({"targets": [{"type": "novel", "mode": "rankng"}]}, "targets[0].mode", '"ranking"?'),
        ({"targets": [{"type": "novel", "novelId": "x"}]}, "targets[0].novelId", "id or address"),
        (target(type="ilustration"), "targets[0].type", '"illustration"?'),
        (target(id="a b"), "targets[0].id", "letters"),
        (target(tag=" "), "targets[0].tag", "required"),
        (target(tag=["a", "b"]), "targets[0].tag", "not a list"),
        (target(tag="a\0"), "targets[0].tag", "NUL"),
        (target(mode="topic"), "targets[0].topic", "required"),
        (target(limit=True), "targets[0].limit", "whole number"),
        (target(limit="1,000"), "targets[0].limit", "whole number"),
        (target(limit=1e300), "targets[0].limit", "at most"),
        (target(r18="maybe"), "targets[0].r18", "true or false"),
        (target(endDate="2023-02-29"), "targets[0].endDate", "YYYY-MM-DD"),
        (target(endDate="01/02/2024"), "targets[0].endDate", "YYYY-MM-DD"),
        (target(endDate="LAST_7_DAYS"), "targets[0].endDate", "YYYY-MM-DD"),
        (target(topicProfile={"primary": []}), "targets[0].topicProfile.primary", "empty"),
        (
            target(topicProfile={"related": ["a", ""]}),
            "targets[0].topicProfile.related[1]",
            "blank",
        ),
        (
            target(random=True, candidateSelection={"preferredTags": ["a"]}),
            "targets[0].candidateSelection.preferredTags",
            "random",
        ),
        (target(storageMode="cache"), "targets[0].delivery.target", "required"),
        (delivering(target={"delivery": {"targets": []}}), "targets[0].delivery.targets", "empty"),
        (
            delivering(target={"delivery": {"target": "bot1"}}),
            "targets[0].delivery.target",
            '"bot"?',
        ),
        (delivering({"type": "multipart"}), f"{BOT}.type", '"httpMultipart"?'),
        (delivering({"url": "telepost:8080"}), f"{BOT}.url", "http://"),
        (delivering({"headers": {"A": "x\ny"}}), f"{BOT}.headers.A", "one line"),
        (delivering({"fields": {"a": {"b": 1}}}), f"{BOT}.fields.a", "not a block"),
        (
            delivering({"fields": {"refetch_request_id": "{{refetchRequestID}}"}}),
            f"{BOT}.fields.refetch_request_id",
            '"refetchRequestId"?',
        ),
        (
            delivering({"capabilities": {"albumMin": 3, "albumMax": 2}}),
            f"{BOT}.capabilities.albumMax",
            "albumMin",
        ),
        ({"delivery": {"outboxRetryMaxMs": 1}}, "delivery.outboxRetryMaxMs", "outboxRetryBaseMs"),
        (schedule(cron=None), "schedules[0].cron", "required"),
        (schedule(cron="0 0 30 2 *"), "schedules[0].cron", "day-of-month"),
        (schedule(cron="0 0 */30 2 MON#2"), "schedules[0].cron", "never fires"),
        (schedule(timezone="Asia/Tokio"), "schedules[0].timezone", '"Asia/Tokyo"?'),
        (schedule(targetIds=["cat"]) | target(id="cats"), "schedules[0].targetIds[0]", '"cats"?'),
        ({"scheduler": {"maxExecutions": 0}}, "scheduler.maxExecutions", "at least 1"),
        ({"scheduler": {"enabled": True, "cron": "x"}}, "scheduler.cron", "not a cron"),
        ({"schedulerRuntime": {"exitWhenIdle": True}}, "schedulerRuntime.exitWhenIdle", "external"),
        ({"network": {"proxy": {"enabled": True, "port": 1}}}, "network.proxy.host", "required"),
    ],
)
def test_one_mistake_gives_one_error_with_its_path(errors, config, path, words):
    found = errors(config)

    assert list(found) == [path]
    assert words in found[path]


@pytest.mark.parametrize(
    ("config", "path", "words"),
    [
        (target(minBookmark=1), "targets[0].minBookmark", '"minBookmarks"?'),
        (target(exclude_ai=True), "targets[0].exclude_ai", '"excludeAI"?'),
        (target(LIMIT=1), "targets[0].LIMIT", '"limit"?'),
        (target(restrict="public"), "targets[0].restrict", "no effect"),
        (target(novelId=5), "targets[0].novelId", "ignored"),
        (target(limit=1001), "targets[0].limit", "at most 1000"),
        (target(startDate="LAST_14_DAYS"), "targets[0].startDate", "7 days"),
        (target(startDate="2024-02-01", endDate="2024-01-01"), "targets[0].endDate", "before"),
        (target(tag="${TAG}"), "targets[0].tag", "not expanded"),
        (schedule(maxExecutions=0), "schedules[0].maxExecutions", "default"),
        (schedule(cron="*/10 * * * * *"), "schedules[0].cron", "more than once a minute"),
        (schedule(enabled=False, cron="x"), "schedules[0].cron", "not a cron"),
        (schedule() | {"scheduler": {"enabled": True}}, "scheduler.enabled", "no effect"),
        ({"storage": {"databasePath": "a.db"}}, "storage.databasePath", "directory"),
        ({"schedulerRuntime": {"mode": "external"}}, "schedulerRuntime.trigger.token", "refused"),
        (delivering({"autoIdempotencyKey": False}), f"{BOT}.autoIdempotencyKey", "twice"),
        (
            delivering({"fields": {"tags": "a", "idempotency_key": "{{slotId}}"}}),
            f"{BOT}.fields.idempotency_key",
            "does not name the work",
        ),
        (delivering({"fields": {}}), f"{BOT}.fields.tags", "refuses"),
        (delivering({"fields": {"tags": ["{{worktags}}"]}}), f"{BOT}.fields.tags", '"workTags"?'),
        (delivering({"fields": {"tags": "{{ tag }}"}}), f"{BOT}.fields.tags", '"tag"?'),
        (delivering({"arrayFormat": "json"}), f"{BOT}.arrayFormat", "comma"),
        (delivering({"headers": {"A": "${BOT_TOKEN}"}}), BOT, "BOT_TOKEN is not set"),
        (delivering(target={"id": "a" * 43}), "targets[0].id", "42 bytes"),
        (delivering({"url": "${X}"}, {"storageMode": None}), "targets[0].delivery", "cache"),
        (
            delivering(target={"noMatchPolicy": {"notify": True}}),
            "targets[0].noMatchPolicy.notify",
            "notificationUrl",
        ),
        (
            {
                "delivery": {
                    "targets": {"猫" * 667: {"type": "webhook", "url": "http://a.invalid/"}}
                }
            },
            "delivery.targets",
            "name is over 2,000 bytes",
        ),
    ],
)
def test_a_doubtful_setting_loads_with_one_warning(warnings, config, path, words):
    found = warnings(config)

    assert list(found) == [path]
    assert words in found[path]


def test_a_target_can_supply_the_fields_that_its_route_lacks(warnings):
    fields = {"tags": "猫", "idempotency_key": "k:{{workId}}"}
    route = {"fields": {}, "autoIdempotencyKey": False}

    assert warnings(delivering(route, {"delivery": {"target": "bot", "fields": fields}})) == {}


def test_a_misspelt_required_key_is_explained_beside_the_error(load):
    with pytest.raises(ConfigError) as raised:
        load('{"target": []}')

    assert 'did you mean "targets"?' in raised.value.warnings[0].message


def test_quoted_numbers_and_booleans_mean_what_they_say(load):
    (read,) = load(target(limit=3.0, minBookmarks=" 50", r18="TRUE", userId="9")).config.targets

    assert repr((read.limit, read.min_bookmarks, read.r18, read.user_id)) == "(3, 50, True, 9)"


def test_choices_and_dates_are_respelt_where_there_is_no_doubt(load):
    config = target(type="Novel", sort="ｄａｔｅ_asc", startDate="2024/1/5", endDate="yesterday")

    (read,) = load(config).config.targets

    assert (read.type, read.sort) == ("novel", "date_asc")
    assert (read.start_date, read.end_date) == ("2024-01-05", "YESTERDAY")


def test_soft_bounds_clamp_keep_or_fall_back(load):
    download = {"candidateScanLimit": 500, "concurrency": 11, "minConcurrency": 12}

    config = load({"download": download, "schedulerRuntime": {"stallTimeoutMs": 5}}).config

    assert config.download.candidate_scan_limit == 100
    assert config.download.concurrency == config.download.min_concurrency == 11
    assert config.scheduler_runtime.stall_timeout_ms == 900_000


def test_no_error_quotes_a_secret(load):
    config = delivering({"url": "ftp://hunter2", "headers": "Bearer hunter2"})
    config["delivery"]["targets"]["old"] = {"type": "telegram", "botToken": "hunter2"}

    with pytest.raises(ConfigError) as raised:
        load(config, {"HTTP_PROXY": "http://me:hunter2@host:port"})

    assert {f"{BOT}.url", f"{BOT}.headers", "delivery.targets.old.botToken", "$HTTP_PROXY"} <= {
        problem.path for problem in raised.value.problems
    }
    assert "hunter2" not in raised.value.problem


STARTER = parse(files("pixrelay.commands").joinpath("starter.jsonc").read_text("utf-8"), ".json")
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@settings(max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
@given(path=st.sampled_from(sorted(key_paths(Config))), value=ANYTHING)
def test_any_value_at_any_key_loads_or_is_a_config_error(load, path, value):
    block = document = copy.deepcopy(STARTER)
    *parents, last = path.replace("<name>", "telepost").split(".")
    for key in parents:
        block = block.setdefault(key[:-2], [{}])[0] if "[" in key else block.setdefault(key, {})
    block[last] = value

    with suppress(ConfigError):
        assert isinstance(load(json.dumps(document)).config, Config)
