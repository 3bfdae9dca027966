"""Messages that this version cannot act on, published to a real NATS under real services."""

import json
from datetime import UTC, datetime

import pytest

from pixrelay_shared.eventlog import records
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import Answer, DeliveryConfirmed
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.slot import PassEnded, RunRequested, SlotFinished
from pixrelay_shared.events.values import DeliveryId
from tests.support.deployment import schedule
from tests.support.waiting import wait_until
from tests.support.world import target

NOW = datetime(2026, 1, 5, tzinfo=UTC)
GHOST = DeliveryId(route="telepost", lane="work", slot_id="ghost", target_id="t", item="novel-1")


def message(event, **envelope):
    raw = records.encode(
        event, event_id="1", source="/test", subject="", time=NOW, cause=Cause("ghost")
    )
    return json.dumps(json.loads(raw) | envelope).encode()


RUN = RunRequested(slot_id="ghost", pass_number=1)
PASS_ENDED = PassEnded(pass_number=1, at=NOW)
NEWER = message(RUN, type="pixrelay.RunRequested.v2")
POISON = {
    "run.bytes.1": b"\xff\x00 no event",
    "run.newer.1": NEWER,
    "run.misplaced.1": message(PASS_ENDED),
    "run.ghost.1": message(RUN),
    "slot.bytes": b"",
    "slot.newer": NEWER,
    "slot.misplaced": message(RUN),
    "run.newer.2": message(RunRequested(slot_id="newer", pass_number=2)),
    "request.telepost.work.a.b.bytes": b"[" * 100_000,
    "request.telepost.work.a.b.misplaced": message(PASS_ENDED),
    GHOST.subject: message(DeliveryConfirmed(delivery=GHOST, answer=Answer())),
    "job.refetch.misplaced": message(RUN),
    "outcome.daily.misplaced": message(RUN),
}


def test_each_poison_is_logged_and_every_other_slot_goes_on(deployment, pixiv, receiver):
    work = pixiv.add_illust()
    deployment.configure(receiver.route(), schedules=[schedule()])
    service = deployment.start("up")

    async def publish(js):
        for subject, raw in POISON.items():
            await js.publish(f"{deployment.namespace}.{subject}", raw)

    deployment.on_jetstream(publish)
    slot = deployment.trigger()

    assert deployment.wait_for(SlotOutcome, slot, timeout=30).status == "success"
    assert [int(each["request"].fields["work_id"]) for each in receiver.reviews] == [work.id]
    wait_until(lambda: all(subject in service.output for subject in POISON))
    assert "Traceback" not in service.output
    assert max(service.output.count(subject) for subject in POISON) < 25
    assert slot in deployment.cli("slots").stdout  # the projection went past them too


async def test_a_slot_with_an_unreadable_event_frees_the_queue_and_runs_after_an_upgrade(world):
    work = world.add()
    await world.start()
    slot = await world.fire()
    await world.consumers.step()
    [request] = await world.log.read("run.>")
    [opened] = await world.log.read(subjects.slot(slot))
    newer = world.log.append_raw(opened.subject, NEWER)
    runs = world.consumers.queues["pixrelay-runs"]

    await world.consumers.step()
    assert not runs.due
    assert runs.read_to >= request.seq

    # To the upgraded version the event is known, and changes nothing about the pass.
    understood = records.decode(newer.seq, newer.subject, opened.raw)
    world.log.records[newer.seq - 1] = world.log._by_subject[newer.subject][-1] = understood
    await world.restart()
    await world.consumers.settle()

    assert world.outcome(slot).status == "success"
    assert world.reviewed == [work.id]


async def test_a_poison_in_the_place_of_a_request_does_not_cost_the_pass(world):
    work = world.add()
    await world.start()
    slot = await world.fire()
    world.log.append_raw(subjects.run(slot, 1), b"no event")

    await world.consumers.settle()

    assert world.outcome(slot).status == "success"
    assert world.reviewed == [work.id]


async def test_a_work_with_an_unreadable_claim_waits_and_the_slot_takes_another(world):
    held, free = world.add(), world.add()
    await world.start(target())
    world.log.append_raw(subjects.work("bot", "illustration", held.id), NEWER)

    assert (await world.run()).status == "success"
    assert world.reviewed == [free.id]


@pytest.mark.parametrize(
    "event", [RUN, SlotFinished(status="failed", business_status="failed", at=NOW)]
)
def test_fields_that_a_newer_version_added_are_ignored(event):
    envelope = json.loads(message(event, traceparent="00-1"))
    envelope["data"]["added_later"] = {"nested": [1]}

    assert records.decode(1, "any", json.dumps(envelope).encode()).readable() == event
