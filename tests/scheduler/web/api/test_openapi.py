"""The document describes what is served, and generated requests cannot break either."""

import httpx
import schemathesis
from hypothesis import strategies as st

from tests.scheduler.web.api.fuzzing import ODD, fuzz
from tests.scheduler.web.api.v1.operations import OPERATIONS as V1_OPERATIONS
from tests.support.api import api_client, app_of, served
from tests.support.deployment import TRIGGER_TOKEN

KEY = "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"
AUTH = {"Authorization": f"Bearer {TRIGGER_TOKEN}"}
TASK = {"protocol_version": "1", "job_type": "candidate_search", "idempotency_key": KEY}
REAL = {"schedule_id": "daily", "target_id": "landscape", "request_id": KEY}
REAL["job_id"] = f"daily@manual-{KEY}"
HUGE = 10**30
ODD_TASKS = [
    {"idempotency_key": "a\0.>/ 風", "params": {}, "labels": {"\0": "\0"}, "deadline_ms": HUGE},
    {
        "idempotency_key": "風" * 200,
        "params": {
            "query": {"tags": ["\0"]},
            "constraints": {"limit": HUGE, "exclude": [{"kind": "work", "id": HUGE}]},
        },
    },
]
TARGET = "/internal/targets/{target_id}"
OPERATIONS = {
    "GET /health": "health",
    "GET /ready": "ready",
    "GET /metrics": "metrics",
    "GET /openapi.json": "openapi",
    "GET /internal/schedules": "listSchedules",
    "POST /internal/schedules/{schedule_id}/run": "triggerSchedule",
    "POST /internal/outbox/drain": "drainOutbox",
    f"POST {TARGET}/refetch": "refetch",
    f"GET {TARGET}/refetch/{{request_id}}": "getRefetch",
    f"POST {TARGET}/recover": "recover",
    f"GET {TARGET}/recover/{{request_id}}": "getRecovery",
    "GET /capabilities": "getCapabilities",
    "POST /jobs": "submitJob",
    "GET /jobs": "findJob",
    "GET /jobs/{job_id}": "getJob",
    "POST /jobs/{job_id}/cancel": "cancelJob",
    "GET /jobs/{job_id}/events": "listJobEvents",
    "POST /jobs/{job_id}/events/ack": "ackJobEvents",
    "GET /admin/system-errors": "listSystemErrors",
    "POST /admin/system-errors/{id}/resolve": "resolveSystemError",
    "GET /admin/logs": "listLogs",
    "GET /admin/logs/download": "downloadLogs",
}


def api_routes(world):
    """The dashboard's pages are for people, and are not described."""
    return {route for route in served(app_of(world)) if " /dashboard" not in route}


async def document_of(world):
    async with api_client(world, "manual-token") as client:
        return (await client.get("/openapi.json")).json()


async def documented(world):
    document = await document_of(world)
    schemathesis.openapi.from_dict(document).validate()
    return {
        f"{method.upper()} {path}" for path, each in document["paths"].items() for method in each
    }


async def test_the_document_has_every_route_and_no_other(world):
    await world.start(schedulerRuntime={"mode": "external"})

    assert await documented(world) == api_routes(world) == {*OPERATIONS, *V1_OPERATIONS}


async def test_routes_that_the_mode_leaves_out_are_not_described(world):
    await world.start()

    routes = await documented(world)

    assert routes == api_routes(world)
    assert ("GET /admin/logs" in routes, "POST /jobs" in routes) == (True, False)


async def test_the_document_says_what_litestar_would_get_wrong(world):
    await world.start(schedulerRuntime={"mode": "external"})

    document = await document_of(world)

    paths, schemas = document["paths"], document["components"]["schemas"]
    trigger = paths["/internal/schedules/{schedule_id}/run"]["post"]
    assert sorted(trigger["responses"]) == ["200", "202", "401", "404", "410", "413", "500", "503"]
    assert not trigger["requestBody"]["required"]
    assert paths["/jobs"]["post"]["requestBody"]["required"]
    assert schemas["Query"]["properties"]["tags"]["items"]["maxLength"] == 100


def swap_ids(case, data):
    for name, generated in dict(case.path_parameters or {}).items():
        ids = st.just(REAL.get(name, generated)) | st.sampled_from([generated, *ODD])
        case.path_parameters[name] = data.draw(ids)


def statuses_of(operation, url):
    has_input = operation.body or operation.query or operation.path_parameters
    return fuzz(operation, url, swap_ids, headers=AUTH, examples=15 if has_input else 1)


def test_generated_requests_meet_no_server_error_and_no_undescribed_answer(deployment, receiver):
    # No delivery service runs, so no generated callback URL is ever called.
    deployment.configure(receiver.route())
    tokens = dict.fromkeys(["PIXIVFLOW_REFETCH_TOKEN", "PIXRELAY_ADMIN_TOKEN"], TRIGGER_TOKEN)
    url = deployment.start("scheduler", env=tokens).url
    with httpx.Client(base_url=url, headers=AUTH) as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        older = schema.exclude(path_regex="^/api/v1/").get_all_operations()
        operations = {each.ok().label: each.ok() for each in older}
        assert {k: v.definition.raw["operationId"] for k, v in operations.items()} == OPERATIONS
        drain = "POST /internal/outbox/drain"  # first, while it has no request to wait for
        statuses = {drain: statuses_of(operations.pop(drain), url)}
        for task in [{"params": {}}, *ODD_TASKS]:
            assert client.post("/jobs", json=TASK | task).status_code == 202, task
        client.post("/internal/targets/landscape/recover", json={"requestId": KEY})

    statuses |= {label: statuses_of(operation, url) for label, operation in operations.items()}

    assert statuses.keys() == OPERATIONS.keys()
    assert {label: seen for label, seen in statuses.items() if max(seen) >= 500} == {}
    never_succeeded = {label for label, seen in statuses.items() if min(seen) >= 300}
    assert never_succeeded <= {"POST /admin/system-errors/{id}/resolve"}
