"""What commands learn of the running services: whether they run, and on which config."""

import json
import re
import signal

import httpx
import pytest

from pixrelay.doctor.findings import Section
from pixrelay.doctor.services import check_services
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_shared.jetstream.connection import connect
from tests.support.deployment import schedule
from tests.support.scraping import Samples
from tests.support.waiting import wait_until


def test_a_frozen_service_stops_a_restore_but_not_a_run(deployment, receiver, pixiv):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    deployment.start("delivery").send_signal(signal.SIGSTOP)

    restore, run = deployment.cli("restore", "--from-postgres"), deployment.cli("run")

    assert restore.returncode == 1
    assert "the delivery service is running" in restore.stderr
    assert (run.returncode, len(receiver.reviews)) == (0, 1)


@pytest.mark.parametrize(
    ("answers", "status", "words"),
    [(False, "failure", "gave no answer"), (True, "unknown", "does not tell its config")],
    ids=["frozen", "older"],
)
async def test_the_doctor_tells_a_frozen_and_an_older_service_from_a_stopped_one(
    deployment, receiver, monkeypatch, answers, status, words
):
    async def hear(message):
        if answers:
            await message.respond(b"")

    deployment.configure(receiver.route())
    monkeypatch.setenv("PIXRELAY_NAMESPACE", deployment.namespace)
    section = Section("services")
    async with connect(deployment.nats_url) as client:
        await client.subscribe(f"_PIXRELAY.{deployment.namespace}.scheduler", cb=hear)

        await check_services(section, client, load_settings(PathOptions(deployment.config_file)))

    scheduler, delivery = section.findings
    assert (scheduler.status, words in scheduler.message) == (status, True)
    assert delivery.message == "the delivery service is not running"


def test_each_process_shows_its_config_and_a_refused_reload(deployment, receiver):
    def scrape(service):
        url = f"{service.url}/metrics"
        return Samples(httpx.get(url, auth=("", "admin"), trust_env=False, verify=False).text)

    def digest(service):
        [info] = [each for each in scrape(service).all if each.name == "pixrelay_config_info"]
        return info.labels["digest"]

    deployment.env["PIXRELAY_ADMIN_TOKEN"] = "admin"
    unwatched = {"schedulerRuntime": {"watchConfig": False}}
    deployment.configure(receiver.route(), **unwatched)
    tokenless = {"PIXIV_REFRESH_TOKEN": None, "SCHEDULER_TRIGGER_TOKEN": None}
    services = [deployment.spawn("scheduler") for _ in range(2)]
    services.append(deployment.spawn("delivery", env=tokenless))
    stale, fresh, refusing = [service.wait_until_healthy() for service in services]
    [old] = set(map(digest, services))

    deployment.configure(receiver.route(), **unwatched, network={"retries": 1})
    refusing.send_signal(signal.SIGHUP)
    wait_until(lambda: scrape(refusing)("config_reload_refused"))
    deployment.configure(receiver.route(), **unwatched, schedules=[schedule("other")])
    fresh.send_signal(signal.SIGHUP)
    wait_until(lambda: digest(fresh) != old)

    findings = {
        int(re.search(r":(\d+),", each["message"])[1]): each
        for each in json.loads(deployment.cli("doctor", "--json").stdout)
        if each["check"] == "services"
    }
    expected = {
        stale: ("warning", f"on config {old}, while this file is config {digest(fresh)}"),
        fresh: ("ok", f"on config {digest(fresh)}"),
        refusing: ("failure", f"on config {old}, and refused a reload: network changed"),
    }
    for service, (status, ending) in expected.items():
        finding = findings[service.process.pid]
        assert (finding["status"], finding["message"][-len(ending) :]) == (status, ending)

    refusing.send_signal(signal.SIGHUP)
    wait_until(lambda: not scrape(refusing)("config_reload_refused"))
    assert digest(refusing) == digest(fresh)
