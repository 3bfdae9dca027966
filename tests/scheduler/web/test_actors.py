"""Each POST records its caller on the events that it appends."""

from uuid import uuid4

import pytest

from pixrelay.simulator import Fault
from pixrelay_shared.eventlog.actors import Actor
from tests.support.api import api_client
from tests.support.world import target

RUN = "/internal/schedules/daily/run"


@pytest.mark.parametrize(
    ("sent", "name", "reason"),
    [
        ({}, "127.0.0.1", None),
        ({"auth": ("林", "admin-token")}, "林", None),
        ({"auth": ("admin-token", "admin-token")}, "127.0.0.1", None),
        ({"auth": ("former-token", "admin-token")}, "127.0.0.1", None),
        ({"headers": {"X-Pixrelay-Actor": "José".encode("latin-1")}}, "José", None),
        ({"headers": {"X-Pixrelay-Reason": "已处理".encode()}}, "127.0.0.1", "已处理"),
    ],
)
async def test_an_admin_is_named_as_well_as_the_request_allows(world, admin, sent, name, reason):
    world.env["PIXRELAY_ADMIN_TOKEN"] += "\nformer-token"
    world.pixiv.inject(Fault.status(404), path=f"/{world.add().id}_", count=None)
    await world.run()
    [error] = await world.log.read("error.*")

    await admin.post(f"/admin/system-errors/{error.seq}/resolve", **sent)

    assert [each.actor for each in world.log.records if each.actor] == [
        Actor(name, "admin token", reason)
    ]


async def test_a_slots_page_shows_who_triggered_it_as_text(world):
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start(schedulerRuntime={"mode": "external"})
    headers = {"X-Pixrelay-Actor": "cron-job", "X-Pixrelay-Reason": "<b>late"}

    async with api_client(world, "trigger-token") as client:
        refused = await client.post(RUN, headers={"X-Pixrelay-Reason": "x" * 501})
        assert (refused.status_code, await world.log.read("slot.>")) == (400, [])
        slot = (await client.post(RUN, headers=headers)).json()["schedule"]["slotId"]
        await world.consumers.settle()
        page = await client.get("/dashboard/slot", params={"id": slot}, auth=("", "admin-token"))

    assert page.text.count("cron-job (trigger token): &lt;b&gt;late") == 1


async def test_a_reviewers_button_is_recorded_under_the_manual_token(world):
    await world.start(target(), schedulerRuntime={"mode": "external"})

    async with api_client(world, "manual-token") as client:
        await client.post("/internal/targets/art/recover", json={"requestId": str(uuid4())})

    [accepted] = await world.log.read("job.>")
    assert accepted.actor == Actor("127.0.0.1", "manual token")
