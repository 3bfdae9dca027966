"""The jobs protocol, and the outcome in which every fruitless refetch ends."""

import asyncio
from urllib.parse import quote

import pytest

from pixrelay.simulator import Fault
from pixrelay_shared.events.job import JobAccepted
from pixrelay_shared.events.slot import SlotOpened
from tests.support.api import api_client
from tests.support.receiver import error
from tests.support.world import target

KEY = "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"
JOB_ID = f"daily@manual-{KEY}"
JOB = f"/jobs/{quote(JOB_ID)}"
EXTERNAL = {"mode": "external"}


def task(**fields):
    usual = {"protocol_version": "1", "job_type": "candidate_search", "idempotency_key": KEY}
    return usual | {"params": {"target_id": "art"}} | fields


@pytest.fixture
async def client(world):
    await world.start(target(limit=3), schedulerRuntime=EXTERNAL)
    async with api_client(world, "manual-token") as client:
        yield client


async def finished(world, client, **fields):
    assert (await client.post("/jobs", json=task(**fields))).status_code == 202
    await world.consumers.settle()
    return (await client.get(JOB)).json()


async def test_capabilities_follow_the_config(world, client):
    world.configure(schedule={"timeout": 60_000})

    body = (await client.get("/capabilities")).json()

    [job_type] = body["job_types"]
    assert (body["protocol_versions"], job_type["name"]) == (["1"], "candidate_search")
    assert job_type["default_deadline_ms"] == 60_000


async def test_a_refetch_sends_one_work_with_its_id_and_nothing_else(world, client):
    work, _ = world.add(), world.add()

    job = await finished(world, client, correlation_id="chain-65", labels={"by": "猫"})

    [submission] = world.receiver.submissions
    assert submission.fields["refetch_request_id"] == KEY
    assert (job["status"], job["correlation_id"], job["labels"]) == (
        "succeeded",
        "chain-65",
        {"by": "猫"},
    )
    assert job["result"]["candidates"][0]["work_id"] == str(work.id)
    assert (world.receiver.refetch_outcomes, world.receiver.outcomes) == ([], [])


async def test_a_job_runs_with_a_fresh_heartbeat_until_its_work_is_confirmed(world, client):
    world.add()
    world.receiver.ready = False
    queued = (await client.post("/jobs", json=task())).json()["job"]

    await world.consumers.settle(within=120)

    [waiting] = (await client.get("/jobs", params={"idempotency_key": KEY})).json()["jobs"]
    assert (queued["status"], waiting["status"]) == ("queued", "running")
    assert waiting["progress"]["stage"] == "delivering"
    assert waiting["heartbeat_at"] == queued["created_at"] + 120_000


async def test_simultaneous_submits_of_one_key_give_one_job(world, client):
    replies = await asyncio.gather(*(client.post("/jobs", json=task()) for _ in range(5)))

    assert sorted(reply.status_code for reply in replies) == [200, 200, 200, 200, 202]
    assert len(world.log.events(SlotOpened)) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"idempotency_key": KEY.upper()},
        {"params": {"target_id": "other"}},
        {"params": {"target_id": "art", "constraints": {"limit": 2}}},
    ],
)
async def test_a_key_cannot_be_reused_for_something_else(client, fields):
    await client.post("/jobs", json=task())

    reply = await client.post("/jobs", json=task(**fields))

    assert (reply.status_code, reply.json()["error"]["code"]) == (409, "idempotency_conflict")


async def test_a_replay_needs_neither_its_correlation_id_nor_todays_config(world, client):
    params = {"query": {"tags": ["猫"]}, "constraints": {"limit": None}}
    await client.post("/jobs", json=task(correlation_id="chain-65", params=params))
    world.configure(targets=[])

    reply = await client.post("/jobs", json=task(params=params))

    assert (reply.status_code, reply.json()["job"]["correlation_id"]) == (200, "chain-65")


@pytest.mark.parametrize(
    ("fields", "status", "code", "reason"),
    [
        ({"protocol_version": "2", "params": 5}, 400, "unsupported_protocol_version", None),
        ({"protocol_version": None}, 400, "invalid_params", None),
        ({"idempotency_key": "  "}, 400, "invalid_params", None),
        ({"deadline_ms": 999}, 400, "invalid_params", None),
        ({"deadline_ms": "5000"}, 400, "invalid_params", None),
        ({"callback_url": "http://user:secret@127.0.0.1/"}, 400, "invalid_params", None),
        ({"params": {"query": {"tags": []}}}, 400, "invalid_params", None),
        ({"job_type": "other"}, 400, "invalid_params", "unsupported_job_type"),
        ({"params": {"source": {"account": "x"}}}, 400, "invalid_params", "account_unavailable"),
        (
            {"params": {"constraints": {"work_types": ["novel"]}}},
            400,
            "invalid_params",
            "work_type_not_available",
        ),
        ({"params": {"target_id": "x"}}, 404, "invalid_params", "unknown_target"),
    ],
)
async def test_a_bad_task_is_refused_and_stores_nothing(
    world, client, fields, status, code, reason
):
    reply = await client.post("/jobs", json=task(**fields))

    refusal = reply.json()["error"]
    assert (reply.status_code, refusal["code"], refusal["retryable"]) == (status, code, False)
    assert refusal.get("detail", {}).get("reason") == reason
    assert [record.name for record in world.log.records] == ["RoutesRecorded"]


