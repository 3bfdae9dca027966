import pytest
from structlog.testing import capture_logs

from pixrelay_shared.events.slot import SlotOpened
from tests.support.api import api_client

RUN = "/internal/schedules/daily/run"
SLOT = "daily@2026-01-05T1000"
EXTERNAL = {"mode": "external"}


@pytest.fixture
async def client(world):
    await world.start(schedulerRuntime=EXTERNAL)
    async with api_client(world, "trigger-token") as client:
        yield client


async def test_a_trigger_is_stored_before_it_is_answered(world, client):
    reply = await client.post(RUN, json={"label": "朝" * 100, "date": "1999-01-01"})

    slot = {"scheduleId": "daily", "slotId": SLOT, "disposition": "accepted", "status": "pending"}
    assert (reply.status_code, reply.json()["note"], reply.json()["schedule"]) == (
        202,
        "queued",
        slot,
    )
    assert [opened.name for opened in world.log.events(SlotOpened)] == ["朝" * 80]


async def test_a_failed_slot_is_completed_and_stays_so(world, client):
    await client.post(RUN)
    await world.consumers.settle()

    reply = await client.post(RUN)

    slot = reply.json()["schedule"]
    assert (reply.status_code, slot["status"], slot["alreadyCompleted"]) == (200, "failed", True)
    assert [(cell["targetId"], cell["status"]) for cell in slot["cells"]] == [
        ("art", "no_candidate")
    ]


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"label": 5}', b"\xff", b"[" * 50_000])
async def test_a_garbled_label_does_not_cost_the_slot(client, body):
    assert (await client.post(RUN, content=body)).status_code == 202


async def test_a_trigger_past_the_grace_window_is_gone(world, client):
    world.clock.advance(91 * 60)

    assert (await client.post(RUN)).status_code == 410
    [row] = (await client.get("/internal/schedules")).json()["schedules"]
    assert row == {"scheduleId": "daily", "mode": "external", "occurrence": None}


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic trigger-token", b"Bearer \xe9"])
async def test_a_wrong_token_opens_nothing(world, client, header):
    reply = await client.post(RUN, headers={"Authorization": header})

    assert (reply.status_code, reply.json()["status"]) == (401, "error")
    assert [record.name for record in world.log.records] == ["RoutesRecorded"]


async def test_with_no_token_set_everyone_is_refused(world, client):
    world.env.clear()
    world.configure(schedulerRuntime=EXTERNAL)

    assert (await client.post(RUN, headers={"Authorization": "Bearer "})).status_code == 503


async def test_an_unknown_or_disabled_schedule_is_not_found(world, client):
    assert (await client.post("/internal/schedules/other/run")).status_code == 404
    world.configure(schedule={"enabled": False})
    assert (await client.post(RUN)).status_code == 404


async def test_a_schedule_with_no_targets_is_rejected(world, client):
    world.configure(targets=[])

    reply = await client.post(RUN)

    assert (reply.status_code, reply.json()["status"]) == (503, "rejected")


async def test_the_callers_headers_are_logged_as_plain_words(client):
    with capture_logs() as lines:
        await client.post(RUN, headers={"X-Attempt-Id": 'a "b" c', "X-Schedule-Provider": "cron:1"})

    assert [line["event"] for line in lines] == [
        "schedule.trigger_received",
        "schedule.trigger_accepted",
    ]
    assert (lines[1]["attempt_id"], lines[1]["provider"]) == ("abc", "cron1")


async def test_the_own_clock_serves_only_health_unless_the_trigger_is_enabled(world):
    await world.start()

    async with api_client(world, "trigger-token") as client:
        assert (await client.get("/health")).json()["status"] == "ok"
        assert (await client.post(RUN)).status_code == 404
