"""The routes under /internal/targets: recovery, and refetch on the legacy transport."""

from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from tests.support.api import api_client
from tests.support.world import TAG, target

ID = "6F1C2B9E-3A4D-4E5F-8A6B-7C8D9E0F1A2B"
RECOVER, REFETCH = "/internal/targets/art/recover", "/internal/targets/art/refetch"


@pytest.fixture
async def client(world):
    await world.start(schedulerRuntime={"mode": "external"})
    async with api_client(world, "manual-token") as client:
        yield client


async def recovered(world, client, request_id=ID, **body):
    reply = await client.post(RECOVER, json={"requestId": request_id} | body)
    assert (reply.status_code, reply.json()["status"]) == (202, "accepted")
    await world.consumers.settle()
    return (await client.get(f"{RECOVER}/{request_id}")).json()


async def test_a_recovery_runs_then_succeeds_and_its_summary_names_the_request(world, client):
    world.add()
    accepted = (await client.post(RECOVER, json={"requestId": ID, "retryMode": None})).json()
    running = (await client.get(f"{RECOVER}/{ID}")).json()

    done = await recovered(world, client)

    assert (running["business_state"], done["business_state"]) == (
        "recovery_running",
        "recovery_success",
    )
    assert (done["requestId"], done["state"]) == (ID, "submitted")
    [summary] = world.receiver.outcomes
    assert (summary["slot_id"], summary["recovery"]) == (
        accepted["slotId"],
        {"mode": "normal", "requestId": ID},
    )
    assert world.receiver.submissions[0].fields["refetch_request_id"] == ""


async def test_a_recovery_that_finds_nothing(world, client):
    assert (await recovered(world, client))["business_state"] == "recovery_no_candidate"


async def test_a_recovery_that_finds_only_duplicates(world, client):
    world.add()
    await world.run()

    assert (await recovered(world, client))["business_state"] == "recovery_duplicate_only"


async def test_a_recovery_that_fails(world, client):
    world.pixiv.inject(Fault.status(503), count=None)

    status = await recovered(world, client)

    assert (status["business_state"], status["errorCode"]) == ("recovery_failed", "network_error")


@pytest.mark.parametrize("widens", ["lookback", "scan limit"])
async def test_a_relaxed_recovery_widens_the_defaults_too(world, client, widens):
    yesterday = world.clock.now() - timedelta(days=1)
    for _ in range(14 if widens == "scan limit" else 0):
        world.add(created=yesterday, pages=2, bookmarks=999)
    work = world.add(created=yesterday - timedelta(days=widens == "lookback"), bookmarks=1)
    world.configure(
        target(mode="topic", topic=TAG, maxPageCount=1), download={"maxFallbackStages": 1}
    )

    await recovered(world, client)
    assert world.reviewed == []

    await recovered(world, client, ID.replace("6F", "7F"), retryMode="relaxed")
    assert world.reviewed == [work.id]


async def test_a_legacy_refetch_is_the_same_job_in_either_case(world, client):
    world.add()
    first = (await client.post(REFETCH, json={"requestId": ID, "correlationId": "c"})).json()
    await world.consumers.settle()

    replay = (await client.post(REFETCH, json={"requestId": ID.lower()})).json()

    status = (await client.get(f"{REFETCH}/{ID.lower()}")).json()
    assert (first["disposition"], replay["disposition"]) == ("accepted", "already_completed")
    assert (status["state"], status["claimed"], status["correlationId"]) == ("submitted", True, "c")
    assert world.receiver.submissions[0].fields["refetch_request_id"] == ID.lower()
    assert (await client.get(f"/jobs/{first['slotId']}")).json()["status"] == "succeeded"


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"requestId": ID + "\n"},
        {"requestId": ID.replace("-4E5F", "-0E5F")},
        {"requestId": ID, "retryMode": "x"},
    ],
)
async def test_a_bad_request_is_a_400(client, body):
    reply = await client.post(RECOVER, json=body)

    assert (reply.status_code, reply.json()["status"]) == (400, "error")


async def test_an_id_belongs_to_one_target(world, client):
    world.configure(target(), target(id="other"))
    await client.post(RECOVER, json={"requestId": ID})

    other = "/internal/targets/other/recover"
    assert (await client.post(other, json={"requestId": ID})).status_code == 409
    assert (await client.get(f"{other}/{ID}")).status_code == 404
    assert (await client.get(f"{other}/nonsense")).status_code == 400