@pytest.mark.parametrize(
    ("route", "reason"),
    [
        ({"refetchOutcomeUrl": None}, "delivery_outcome_not_configured"),
        ({"fields": {"tags": "猫"}}, "delivery_correlation_field_not_configured"),
    ],
)
async def test_missing_wiring_is_named(world, client, route, reason):
    world.configure(routes={"bot": world.receiver.route(**route)})

    named = await client.post("/jobs", json=task())
    unnamed = await client.post("/jobs", json=task(params={}))

    assert (named.status_code, named.json()["error"]["detail"]) == (500, {"reason": reason})
    assert unnamed.json()["error"]["detail"] == {"reason": "no_eligible_target"}


async def test_without_a_target_id_there_must_be_one_choice(world, client):
    world.configure(target(id="a"), target(id="b"))

    assert (await client.post("/jobs", json=task(params={}))).status_code == 409


async def test_a_query_and_exclusions_change_what_is_found(world, client):
    world.add()
    by_id, _ = world.add(tags=["猫"]), world.add(tags=["猫", "Night"])
    wanted = [world.add(tags=["空"]), world.add(tags=["猫"])]
    exclude = [{"kind": "candidate", "id": str(by_id.id)}, {"kind": "tag", "id": "night"}]
    query = {"tags": ["猫", "空"], "expand": True}

    await finished(
        world, client, params={"query": query, "constraints": {"limit": 2, "exclude": exclude}}
    )

    assert world.reviewed == [work.id for work in wanted]


async def test_nothing_new_is_no_alternative(world, client):
    world.add()
    await world.run()

    job = await finished(world, client)

    [outcome] = world.receiver.refetch_outcomes
    assert (job["status"], job["error"]["detail"]) == (
        "failed",
        {"internal_code": "duplicate_exhausted"},
    )
    assert (outcome["request_id"], outcome["disposition"]) == (KEY, "no_alternative")
    assert outcome["skipped"] == {"total": 1, "duplicate": 1, "invalid": 0, "unavailable": 0}


async def test_a_dead_letter_is_a_failed_outcome(world, client):
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))

    await finished(world, client)

    [outcome] = world.receiver.refetch_outcomes
    assert (outcome["disposition"], outcome["reason_code"]) == ("failed", "delivery_rejected")


async def test_a_passed_deadline_expires_the_job_with_an_outcome(world, client):
    world.pixiv.inject(Fault.status(503), count=None)

    job = await finished(world, client, deadline_ms=20_000)

    assert (job["status"], job["deadline_at"] - job["created_at"]) == ("expired", 20_000)
    assert [outcome["reason_code"] for outcome in world.receiver.refetch_outcomes] == [
        "deadline_exceeded"
    ]


async def test_a_job_whose_admission_was_cut_short_still_runs(world, client):
    work = world.add()
    world.crash_after(JobAccepted)
    assert (await client.post("/jobs", json=task())).json()["error"]["code"] == "internal_error"

    await world.consumers.settle()

    assert world.reviewed == [work.id]


async def test_a_job_cancelled_in_the_queue_never_runs(world, client):
    await client.post("/jobs", json=task())

    job = (await client.post(f"{JOB}/cancel")).json()
    await world.consumers.settle()

    assert (job["status"], job["error"]["code"]) == ("cancelled", "cancelled_by_consumer")
    assert (world.pixiv.requests, world.receiver.refetch_outcomes) == ([], [])


async def test_an_ended_job_is_not_changed_by_a_cancel(world, client):
    world.add()
    job = await finished(world, client)

    assert (await client.post(f"{JOB}/cancel")).json() == job


async def test_events_page_from_an_id_or_from_the_cursor_which_only_advances(world, client):
    world.add()
    job = await finished(world, client)

    async def page(**query):
        body = (await client.get(job["events_url"], params=query)).json()
        return [event["type"] for event in body["events"]], body["unacked"]

    async def ack(event_id):
        return (await client.post(f"{JOB}/events/ack", json={"ack_through": event_id})).json()[
            "acked"
        ]

    first, second, last = (await client.get(f"{JOB}/events")).json()["events"]
    assert last["payload"] == {"job": job, "result": job["result"]}
    assert await page(after="unknown") == (["job.accepted", "job.started", "job.succeeded"], 3)
    assert [await ack(id) for id in (second["event_id"], first["event_id"], "unknown")] == [2, 2, 2]
    assert await page(after=first["event_id"]) == (["job.started", "job.succeeded"], 1)
    assert await page(after=last["event_id"], unacked=1) == (["job.succeeded"], 1)
    assert (await client.get(f"{JOB}/events?unacked=yes")).status_code == 400


async def test_a_scheduled_slot_is_no_job(world, client):
    slot_id = await world.fire()

    assert (await client.get(f"/jobs/{slot_id}")).status_code == 404
    assert (await client.post(f"/jobs/{slot_id}/cancel")).status_code == 404


async def test_an_ack_for_an_unknown_job_says_so_whatever_its_body(client):
    for body in (b"", b"{}", b'{"ack_through": "evt-1-1"}'):
        reply = await client.post(f"{JOB}/events/ack", content=body)

        assert reply.status_code == 404
        assert reply.json()["error"]["detail"] == {"reason": "unknown_job"}


async def test_the_two_tokens_are_not_interchangeable(world, client):
    async with api_client(world, "trigger-token") as clock:
        refused = await clock.get("/capabilities")

    assert (refused.status_code, refused.json()["status"]) == (401, "error")
    assert (await client.post("/internal/outbox/drain")).status_code == 401
