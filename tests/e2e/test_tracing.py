"""With the OpenTelemetry variables set, real services send each slot as one trace."""

import socket
from base64 import b64encode

from pixrelay_shared.events.delivery import AttemptFailed
from tests.support.collector import TRACES, Collector
from tests.support.deployment import TRIGGER_TOKEN, schedule
from tests.support.receiver import error
from tests.support.task_faults import LIST_MODULES_AT_EXIT, with_code
from tests.support.waiting import wait_until

WITHOUT_THE_EXTRA = "import sys; sys.modules['opentelemetry'] = None"


def test_a_slot_is_one_trace_across_both_services_and_a_restart(deployment, pixiv, receiver):
    pixiv.add_illust()
    pixiv.add_illust()
    receiver.answer(error(503, "busy", f"you sent {receiver.token}"))
    route = receiver.route()
    route["url"] += "?key=url-secret"
    deployment.configure(route, schedules=[schedule(), schedule("second")])
    with Collector() as collector:
        variables = collector.env | {"OTEL_EXPORTER_OTLP_HEADERS": "x-api-key=collector-key"}
        dotenv = "".join(f"{name}={value}\n" for name, value in variables.items())
        (deployment.directory / ".env").write_text(dotenv)
        first = deployment.start("scheduler")
        slot_id = deployment.trigger()
        wait_until(lambda: any("FilesStored" in span.events for span in collector.spans))
        assert first.stop() == 0
        services = deployment.start_all("scheduler", "delivery")
        deployment.outcome(slot_id)
        first_slots = len(receiver.requests)
        other_id = deployment.outcome(deployment.trigger("second")).slot_id
        assert [service.stop() for service in services] == [0, 0]

    roots = {s.attributes["pixrelay.slot.id"]: s for s in collector.spans if not s.parent}
    root = roots[slot_id]
    trace = {span.id: span for span in collector.spans if span.trace == root.trace}
    assert {span.trace for span in collector.spans} == {root.trace, roots[other_id].trace}
    assert (root.name, root.attributes["pixrelay.slot.outcome"]) == ("slot daily", "success")
    assert all(span.parent in trace for span in trace.values() if span.id != root.id)
    assert root.start == min(span.start for span in trace.values())
    assert {(span.service, span.name) for span in trace.values()} >= {
        ("pixrelay-scheduler", "process RunRequested"),
        ("pixrelay-scheduler", "GET pixiv"),
        ("pixrelay-delivery", "process DeliveryRequested"),
        ("pixrelay-delivery", "POST receiver"),
    }

    named = [each.headers["traceparent"].split("-") for each in receiver.requests[:first_slots]]
    assert {trace_id for _, trace_id, _, _ in named} == {root.trace}
    attempts = [
        trace[each.headers["traceparent"].split("-")[2]] for each in receiver.submissions[:2]
    ]
    statuses = [(s.attributes["http.response.status_code"], s.has_failed) for s in attempts]
    assert statuses == [(503, True), (201, False)]
    assert AttemptFailed.__name__ in trace[attempts[0].parent].events
    assert not [each for each in pixiv.requests if "traceparent" in each.headers]

    exports = collector.to(TRACES)
    assert {each.headers["x-api-key"] for each in exports} == {"collector-key"}
    sent = b"".join(each.body for each in exports)
    access_token = pixiv.api_requests[0].headers["authorization"].split()[1]
    secrets = (receiver.token, pixiv.refresh_token, access_token, TRIGGER_TOKEN, "url-secret")
    for secret in (*secrets, "collector-key", receiver.base_url.removeprefix("http://")):
        assert secret.encode() not in sent
        assert b64encode(secret.encode()) not in sent


def test_a_collector_that_never_answers_holds_up_neither_a_slot_nor_the_exit(
    deployment, pixiv, receiver
):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "100000",
            "OTEL_BSP_SCHEDULE_DELAY": "1",
        }

        result = deployment.cli("run", env=env)

        silent.setblocking(False)
        silent.accept()[0].close()  # it was called
    assert (result.returncode, result.stderr, len(receiver.reviews)) == (0, "", 1)


def test_without_the_variables_nothing_is_imported_or_sent(deployment, pixiv, receiver, tmp_path):
    pixiv.add_illust()
    deployment.configure(receiver.route())

    result = deployment.cli("run", env=with_code(tmp_path, LIST_MODULES_AT_EXIT))

    modules = result.stderr.partition("modules:")[2].split()
    assert (result.returncode, "pixrelay_delivery.service" in modules) == (0, True)
    # FastStream looks whether the extra is there, which loads only its empty namespace packages.
    assert not {"opentelemetry.trace", "opentelemetry.sdk.trace", "requests"} & set(modules)
    assert not [each for each in receiver.requests if "traceparent" in each.headers]


def test_without_the_extra_a_slot_runs_and_the_warning_names_it(
    deployment, pixiv, receiver, tmp_path
):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    env = with_code(tmp_path, WITHOUT_THE_EXTRA)

    result = deployment.cli("run", env=env | {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.base_url})

    assert (result.returncode, len(receiver.reviews)) == (0, 1)
    assert "OTEL_EXPORTER_OTLP_ENDPOINT: is set, but tracing needs" in result.stderr
    assert "'.[otel]'" in result.stderr
