"""The document describes what is served, and generated requests cannot break either."""

from collections import Counter

import httpx
import hypothesis
import schemathesis
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

from pixrelay_scheduler.web.api.openapi import served
from pixrelay_scheduler.web.api.operations import OPERATIONS
from tests.support.api import api_client, app_of
from tests.support.deployment import TRIGGER_TOKEN

KEY = "6f1c2b9e-3a4d-4e5f-8a6b-7c8d9e0f1a2b"
AUTH = {"Authorization": f"Bearer {TRIGGER_TOKEN}"}
TASK = {"protocol_version": "1", "job_type": "candidate_search", "idempotency_key": KEY}
REAL = {"schedule_id": "daily", "target_id": "landscape", "request_id": KEY}
REAL["job_id"] = f"daily@manual-{KEY}"
ODD = ["%00", "a%00b", "a%2Fb", "%FF", "%ED%A0%80", "%3E", "*", "a.%20b", "9" * 30, "風" * 700]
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
CONFORMANCE = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def api_routes(world):
    """The dashboard's pages are for people, and are not described."""
    return {route for route in served(app_of(world)) if " /dashboard" not in route}


async def documented(world):
    async with api_client(world, "manual-token") as client:
        document = (await client.get("/openapi.json")).json()
    schemathesis.openapi.from_dict(document).validate()
    return {
        f"{method.upper()} {path}" for path, each in document["paths"].items() for method in each
    }


async def test_the_document_has_every_route_and_no_other(world):
    await world.start(schedulerRuntime={"mode": "external"})

    # Only a real process has metrics. The last test here asks one for them.
    assert await documented(world) == api_routes(world) == set(OPERATIONS) - {"GET /metrics"}


async def test_routes_that_the_mode_leaves_out_are_not_described(world):
    await world.start()

    routes = await documented(world)

    assert routes == api_routes(world)
    assert ("GET /admin/logs" in routes, "POST /jobs" in routes) == (True, False)


def fuzz(operation, url):
    """Returns how often each status was answered."""
    statuses = Counter()
    modes = schemathesis.GenerationMode if operation.body or operation.query else []
    cases = st.one_of([operation.as_strategy(mode) for mode in modes] or [operation.as_strategy()])
    has_input = operation.body or operation.query or operation.path_parameters

    @hypothesis.seed(4)
    @hypothesis.settings(
        max_examples=15 if has_input else 1,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases, st.data())
    def run(case, data):
        for name, generated in dict(case.path_parameters or {}).items():
            ids = st.just(REAL.get(name, generated)) | st.sampled_from([generated, *ODD])
            case.path_parameters[name] = data.draw(ids)
        response = case.call(base_url=url, headers=AUTH)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CONFORMANCE)

    run()
    return statuses


def test_generated_requests_meet_no_server_error_and_no_undescribed_answer(deployment, receiver):
    # No delivery service runs, so no generated callback URL is ever called.
    deployment.configure(receiver.route())
    tokens = dict.fromkeys(["PIXIVFLOW_REFETCH_TOKEN", "PIXRELAY_ADMIN_TOKEN"], TRIGGER_TOKEN)
    url = deployment.start("scheduler", env=tokens).url
    with httpx.Client(base_url=url, headers=AUTH) as client:
        schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
        operations = {each.ok().label: each.ok() for each in schema.get_all_operations()}
        drain = "POST /internal/outbox/drain"  # first, while it has no request to wait for
        statuses = {drain: fuzz(operations.pop(drain), url)}
        for task in [{"params": {}}, *ODD_TASKS]:
            assert client.post("/jobs", json=TASK | task).status_code == 202, task
        client.post("/internal/targets/landscape/recover", json={"requestId": KEY})

    statuses |= {label: fuzz(operation, url) for label, operation in operations.items()}

    assert statuses.keys() == OPERATIONS.keys()
    assert {label: seen for label, seen in statuses.items() if max(seen) >= 500} == {}
    never_succeeded = {label for label, seen in statuses.items() if min(seen) >= 300}
    assert never_succeeded <= {"POST /admin/system-errors/{id}/resolve"}
