import json

import pytest
from nats.js import api

from pixrelay.doctor import durability, limits
from pixrelay.doctor.findings import Section
from pixrelay.doctor.local import check_space
from pixrelay.doctor.routes import check_routes
from pixrelay.hosting.settings import Settings
from pixrelay_shared.config import load_config
from tests.support.deployment import target
from tests.support.receiver import Reply
from tests.support.relay import Relay
from tests.support.waiting import wait_until


def examine(deployment, **env):
    result = deployment.cli("doctor", "--json", env=env)
    findings = json.loads(result.stdout)
    assert all(each["remedy"] for each in findings if each["status"] != "ok")
    return result, findings


def messages(findings, status):
    return {each["check"]: each["message"] for each in findings if each["status"] == status}


def test_a_sound_set_up_passes_with_one_refresh_and_no_submission(deployment, receiver, pixiv):
    deployment.configure(receiver.route())

    result = deployment.cli("doctor")

    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    for phrase in ("the refresh token works", "TelePost accepts its token", "0 failures"):
        assert phrase in result.stdout
    assert [(r.method, r.path) for r in receiver.requests] == [
        ("GET", "/ready"),
        ("GET", "/api/v1/me"),
    ]
    assert len(pixiv.requests) == 1
    streams = deployment.on_jetstream(lambda js: js.streams_info())
    assert deployment.namespace not in [stream.config.name for stream in streams]


def test_it_counts_on_as_many_consumers_as_the_services_keep(deployment, receiver):
    def durable():
        listed = deployment.on_jetstream(lambda js: js.consumers_info(deployment.namespace))
        return sum(bool(each.config.durable_name) for each in listed)

    deployment.configure(receiver.route(followReviews={"enabled": True}))
    config = load_config(deployment.config_file, deployment.env).config
    up = deployment.start("up")
    deployment.cli("backup", "backup.zip")

    wait_until(lambda: durable() >= limits.durable_consumers(config))
    up.stop()

    assert durable() == limits.durable_consumers(config) == 10


def test_every_fault_is_reported_at_once_and_no_secret_with_it(deployment, receiver, database_url):
    deployment.configure(receiver.route(headers={"Authorization": "Bearer ${TOKEN}"}))
    with Relay(database_url) as postgres:
        postgres.down()

        result, findings = examine(
            deployment,
            TOKEN="wrong-hunter2",
            PIXIV_REFRESH_TOKEN="stale-hunter2-stale-hunter2",
            PIXRELAY_NATS_URL="nats://me:hunter2@127.0.0.1:no-port",
            PIXRELAY_DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{postgres.port}/db",
        )

    assert result.returncode == 1
    assert messages(findings, "failure").keys() == {"nats", "postgres", "pixiv", "route telepost"}
    assert "hunter2" not in result.stdout + result.stderr


def test_a_lost_log_and_a_replaced_one_are_failures(deployment, receiver, namespace):
    deployment.configure(receiver.route())
    assert deployment.cli("slots").returncode == 0
    lost = "seq = 5, works_seq = 5, counts_seq = 5, event_id = 'gone'"
    deployment.sql(f"UPDATE checkpoint SET {lost} RETURNING seq")

    _, replaced = examine(deployment)
    deployment.on_jetstream(lambda js: js.delete_stream(namespace))
    _, lost = examine(deployment)

    assert "lacks event 5" in messages(replaced, "failure")["log"]
    assert "NATS has no event log" in messages(lost, "failure")["log"]


def test_a_bad_config_exits_with_2(deployment, receiver):
    deployment.configure(receiver.route(), targets=[target(limit="many")])

    result, [finding] = examine(deployment)

    assert (result.returncode, finding["status"]) == (2, "failure")
    assert "targets[0].limit" in finding["message"]


@pytest.fixture
def faults(deployment):
    async def of(route, **keys):
        deployment.configure(route, **keys)
        loaded = load_config(deployment.config_file, deployment.env)
        settings = Settings(loaded=loaded, env={}, data_dir=deployment.data_dir)
        [section] = await check_routes(settings)
        return "\n".join(f"{f.status}: {f.message}" for f in section.findings if f.status != "ok")

    return of


