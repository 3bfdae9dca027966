"""The guide's receiver and its config, pasted, beside real services."""

import re
import signal
import socket
import sqlite3
import sys
from contextlib import closing

import httpx

from pixrelay_shared.config.formats import parse
from pixrelay_shared.events.catalogue import PUBLIC_TYPES
from pixrelay_shared.events.delivery import AttemptStarted, DeliveryConfirmed, RoutePaused
from tests.manual.pages import code_blocks, sections
from tests.support.deployment import schedule
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.scraping import Samples
from tests.support.subscriber import SECRET
from tests.support.waiting import LIMIT_S, wait_until

GUIDE = sections(ROOT / "docs/guides/subscribing.md")["Have the events posted to you"]
PASTED = dict(code_blocks(GUIDE))


def subscription_to(port):
    return parse("{" + PASTED["jsonc"].replace("8600", str(port)) + "}", ".json")


def start_subscriber(deployment, port):
    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    args = [sys.executable, "-I", "-c", PASTED["python"]]
    process = deployment.spawn("subscriber", args=args, env={"RECEIVER_PORT": str(port)})
    wait_until(is_listening)
    return process


def heard(deployment):
    with closing(sqlite3.connect(deployment.directory / "events.db", timeout=LIMIT_S)) as db:
        return dict(db.execute("SELECT id, body FROM events"))


def published(deployment):
    return {r.id: r.raw.decode() for r in deployment.records() if r.type in PUBLIC_TYPES}


def to_subscriber(deployment, kind):
    return [event for event in deployment.events(kind) if event.delivery.lane == "event"]


def scrape(service):
    url, admin = f"{service.url}/metrics", ("", "admin-token")
    return Samples(httpx.get(url, auth=admin, trust_env=False, timeout=LIMIT_S).text)


def test_a_subscriber_gets_every_outcome_across_its_outage_and_a_kill(deployment, pixiv, receiver):
    for _ in range(2):
        pixiv.add_illust(title="夜明け\n")
    port = free_port()
    deployment.env |= {"PIXRELAY_ADMIN_TOKEN": "admin-token", "CRM_SECRET": SECRET}
    keys = subscription_to(port)
    deployment.configure(receiver.route(), schedules=[schedule(), schedule("later")], **keys)
    scheduler, delivery = deployment.start_all("scheduler", "delivery")

    # It is down: the slot ends as ever, and the outage shows.
    deployment.trigger()
    assert deployment.wait_for(RoutePaused).route == "crm"
    wait_until(lambda: receiver.outcomes)
    assert scrape(delivery)("route_paused", route="crm", lane="event") == 1
    wait_until(lambda: scrape(scheduler)("deliveries_waiting", route="crm", lane="event") == 2)
    subscriber = start_subscriber(deployment, port)
    wait_until(lambda: len(to_subscriber(deployment, DeliveryConfirmed)) == 2)

    # It hangs, the slot ends as ever, and the delivery service is killed in mid-attempt.
    subscriber.send_signal(signal.SIGSTOP)
    attempts = len(to_subscriber(deployment, AttemptStarted))
    deployment.trigger("later")
    wait_until(lambda: len(receiver.outcomes) == 2)
    wait_until(lambda: len(to_subscriber(deployment, AttemptStarted)) > attempts)
    delivery.kill()
    subscriber.kill()  # with the posts that it has not read
    start_subscriber(deployment, port)
    deployment.start("delivery")
    wait_until(lambda: len(to_subscriber(deployment, DeliveryConfirmed)) == 4)

    assert heard(deployment) == published(deployment)
    assert len(heard(deployment)) == 4
    assert not any(SECRET.encode() in record.raw for record in deployment.records())


def test_a_run_warns_of_a_subscriber_that_is_down_and_does_not_wait(deployment, pixiv, receiver):
    pixiv.add_illust()
    deployment.env["CRM_SECRET"] = SECRET
    keys = subscription_to(free_port())
    deployment.configure(receiver.route(), **keys)

    result = deployment.cli("run", check=True)

    assert "waiting:" not in result.stdout + result.stderr
    assert re.search("warning: .*crm", result.stdout + result.stderr)
