"""The manual's permissions on a real nats-server, and what a denied one looks like."""

import json
import re

import nats
import pytest
from structlog.testing import capture_logs

from pixrelay_shared.events import subjects
from pixrelay_shared.events.catalogue import TYPES_BY_KIND
from pixrelay_shared.jetstream import connection
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import NotPermitted
from pixrelay_shared.jetstream.presence import is_running
from tests.shared.jetstream.steps import NAMESPACE, append, stores, use_everything
from tests.support.paths import ROOT
from tests.support.permissions import CONFIG, permissions
from tests.support.secured_nats import VIOLATION
from tests.support.waiting import eventually


def denying(action, *subjects):
    user = {"user": "u", "password": "p", "permissions": {action: {"deny": subjects}}}
    return f"authorization: {json.dumps({'users': [user]})}"


@pytest.mark.parametrize(
    ("action", "denied", "named"),
    [
        ("publish", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.INFO.pixrelay"),
        ("publish", "pixrelay.>", "pixrelay.error.0"),
        ("publish", "$O.>", "$O.pixrelay.C."),
        ("publish", "$JS.API.CONSUMER.MSG.>", "$JS.API.CONSUMER.MSG.NEXT.pixrelay."),
        ("publish", "$JS.API.DIRECT.>", "$JS.API.DIRECT.GET.OBJ_pixrelay"),
        ("subscribe", "_INBOX.>", "_INBOX.>"),
    ],
)
async def test_a_denied_call_names_its_subject(start_nats, action, denied, named):
    server = start_nats(denying(action, denied))

    with pytest.raises(NotPermitted) as failure:
        await use_everything(f"u:p@{server.address}")

    assert f"the permission to {action} to {named}" in failure.value.problem


async def test_a_denied_question_does_not_pass_for_a_silent_service(start_nats):
    server = start_nats(denying("publish", "_PIXRELAY.>"))

    async with connect(f"u:p@{server.address}") as client:
        with pytest.raises(NotPermitted, match=r"_PIXRELAY\.pixrelay\.delivery"):
            await is_running(client, NAMESPACE, "delivery")


async def test_a_denial_that_no_call_waits_for_is_logged_once_and_remembered(start_nats):
    server = start_nats(denying("publish", "$JS.ACK.>"))

    async with connect(f"u:p@{server.address}") as client:
        with capture_logs() as lines:
            for number in range(3):
                await client.publish(f"$JS.ACK.pixrelay.pixrelay-slots.{number}")
            await eventually(lambda: client.requests.recent_denial.endswith("slots.2"))

    server.wait_for(VIOLATION, 3)
    assert [line["event"] for line in lines] == [
        "NATS denies this user the permission to publish to $JS.ACK.pixrelay.pixrelay-slots.0"
    ]


@pytest.mark.parametrize(
    ("action", "denied"), [("publish", "pixrelay.>"), ("subscribe", "_INBOX.>")]
)
async def test_a_permission_that_is_granted_again_needs_no_restart(
    start_nats, monkeypatch, action, denied
):
    async def is_appended(subject):
        try:
            return await append(log, subject)
        except NotPermitted:
            return False

    monkeypatch.setattr(connection, "_PING_S", 0.5)
    server = start_nats(denying(action, "other"))
    async with connect(f"u:p@{server.address}") as client:
        log, _ = await stores(client)
        server.reload(denying(action, denied))
        assert not await is_appended("error.1")

        server.reload(denying(action, "other"))

        await eventually(lambda: is_appended("error.2"))


@pytest.fixture
def least(start_nats):
    """A server whose config is the manual's block, with every password set to p."""
    return start_nats(re.sub(r"[A-Z]+_PASSWORD", "p", CONFIG))


async def test_neither_service_can_destroy_the_log_and_delivery_cannot_touch_a_slot(least):
    for role in ("scheduler", "delivery"):
        async with connect(f"{role}:p@{least.address}") as client:
            log, _ = await stores(client)
            with pytest.raises(NotPermitted):
                await client.jetstream().delete_stream(NAMESPACE)
            if role == "delivery":
                with pytest.raises(NotPermitted):
                    await append(log, "slot.daily")


async def test_a_subscriber_can_neither_read_private_events_nor_hear_answers(least):
    async def note(error):
        denied.append(str(error))

    denied, url = [], f"nats://subscriber:p@{least.address}"
    async with await nats.connect(url, error_cb=note) as client:
        await client.subscribe("_INBOX.>")
        await client.publish("$JS.API.CONSUMER.CREATE.pixrelay.example-outcome.pixrelay.slot.>")
        await client.publish("pixrelay.outcome.daily.forged")

        await eventually(lambda: len(denied) == 3)

    assert all("permissions violation" in each for each in denied)


def test_the_delivery_service_may_append_exactly_the_events_that_its_code_makes():
    folders = ("services/delivery", "cli/pixrelay/alerts", "shared/pixrelay_shared/de")
    files = [file for folder in folders for file in ROOT.glob(f"{folder}*/**/*.py")]
    called = set(re.findall(r"(?<!case )\b(\w+)\(", "".join(f.read_text("utf-8") for f in files)))
    allowed = permissions("delivery")["publish"]

    assert {
        kind
        for kind in TYPES_BY_KIND
        if any(subjects.matches(pattern, f"pixrelay.{kind}.any") for pattern in allowed)
    } == {kind for kind, types in TYPES_BY_KIND.items() if {t.__name__ for t in types} & called}


def test_up_needs_only_the_two_subjects_that_the_manual_adds_to_the_schedulers():
    scheduler, delivery = permissions("scheduler"), permissions("delivery")

    assert [
        subject
        for action in ("publish", "subscribe")
        for subject in delivery[action]
        if subject not in scheduler[action] and not subject.startswith("pixrelay.")
    ] == ["$JS.API.DIRECT.GET.OBJ_pixrelay", "_PIXRELAY.pixrelay.delivery"]


async def test_permissions_for_a_domain_are_as_the_manual_says(start_nats):
    listed = permissions("commands")
    listed["publish"] += [each.replace("$JS.API.", "$JS.hub.API.") for each in listed["publish"]]
    user = {"user": "u", "password": "p", "permissions": listed}
    server = start_nats(f"authorization: {json.dumps({'users': [user]})}", jetstream="domain: hub")

    await use_everything(f"u:p@{server.address}", {"PIXRELAY_NATS_DOMAIN": "hub"})

    assert VIOLATION not in server.log


def test_a_warning_stays_out_of_a_commands_results(deployment, start_nats, receiver):
    server = start_nats(denying("publish", "$JS.API.CONSUMER.DELETE.>"))
    deployment.env["PIXRELAY_NATS_URL"] = f"nats://u:p@{server.address}"
    deployment.configure(receiver.route())

    paused, listed = (
        deployment.cli("schedules", "pause", "daily"),
        deployment.cli("slots", "--json"),
    )

    assert (paused.returncode, json.loads(listed.stdout)) == (0, [])
    assert "permission to publish to $JS.API.CONSUMER.DELETE." in listed.stderr
