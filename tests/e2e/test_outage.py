"""Real services whose receiver is down, as Prometheus, a probe and the doctor see them."""

import json
import re
import shutil

import httpx

from pixrelay_shared.eventlog.consumers import route_consumer
from pixrelay_shared.events.delivery import RoutePaused
from tests.support.alerts import METRICS, assert_firing, promtool
from tests.support.deployment import schedule
from tests.support.paths import ROOT
from tests.support.receiver import error
from tests.support.relay import Relay
from tests.support.scraping import Samples
from tests.support.waiting import LIMIT_S, wait_until

DOCS = ROOT / "docs/reference/metrics.md"


def documented_metrics():
    section = DOCS.read_text().partition("## Metrics")[2].partition("## Alerts")[0]
    return {f"pixrelay_{name}" for name in re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)}


def test_an_outage_of_the_receiver_and_then_of_postgres(deployment, receiver, pixiv, tmp_path):
    def scrape(service):
        answer = client.get(f"{service.url}/metrics", auth=("", "admin-token"))
        assert answer.headers["content-type"].startswith("text/plain; version=0.0.4")
        return Samples(answer.text)

    def ready(service):
        return client.get(f"{service.url}/ready").json()

    with Relay(deployment.database_url) as postgres, httpx.Client(timeout=LIMIT_S) as client:
        direct = deployment.database_url
        for _ in range(2):
            pixiv.add_illust()
        receiver.answer(error(400, "invalid_tags"))
        deployment.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
        deployment.env["PIXRELAY_DATABASE_URL"] = postgres.url
        deployment.configure(receiver.route(), schedules=[schedule(), schedule("second")])
        scheduler, delivery = deployment.start_all("scheduler", "delivery")
        deployment.env["PIXRELAY_DATABASE_URL"] = direct
        deployment.outcome(deployment.trigger("daily"))
        receiver.stop()
        deployment.trigger("second")
        deployment.wait_for(RoutePaused)
        wait_until(lambda: scrape(scheduler)("projection_lag_events") == 0)

        ours, theirs = scrape(scheduler), scrape(delivery)
        assert ours.names >= METRICS
        assert documented_metrics() == ours.names | theirs.names
        lane = {"route": "telepost", "lane": "work"}
        assert ours("route_paused", **lane) == theirs("route_paused", **lane) == 1
        assert ours("dead_letters", **lane) == ours("deliveries_waiting", **lane) == 1
        assert ours("oldest_waiting_delivery_seconds", **lane) > 0
        assert ours("schedule_overdue_seconds", schedule="second", missing="outcome") > 0
        assert 0 < 200 * theirs("log_events") < theirs("log_size_bytes")
        assert theirs("file_store_size_bytes") > 0  # the dead letter keeps its files
        assert ready(scheduler) == ready(delivery) == {"status": "ready"}
        for service in (scheduler, delivery):
            assert client.get(f"{service.url}/metrics").status_code == 401

        doctor = deployment.cli("doctor", "--json")
        failures = [f["message"] for f in json.loads(doctor.stdout) if f["status"] == "failure"]
        assert doctor.returncode == 1
        for phrase in ('"telepost" is paused', "has 1 dead letter", "does not answer"):
            assert any(phrase in message for message in failures), failures
        assert "the delivery service is running" in doctor.stdout

        postgres.down()
        blind = scrape(scheduler)
        assert (blind("postgres_up"), blind("route_paused", **lane)) == (0, 1)
        assert ready(scheduler) == {"status": "ready"}

        name = route_consumer("telepost", "work").name
        deployment.on_jetstream(lambda js: js.delete_consumer(deployment.namespace, name))
        wait_until(lambda: "declared again" in delivery.output)
        assert ready(delivery) == {"status": "ready"}

    if shutil.which("promtool"):
        promtool("check", "metrics", input=ours.text)
        series = ours.as_series("scheduler") | theirs.as_series("delivery")
        alerts = ["PixrelayDeadLetter", "PixrelayRoutePaused", "PixrelaySlotUnfinished"]
        assert_firing(tmp_path, series, minutes=120, alerts=alerts)
