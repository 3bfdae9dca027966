"""Requests that schemathesis generates from the document meet only the answers that it describes.

For a longer run, set API_EXAMPLES to the number for each endpoint, and API_SEED to any number.
"""

import asyncio
import os

import schemathesis
from hypothesis import strategies as st

from tests.scheduler.web.api.fuzzing import ODD, fuzz
from tests.scheduler.web.api.v1.operations import OPERATIONS
from tests.support.api import served_on_loopback

EXAMPLES = int(os.environ.get("API_EXAMPLES", "10"))
SEED = int(os.environ.get("API_SEED", "4"))
AUTH = {"Authorization": "Bearer admin-token"}


def statuses_of(operation, url, real):
    """Return how often each status was answered. Half of the values are swapped for real ones."""

    def swap_values(case, data):
        for values in (case.path_parameters, case.query, case.body):
            for name in list(values) if isinstance(values, dict) else ():
                odd = ODD if values is case.path_parameters else []
                others = st.sampled_from([values[name], *odd])
                values[name] = data.draw(st.sampled_from(real.get(name, [values[name]])) | others)

    examples = EXAMPLES if operation.body or operation.query else EXAMPLES // 2
    return fuzz(operation, url, swap_values, headers=AUTH, examples=examples, seed=SEED)


async def test_generated_requests_meet_no_server_error_and_no_undescribed_answer(world, api, week):
    [dead] = (await api.get("/deliveries?status=dead")).json()["deliveries"]
    [error, *_] = (await api.get("/errors")).json()["errors"]
    real = {"slot_id": week, "slot": week, "schedule_id": ["daily"], "schedule": ["daily"]}
    real |= {"work_type": ["illustration"], "work_id": [100], "works": [[555], [100]]}
    real |= {"target": ["art"], "route": ["bot"], "type": [["SlotOutcome"]], "value": [7]}
    real |= {"since": ["2026-01-06"], "until": ["2026-01-08"], "ids": [[dead["id"]]]}
    real |= {"from": ["2026-01-02"], "to": ["2026-01-04"]}
    schema = schemathesis.openapi.from_dict((await api.get("http://127.0.0.1/openapi.json")).json())
    found = schema.include(path_regex="^/api/v1/").get_all_operations()
    operations = {each.ok().label: each.ok() for each in found}
    assert {k: v.definition.raw["operationId"] for k, v in operations.items()} == OPERATIONS

    async with served_on_loopback(world) as url:
        statuses = {}
        for label, operation in operations.items():
            real["id"] = [error["id"] if "/errors/" in label else dead["id"]]
            statuses[label] = await asyncio.to_thread(statuses_of, operation, url, real)

    print(*statuses.items(), sep="\n")
    assert {label: seen for label, seen in statuses.items() if max(seen) >= 500} == {}
    never_succeeded = {label for label, seen in statuses.items() if min(seen) >= 300}
    assert never_succeeded <= {"POST /api/v1/deliveries/{id}/confirm"}  # none is uncertain
