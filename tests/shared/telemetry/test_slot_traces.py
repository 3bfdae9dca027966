"""What a slot's trace holds, with both services on the in-memory log."""

from hashlib import sha256

import pytest
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from pixrelay_shared.eventlog.consumers import SLOTS
from pixrelay_shared.telemetry.slot_traces import SlotTracer, note_append
from tests.support.receiver import error
from tests.support.subscriber import Subscriber


@pytest.fixture
def trace(world, monkeypatch):
    """Call it before the world starts. It gives the function that lists the spans."""

    def start(namespace="pixrelay", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        exporter = InMemorySpanExporter()
        tracer = SlotTracer(world.log, namespace, SimpleSpanProcessor(exporter))
        append, serve = world.log.append, world.consumers.serve

        async def noted(*args, **options):
            note_append(record := await append(*args, **options))
            return record

        world.log.append = noted
        world.consumers.serve = lambda to, handler, **options: serve(
            to, tracer.wrap(to, handler), **options
        )
        return exporter.get_finished_spans

    return start


def roots(spans):
    return [span for span in spans if span.parent is None]


async def test_a_slot_that_needs_attention_has_a_failed_root(world, trace):
    spans = trace()
    world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start()

    await world.run()

    [root] = roots(spans())
    assert (root.status.is_ok, root.attributes["error.type"]) == (False, "failed")


async def test_a_message_that_only_waits_adds_no_span(world, trace):
    spans = trace()
    world.add()
    world.receiver.answer(error(503, "busy"))
    await world.start(delivery={"outboxRetryBaseMs": 3_600_000})
    await world.fire()
    await world.consumers.drain()
    before = len(spans())

    await world.consumers.settle(within=600)

    assert (len(spans()), world.reviewed) == (before, [])
    await world.consumers.settle()
    assert len(spans()) > before


async def test_a_subscriber_gets_the_trace_whose_id_the_manual_gives(world, trace):
    trace()
    world.add()
    with Subscriber(world.clock.now) as crm:
        await world.start(subscriptions=[crm.subscription(events=["SlotOutcome"])])
        slot_id = (await world.run()).slot_id

        await world.delivery.request_events()
        await world.consumers.settle()

    [post] = crm.taken
    trace_id = sha256(f"pixrelay/{slot_id}".encode()).digest()[:16].hex()
    assert post.headers["traceparent"].split("-")[1] == trace_id


async def test_a_bug_shows_by_its_class_and_not_by_its_words(world, trace):
    async def fail(_):
        raise KeyError("tp_secret")

    spans = trace()
    await world.start()
    await world.consumers.serve(SLOTS, fail)
    await world.fire()

    with pytest.raises(KeyError):
        await world.consumers.settle()

    [failed] = [span for span in spans() if not span.status.is_ok]
    assert failed.attributes["error.type"] == "KeyError"
    assert "tp_secret" not in failed.to_json()


@pytest.mark.parametrize("sampler", ["traceidratio", "parentbased_traceidratio"])
async def test_a_sampler_keeps_or_drops_whole_slots(world, trace, sampler):
    spans = trace(OTEL_TRACES_SAMPLER=sampler, OTEL_TRACES_SAMPLER_ARG="0.5")
    await world.start()

    for _ in range(8):
        await world.run()

    kept = {span.context.trace_id for span in roots(spans())}
    assert {span.context.trace_id for span in spans()} == kept
    assert 0 < len(kept) < 8


async def test_the_standard_variables_name_the_service(world, trace):
    spans = trace("staging", OTEL_SERVICE_NAME="relay", OTEL_RESOURCE_ATTRIBUTES="team=art")
    await world.start()

    await world.run()

    wanted = {"service.name": "relay", "team": "art", "service.namespace": "staging"}
    assert wanted.items() <= roots(spans())[0].resource.attributes.items()
