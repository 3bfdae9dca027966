"""When tracing is on, and how its exporter meets a collector that fails."""

import os
import ssl

import pytest
from opentelemetry.sdk.trace import TracerProvider
from structlog.testing import capture_logs

from pixrelay_shared.config.tracing import is_tracing_on, tracing_problem
from pixrelay_shared.errors import UsageError
from pixrelay_shared.telemetry.otlp import exporting
from tests.support.certificates import Authority
from tests.support.collector import TRACES, Collector
from tests.support.receiver import Reply
from tests.support.waiting import wait_until

ENDPOINT, URL = "OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1"
PROTOCOL = "OTEL_EXPORTER_OTLP_PROTOCOL"


def end_span(processor, name):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor)
    provider.get_tracer("test").start_span(name).end()


@pytest.mark.parametrize(
    ("env", "is_on", "warning"),
    [
        ({ENDPOINT: f" {URL}/ "}, True, None),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": URL, ENDPOINT: "grpc:4317"}, True, None),
        ({ENDPOINT: URL, PROTOCOL: "http/protobuf"}, True, None),
        ({ENDPOINT: "", PROTOCOL: "grpc"}, False, None),
        ({ENDPOINT: URL, "OTEL_SDK_DISABLED": "TRUE"}, False, None),
        ({ENDPOINT: URL, "OTEL_TRACES_EXPORTER": "none"}, False, None),
        ({ENDPOINT: "collector:4318"}, False, ENDPOINT),
        ({ENDPOINT: URL, PROTOCOL: "grpc"}, False, PROTOCOL),
    ],
)
def test_the_variables_turn_tracing_on_or_off_or_get_a_warning(env, is_on, warning):
    problem = tracing_problem(env)

    assert (is_tracing_on(env), problem and problem.path) == (is_on, warning)


def test_an_outage_is_logged_once_with_its_cause_and_so_is_its_end():
    with Collector() as collector, capture_logs() as lines, exporting(collector.env) as processor:
        collector.answer(Reply(401), Reply(401), path=TRACES)
        for name in ("lost", "lost too", "taken"):
            end_span(processor, name)
            processor.force_flush()

    assert [line["event"] for line in lines] == [
        "the OTLP collector takes no spans (HTTP 401)",
        "the OTLP collector takes spans again",
    ]


def test_the_last_spans_are_sent_at_the_end_and_not_through_the_proxy_for_pixiv(
    receiver, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", receiver.base_url)
    with Collector() as collector, exporting({ENDPOINT: collector.base_url}) as processor:
        end_span(processor, "last")

    assert ([span.name for span in collector.spans], receiver.requests) == (["last"], [])


def test_a_value_that_the_sdk_refuses_gets_a_clear_error():
    refusal = pytest.raises(UsageError, match="tracing cannot start: max_queue_size")
    with refusal, exporting({ENDPOINT: URL, "OTEL_BSP_MAX_QUEUE_SIZE": "0"}):
        pass


def test_a_key_from_a_file_reaches_the_collector_and_stays_out_of_the_environment():
    before = dict(os.environ)
    key = {"OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20a2V5\r\n"}
    with Collector() as collector, exporting(collector.env | key) as processor:
        assert os.environ == before
        end_span(processor, "one")

    assert collector.to(TRACES)[0].headers["authorization"] == "Basic a2V5"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "OTEL_EXPORTER_OTLP_CERTIFICATE", "UNUSED"])
def test_a_private_authority_is_trusted_once_it_is_named(tmp_path, variable):
    authority = Authority(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue("collector"))
    collector = Collector(tls)
    env = collector.env | {variable: str(authority.file)}
    with collector, capture_logs() as lines, exporting(env) as processor:
        end_span(processor, "one")
        wait_until(lambda: collector.spans or lines)

    refusal = ["the OTLP collector takes no spans (SSLError)"] if variable == "UNUSED" else []
    assert [line["event"] for line in lines] == refusal
