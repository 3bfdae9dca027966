"""A slot from its trigger to its outcome, through both services."""

from functools import partial

import pytest

from pixrelay_scheduler.handlers.driver import SlotDriver
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.deliveries import actions
from pixrelay_shared.eventlog.consumers import DONE
from pixrelay_shared.eventlog.records import Cause, UnreadableEvent
from pixrelay_shared.events import subjects
from pixrelay_shared.events.delivery import DeliveryDeadLettered
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.slot import FilesStored, SlotOpened
from tests.support.receiver import CUT, error, ok
from tests.support.world import target


async def test_a_slot_sends_one_work_and_one_summary_and_keeps_no_file(world):
    work = world.add()
    await world.start()

    outcome = await world.run()

    slot_id = "daily@2026-01-05T1000"
    key = f"pixivflow:bot:illustration:{work.id}:{slot_id}:art"
    assert [review["key"] for review in world.receiver.reviews] == [key]
    [summary] = world.receiver.outcomes
    assert (summary["slot_id"], summary["status"]) == (slot_id, outcome.status)
    assert summary["targets"][0]["work_id"] == str(work.id)
    assert world.files.contents == {}
    assert await world.consumers.idle()


async def test_a_limit_of_five_delivers_five(world):
    works = [world.add() for _ in range(8)]
    await world.start(target(limit=5))

    await world.run()

    assert world.reviewed == [work.id for work in works[:5]]


async def test_two_targets_on_one_route_get_different_works(world):
    works = [world.add(), world.add()]
    await world.start(target(id="a"), target(id="b"))

    await world.run()

    assert world.reviewed == [work.id for work in works]
    assert len(world.pixiv.api_requests) == 1


async def sent_before_a_second_route(world):
    """Send a work to `bot`, and then give its target `other` too. Return it and the outcome."""
    work = world.add()
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    await world.start(routes=routes)
    outcome = await world.run()
    world.configure(target(delivery={"targets": ["bot", "other"]}), routes=routes)
    return work, outcome


async def test_a_work_goes_only_to_the_routes_that_have_not_had_it(world):
    work, _ = await sent_before_a_second_route(world)

    await world.run()

    requests = world.log.events(DeliveryRequested)
    assert [(r.delivery.route, r.work.id) for r in requests] == [
        ("bot", work.id),
        ("other", work.id),
    ]


async def test_a_late_worker_cannot_win_a_route_that_its_stored_pick_had_lost(world):
    slots = Slots(world.log)

    async def pick_of(outcome):
        slot = await slots.load(outcome.slot_id)
        return slot, slot.cells["art"], slot.cells["art"].picks[0]

    work, earlier = await sent_before_a_second_route(world)
    first, second = await pick_of(earlier), await pick_of(await world.run())
    await slots.owners.release(*first, "bot", Cause("a discard"))

    assert not await slots.owners.take(*second, "bot", Cause("a late worker"))
    is_taken = partial(slots.owners.is_taken, work_type="illustration", work_id=work.id)
    assert (await is_taken(["bot"]), await is_taken(["other"])) == (False, True)


async def test_an_unreadable_event_on_an_unused_route_delays_no_request(world):
    work, _ = await sent_before_a_second_route(world)
    await world.fire()
    while len(world.log.events(FilesStored)) < 2:
        assert await world.consumers.step()
    world.log.append_raw(subjects.work("bot", "illustration", work.id), b"junk")

    with pytest.raises(UnreadableEvent):
        await world.consumers.settle()

    assert [r.delivery.route for r in world.log.events(DeliveryRequested)] == ["bot", "other"]


async def test_a_slot_keeps_the_targets_that_it_opened_with(world):
    wanted = world.add()
    world.add(tags=["猫"])
    await world.start()
    await world.fire()

    world.configure(target(id="cats", tag="猫"))
    await world.consumers.settle()

    assert world.reviewed == [wanted.id]


async def test_a_routes_own_key_template_is_used(world):
    work = world.add()
    route = world.receiver.route()
    route["fields"]["idempotency_key"] = "pixiv:{{type}}:{{pixivId}}"
    await world.start(routes={"bot": route})

    await world.run()

    assert world.receiver.reviews[0]["key"] == f"pixiv:illustration:{work.id}"


