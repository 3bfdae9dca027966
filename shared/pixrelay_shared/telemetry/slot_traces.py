"""Makes each slot one OpenTelemetry trace, across services, replicas and restarts.

The ids of the trace and of its root span are hashes of the slot's id, which every event carries.
So no process passes a context to another, and nothing is added to the log. A handler is a child of
the root, with a span event for each append and a child for each request.

Spans hold names from the config, ids and classes of errors. They hold no free text, which could
quote a secret.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from hashlib import sha256

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import (
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    Tracer,
    set_span_in_context,
)
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from pixrelay_shared.eventlog.consumers import Consumer, Handled, Handler
from pixrelay_shared.eventlog.log import EventLog, LogUnavailable
from pixrelay_shared.eventlog.records import Record
from pixrelay_shared.events import subjects
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.jetstream.consumers import JetStreamConsumers
from pixrelay_shared.jetstream.log import JetStreamLog
from pixrelay_shared.telemetry.logs import current_service
from pixrelay_shared.telemetry.otlp import exporting, sdk_variables
from pixrelay_shared.telemetry.tracing import TracedRequest, request_observer
from pixrelay_shared.version import VERSION


@contextmanager
def tracing_slots(
    log: JetStreamLog, consumers: JetStreamConsumers, namespace: str, env: Mapping[str, str]
) -> Iterator[None]:
    """Trace the handlers that are served within the block."""
    with exporting(env) as processor:
        with sdk_variables(env):
            tracer = SlotTracer(log, namespace, processor)
        log.after_append, consumers.wrap = note_append, tracer.wrap
        yield


@dataclass
class _Handling:
    """One call of a handler."""

    tracer: Tracer
    span: Span
    has_acted: bool = False
    outcomes: list[SlotOutcome] = field(default_factory=list)


_handling: ContextVar[_Handling | None] = ContextVar("handling", default=None)


class _Ids(RandomIdGenerator):
    """Gives random ids, or the chosen ones while a root span is being made."""

    chosen: SpanContext | None = None

    def generate_trace_id(self) -> int:
        return self.chosen.trace_id if self.chosen else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.chosen.span_id if self.chosen else super().generate_span_id()

    def is_trace_id_random(self) -> bool:
        return False  # the root must have the flags that its children were given


class SlotTracer:
    """Wraps handlers in spans, and writes a slot's root span when its outcome is appended."""

    def __init__(self, log: EventLog, namespace: str, processor: SpanProcessor) -> None:
        self._log = log
        self._namespace = namespace
        self._ids = _Ids()
        self._tracers: dict[str, Tracer] = {}
        for service in ("scheduler", "delivery"):  # one process may run both
            ours = {"service.name": f"pixrelay-{service}", "service.version": VERSION}
            resource = Resource.create(ours | {"service.namespace": namespace})
            provider = TracerProvider(
                resource=resource.merge(OTELResourceDetector().detect()),
                id_generator=self._ids,
                shutdown_on_exit=False,
            )
            provider.add_span_processor(processor)
            self._tracers[service] = provider.get_tracer("pixrelay", VERSION)
            self._sampler = provider.sampler

    def wrap(self, consumer: Consumer, handler: Handler) -> Handler:
        return partial(self._handle, self._tracers[current_service.get()], consumer, handler)

    async def _handle(
        self, tracer: Tracer, consumer: Consumer, handler: Handler, record: Record
    ) -> Handled:
        attributes = _about(record) | {"messaging.system": "nats"}
        attributes["messaging.consumer.group.name"] = consumer.name
        if consumer.route:
            attributes["pixrelay.route"], attributes["pixrelay.lane"] = consumer.route
        parent = Context()
        if "@" in record.correlation_id:  # only a slot's id has one
            attributes["pixrelay.slot.id"] = record.correlation_id
            parent = set_span_in_context(NonRecordingSpan(self._root(record.correlation_id)))
        span = tracer.start_span(f"process {record.name}", parent, SpanKind.CONSUMER, attributes)
        handling = _Handling(tracer, span)
        tokens = _handling.set(handling), request_observer.set(partial(_request_span, handling))
        try:
            return await handler(record)
        except BaseException as error:
            handling.has_acted = True
            _fail(span, type(error).__name__)
            raise
        finally:
            _handling.reset(tokens[0])
            request_observer.reset(tokens[1])
            # A message that waits returns every 30 s. A span that never ends is never sent.
            if handling.has_acted:
                span.end()
            for outcome in handling.outcomes:
                await self._write_root(tracer, outcome)

    def _root(self, slot_id: str) -> SpanContext:
        digest = sha256(f"{self._namespace}/{slot_id}".encode()).digest()
        trace_id, span_id = int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])
        # Samplers decide by the trace's id, so every process keeps or drops the same slots.
        decision = self._sampler.should_sample(Context(), trace_id, "slot").decision
        is_sampled = decision is Decision.RECORD_AND_SAMPLE
        flags = TraceFlags(TraceFlags.SAMPLED if is_sampled else TraceFlags.DEFAULT)
        return SpanContext(trace_id, span_id, is_remote=True, trace_flags=flags)

    async def _write_root(self, tracer: Tracer, outcome: SlotOutcome) -> None:
        opened_at = outcome.finished_at
        with suppress(LogUnavailable):
            opened_at = (await self._log.read(subjects.slot(outcome.slot_id)))[0].time
        attributes: dict[str, str | int] = {
            "pixrelay.slot.id": outcome.slot_id,
            "pixrelay.slot.kind": outcome.kind,
            "pixrelay.slot.trigger": outcome.trigger,
            "pixrelay.slot.outcome": outcome.business_status,
            "pixrelay.slot.pixiv_requests": outcome.pixiv_requests,
            "pixrelay.schedule.id": outcome.schedule_id,
        }
        self._ids.chosen = self._root(outcome.slot_id)
        name, start = f"slot {outcome.schedule_id}", _nanoseconds(opened_at)
        span = tracer.start_span(name, Context(), attributes=attributes, start_time=start)
        self._ids.chosen = None
        if outcome.alertable:
            _fail(span, outcome.business_status)
        span.end()


def note_append(record: Record) -> None:
    if handling := _handling.get():
        handling.has_acted = True
        handling.span.add_event(record.name, _about(record))
        if isinstance(record.event, SlotOutcome):
            handling.outcomes.append(record.event)


@contextmanager
def _request_span(handling: _Handling, request: TracedRequest) -> Iterator[None]:
    handling.has_acted = True
    attributes = {"peer.service": request.peer, "http.request.method": request.method}
    if request.path:
        attributes["url.path"] = request.path
    name, parent = f"{request.method} {request.peer}", set_span_in_context(handling.span)
    span = handling.tracer.start_span(name, parent, SpanKind.CLIENT, attributes)
    if request.headers is not None:
        TraceContextTextMapPropagator().inject(request.headers, set_span_in_context(span))
    try:
        yield
    except BaseException as error:
        _fail(span, type(error).__name__)
        raise
    finally:
        if request.status:
            span.set_attribute("http.response.status_code", request.status)
            if request.status >= 400:
                _fail(span, str(request.status))
        span.end()


def _about(record: Record) -> dict[str, str | int]:
    return {"pixrelay.event.seq": record.seq, "pixrelay.event.subject": record.subject}


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
