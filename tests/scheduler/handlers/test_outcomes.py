"""One public event for each time that a work's delivery settles."""

from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.consumers import SETTLEMENTS
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.outcome import DeliveryOutcome
from tests.support.receiver import error, ok

REFUSAL = error(400, "invalid_tags", "no such tag")


def results(world):
    return [(each.number, each.result) for each in world.log.events(DeliveryOutcome)]


async def test_a_confirmed_work_is_published_whole_before_its_slot_and_no_notice_is(world):
    work = world.add(title="Dawn")
    world.receiver.answer(error(500, "internal"))
    await world.start()

    slot = await world.run()

    [outcome] = world.log.events(DeliveryOutcome)
    assert (outcome.slot_id, outcome.schedule_id) == (slot.slot_id, "daily")
    assert (outcome.target_id, outcome.route) == ("art", "bot")
    assert (outcome.work.id, outcome.work.title) == (work.id, "Dawn")
    assert (outcome.result, outcome.remote_id, outcome.failure) == ("confirmed", "1", None)
    assert outcome.attempts == 2
    assert world.log.events().index(outcome) < world.log.events().index(slot)
    assert len(world.receiver.outcomes) == 1
    assert [record.event for record in await world.log.read("outcome.>")] == [slot]


async def test_a_work_that_the_receiver_already_had_is_published_as_a_duplicate(world):
    world.add()
    world.receiver.answer(ok(business_status="duplicate_existing", reused=True))
    await world.start()

    await world.run()

    assert results(world) == [(1, "duplicate")]


async def test_a_dead_letter_settles_again_and_a_returning_message_adds_nothing(world):
    world.add()
    world.receiver.answer(REFUSAL, REFUSAL)
    await world.start()
    await world.run()
    [dead] = world.log.events(DeliveryDeadLettered)

    await actions.retry(world.log, dead.delivery)
    await world.consumers.settle()
    await actions.discard(world.log, dead.delivery, "given up", world.clock.now())
    await world.consumers.settle()
    world.consumers.queues[SETTLEMENTS.name].read_to = 0
    await world.consumers.settle()

    assert results(world) == [(1, "dead"), (2, "dead"), (3, "discarded")]
    first, second, last = world.log.events(DeliveryOutcome)
    assert (first.attempts, second.attempts, last.attempts) == (1, 2, 2)
    assert "no such tag" in first.failure.detail
    assert last.failure.detail == "given up"


async def test_an_ending_handled_late_is_published_as_it_was(world):
    world.add()
    world.receiver.answer(REFUSAL)
    await world.start()
    settlements = world.consumers.queues[SETTLEMENTS.name]
    handler, settlements.handler = settlements.handler, None
    await world.fire()
    await world.consumers.drain()
    await actions.retry(world.log, world.log.events(DeliveryDeadLettered)[0].delivery)
    await world.consumers.drain()

    settlements.handler = handler
    await world.consumers.settle()

    assert results(world) == [(1, "dead"), (2, "confirmed")]
    assert [each.remote_id for each in world.log.events(DeliveryOutcome)] == [None, "1"]
