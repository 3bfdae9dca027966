"""Reloading, `pixrelay schedules`, and exiting when idle."""

import signal

import httpx

from tests.e2e.steps import reviewed
from tests.support.deployment import TRIGGER_TOKEN, schedule, target
from tests.support.receiver import Receiver
from tests.support.waiting import wait_until


def wait_for_line(services, text, times=1):
    wait_until(lambda: all(service.output.count(text) >= times for service in services))


def test_both_services_follow_a_changed_file_and_refuse_a_bad_one(deployment, pixiv, receiver):
    cat = pixiv.add_illust(tags=["cat"])
    deployment.configure(receiver.route())
    services = deployment.start_all("scheduler", "delivery")

    deployment.config_file.write_text("{ not a config")
    wait_for_line(services, "was not reloaded")
    deployment.configure(receiver.route(), network={"retries": 1})
    wait_for_line(services, "network changed")
    with Receiver() as moved:
        deployment.configure(moved.route(), targets=[target("cat")])
        wait_for_line(services, "the config was reloaded")
        deployment.outcome(deployment.trigger())

    assert (reviewed(moved), receiver.requests) == ([cat.id], [])


def test_sighup_reloads_a_file_that_is_not_watched(deployment, receiver):
    unwatched = {"watchConfig": False}
    deployment.configure(receiver.route(), schedulerRuntime=unwatched)
    services = deployment.start_all("scheduler", "delivery")
    deployment.configure(receiver.route(), schedulerRuntime=unwatched, schedules=[schedule("new")])

    for service in services:
        service.send_signal(signal.SIGHUP)

    wait_for_line(services, "the config was reloaded")
    assert deployment.trigger("new").startswith("new@")


def test_a_schedule_is_listed_paused_resumed_and_triggered(deployment, pixiv, receiver):
    work = pixiv.add_illust()
    deployment.configure(receiver.route())
    up = deployment.start("up")

    deployment.cli("schedules", "pause", "daily")
    [listed] = deployment.json("schedules")
    refused = httpx.post(
        f"{up.url}/internal/schedules/daily/run",
        headers={"Authorization": f"Bearer {TRIGGER_TOKEN}"},
        trust_env=False,
    )
    deployment.outcome(deployment.json("schedules", "trigger", "daily")["slot_id"])
    deployment.cli("schedules", "resume", "daily")

    assert (listed["status"], len(listed["next_fires"])) == ("paused", 3)
    assert (refused.status_code, refused.json()["schedule"]["status"]) == (503, "paused")
    assert reviewed(receiver) == [work.id]
    assert deployment.trigger().startswith("daily@")


def test_an_idle_host_exits_by_itself_after_its_work(embedded_deployment, pixiv, receiver):
    pixiv.add_illust()
    idle = {"exitWhenIdle": True, "idleGraceMs": 1000}
    embedded_deployment.configure(receiver.route(), schedulerRuntime=idle)
    embedded_deployment.cli("schedules", "trigger", "daily")

    up = embedded_deployment.spawn("up")

    assert up.wait() == 0
    assert (len(receiver.reviews), len(receiver.outcomes)) == (1, 1)
    assert embedded_deployment.server_pid("nats") is None


def test_config_check_names_what_would_be_silent(deployment, receiver):
    deployment.configure(receiver.route(notificationUrl=None))

    shown = deployment.cli("config", "check").stdout

    assert "has no notificationUrl" in shown
    assert "nothing runs without an outside clock" in shown
    assert "PIXIVFLOW_REFETCH_TOKEN: is not set" in shown
    assert "/internal/schedules/daily/run" in shown