async def test_a_work_that_the_receiver_has_published_is_replaced(world):
    _, fresh = world.add(), world.add()
    world.receiver.answer(ok(business_status="duplicate_existing", status="published", reused=True))
    await world.start()

    outcome = await world.run()

    assert (world.reviewed, outcome.status, outcome.targets[0].stage) == ([fresh.id], "success", 1)


async def dead_letter(world):
    world.receiver.answer(error(400, "invalid_tags"))
    await world.start()
    outcome = await world.run()
    assert outcome.targets[0].failure.reason == "telepost_rejected"
    return world.log.events(DeliveryDeadLettered)[0].delivery


async def test_a_dead_letter_a_later_slot_and_a_retry_give_one_review_per_work(world):
    first, second = world.add(), world.add()
    delivery = await dead_letter(world)
    await world.scheduler.sweeper.sweep()

    await world.run()
    await actions.retry(world.log, delivery)
    await world.consumers.settle()

    assert world.reviewed == [second.id, first.id]
    assert [summary["status"] for summary in world.receiver.outcomes] == ["failed", "success"]
    assert world.files.contents == {}


async def test_a_discarded_work_that_never_arrived_is_picked_again(world):
    work = world.add()
    delivery = await dead_letter(world)

    await actions.discard(world.log, delivery, "test", world.clock.now())
    await world.consumers.settle()
    await world.run()

    assert world.reviewed == [work.id]


async def test_a_discarded_work_that_may_have_arrived_is_not(world):
    world.add()
    world.receiver.answer(CUT)
    delivery = await dead_letter(world)

    await actions.discard(world.log, delivery, "test", world.clock.now())
    await world.consumers.settle()
    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([], "duplicate_only")


async def test_kept_files_go_when_they_are_too_old(world):
    world.add()
    await world.start(delivery={"deleteAfterDelivery": False}, storage={"cacheRetentionDays": 2})
    await world.run()

    await world.scheduler.sweeper.sweep()
    assert len(world.files.contents) == 2

    world.clock.advance(2 * 86400)
    await world.scheduler.sweeper.sweep()
    assert world.files.contents == {}


async def test_the_size_limit_evicts_delivered_works_and_never_a_dead_letter(world):
    undelivered, _ = (world.add(page_bytes=700_000) for _ in range(2))
    await dead_letter(world)
    world.configure(delivery={"deleteAfterDelivery": False}, storage={"cacheMaxSizeMB": 0.1})
    await world.run()

    await world.scheduler.sweeper.sweep()

    assert [data for data in world.files.contents.values() if len(data) == 700_000] == [
        undelivered.page(0)
    ]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("stored", [False, True], ids=["before", "after"])
async def test_a_crash_at_any_append_still_gives_one_review_and_one_outcome(world, stored):
    await world.start()
    append, countdown = world.log.append, 0

    async def fragile(*arguments, **options):
        nonlocal countdown
        countdown -= 1
        if countdown == 0 and not stored:
            raise Killed
        record = await append(*arguments, **options)
        if countdown == 0:
            raise Killed
        return record

    world.log.append = fragile
    crashes = 0
    while countdown <= 0:
        work = world.add()
        slot_id = await world.fire()
        countdown = crashes + 1
        try:
            await world.consumers.settle()
        except Killed:
            crashes += 1
            await world.restart()
            await world.consumers.settle()

        assert world.outcome(slot_id).status == "success"
        assert world.reviewed.count(work.id) == 1
        assert slot_id in [summary["slot_id"] for summary in world.receiver.outcomes]
        world.clock.advance(60)

    assert crashes >= 18


async def test_a_slot_that_is_first_handled_long_after_its_opening_still_runs(world):
    work = world.add()
    await world.start()
    await world.fire()
    world.clock.advance(60)

    await world.consumers.settle()

    assert world.reviewed == [work.id]


async def test_the_watch_over_a_finished_slot_ends_without_reading_its_history(world):
    world.add()
    await world.start()
    await world.run()
    [opening] = [record for record in world.log.records if isinstance(record.event, SlotOpened)]
    world.clock.advance(60)
    unreadable = Slots(log=None)
    driver = SlotDriver(world.scheduler.runtime, unreadable, world.scheduler.uptime)

    assert await driver.handle(opening) == DONE
