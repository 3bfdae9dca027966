"""Calls an endpoint with requests that schemathesis generates from the OpenAPI document."""

from collections import Counter

import hypothesis
import schemathesis
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks

ODD = ["%00", "a%00b", "a%2Fb", "%FF", "%ED%A0%80", "%3E", "*", "a.%20b", "9" * 30, "風" * 700]
CONFORMANCE = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def fuzz(operation, url, alter, *, headers, examples, seed=4):
    """Return how often each status was answered. `alter(case, data)` edits each request first."""
    statuses = Counter()
    modes = schemathesis.GenerationMode if operation.body or operation.query else []
    cases = st.one_of([operation.as_strategy(mode) for mode in modes] or [operation.as_strategy()])

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases, st.data())
    def run(case, data):
        alter(case, data)
        response = case.call(base_url=url, headers=headers)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=CONFORMANCE)

    run()
    return statuses
