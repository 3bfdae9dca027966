"""An OTLP/HTTP collector on loopback, which decodes what it gets with OpenTelemetry's schema."""

from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.receiver import Receiver, Reply

TRACES = "/v1/traces"


class Collector(Receiver):
    """Keeps the spans that it gets. With a server's `tls` context, it speaks HTTPS."""

    def __init__(self, tls=None):
        super().__init__()
        self.always(Reply(200, b""), path=TRACES)
        if tls:
            self.base_url = self.base_url.replace("http:", "https:")
            server = self.start()._server
            accept = server.get_request

            def get_request():
                client, address = accept()
                return tls.wrap_socket(client, server_side=True), address

            server.get_request = get_request

    @property
    def env(self):
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.base_url, "OTEL_BSP_SCHEDULE_DELAY": "100"}

    @property
    def spans(self):
        return [
            SimpleNamespace(
                name=span.name,
                service=_attributes(resource.resource)["service.name"],
                trace=span.trace_id.hex(),
                id=span.span_id.hex(),
                parent=span.parent_span_id.hex(),
                start=span.start_time_unix_nano,
                attributes=_attributes(span),
                events=[event.name for event in span.events],
                has_failed=span.status.code == span.status.STATUS_CODE_ERROR,
            )
            for request in self.to(TRACES)
            for resource in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]


def _attributes(holder):
    return {each.key: each.value.ListFields()[0][1] for each in holder.attributes}