async def test_each_unset_variable_of_a_route_is_named(faults, receiver):
    found = await faults(receiver.route(url="${BASE}/x", headers={"Authorization": "${TOKEN}"}))

    assert ("${BASE}" in found, "${TOKEN}" in found, receiver.requests) == (True, True, [])


async def test_the_hourly_limit_is_held_against_the_schedule(faults, receiver):
    receiver.limit = 2
    assert await faults(receiver.route(), targets=[target(limit=2)]) == ""
    assert "can send 3 works" in await faults(receiver.route(), targets=[target(limit=3)])

    receiver.used = 2
    assert "warning: the receiver's limit is reached" in await faults(receiver.route())


async def test_a_receiver_that_is_not_ready_or_no_telepost_fails(faults, receiver):
    receiver.ready = False
    receiver.always(Reply(200, b"<html>"), path="/api/v1/me")

    found = await faults(receiver.route())

    assert "failure: its readinessUrl answers 503" in found
    assert "failure: GET /me is answered with 200" in found


async def test_missing_and_crossed_wiring_is_named(faults, receiver):
    other_bot = f"{receiver.base_url}/api/bot2/v1/notifications"
    route = receiver.route(
        notificationUrl=other_bot, fields={"tags": "a", "target_id": "landscape"}
    )
    del route["scheduleOutcomeUrl"]

    found = (await faults(route)).splitlines()

    keys = ("notificationUrl", "scheduleOutcomeUrl", "refetch_request_id")
    assert all(key in line for key, line in zip(keys, found, strict=True))


async def test_a_webhook_is_only_asked_whether_it_is_there(faults, receiver):
    assert (await faults(receiver.webhook())).startswith("unknown: ")
    assert [request.method for request in receiver.requests] == ["HEAD"]

    receiver.stop()
    assert (await faults(receiver.webhook())).startswith("failure: ")


def statuses(check, *arguments):
    section = Section("")
    check(section, *arguments)
    return [finding.status for finding in section.findings]


@pytest.mark.parametrize(
    ("settings", "version", "status"),
    [
        ({"max_msgs": -1, "max_age": 0}, (2, 9, 10), "ok"),
        ({"num_replicas": 3}, (2, 10, 27), "ok"),
        ({"num_replicas": 3}, (2, 10, 26), "failure"),
        ({"storage": "memory"}, (2, 15, 1), "failure"),
        ({"retention": "interest"}, (2, 15, 1), "failure"),
        ({"max_age": 3600}, (2, 15, 1), "failure"),
        ({"max_bytes": 2**30, "discard": "new"}, (2, 10, 27), "ok"),
        ({"max_bytes": 2**30, "discard": "new"}, (2, 9, 10), "failure"),
        ({"max_bytes": 2**30, "discard": "old"}, (2, 15, 1), "failure"),
        ({"max_msgs_per_subject": 1}, (2, 15, 1), "failure"),
        ({"compression": "s2"}, (2, 15, 1), "warning"),
        ({"compression": "none"}, (2, 15, 1), "ok"),
    ],
)
def test_a_stream_that_can_forget_is_reported(settings, version, status):
    stream = api.StreamConfig(
        **{"name": "log", "storage": "file", "retention": "limits"} | settings
    )

    assert statuses(durability.check_stream, stream, version) == [status]


def test_syncing_is_called_good_only_where_it_is_known_to_be(tmp_path):
    assert statuses(durability.check_version, (2, 9, 10), tmp_path) == ["warning"]
    assert statuses(durability.check_version, (2, 10, 27), tmp_path) == ["ok"]
    assert statuses(durability.check_version, (2, 10, 27), None) == ["unknown"]
    settings = {"fsync": "off", "synchronous_commit": "local"}
    assert statuses(durability.check_postgres, settings) == ["warning"]


def test_little_space_is_a_warning_and_hardly_any_a_failure():
    found = [statuses(check_space, "disk", mib * 2**20, "") for mib in (99, 500, 2048)]

    assert found == [["failure"], ["warning"], ["ok"]]
