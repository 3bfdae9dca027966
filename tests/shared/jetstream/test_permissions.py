"""A permission that a real nats-server denies is named at once, and works once it is granted."""

import json

import pytest
from structlog.testing import capture_logs

from pixrelay_shared.jetstream import connection
from pixrelay_shared.jetstream.connection import connect
from pixrelay_shared.jetstream.failures import NotPermitted
from pixrelay_shared.jetstream.presence import is_running
from tests.shared.jetstream.steps import NAMESPACE, append, stores, use_everything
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
