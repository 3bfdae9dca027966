"""A pass waits while the file store is full."""

from pixrelay_shared.events.slot import SlotClaimed
from pixrelay_shared.jetstream.failures import StoreFull


def leave_room_for_one_file(world, *, seconds):
    put, since = world.files.put, world.clock.now()

    async def cramped_put(source, **details):
        if world.files.contents and (world.clock.now() - since).total_seconds() < seconds:
            raise StoreFull("NATS's storage is full", remedy="Free disk space.")
        return await put(source, **details)

    world.files.put = cramped_put


async def test_a_pass_waits_for_room_under_one_claim_and_leaves_no_files(world):
    work = world.add(pages=2)
    await world.start()
    leave_room_for_one_file(world, seconds=600)

    assert (await world.run()).status == "success"
    assert world.reviewed == [work.id]
    assert len(world.log.events(SlotClaimed)) == 1
    assert not world.files.contents


async def test_a_store_that_stays_full_is_the_cause_of_the_failure_and_the_work_is_kept(world):
    work = world.add(pages=2)
    await world.start(schedule={"timeout": 60_000})
    leave_room_for_one_file(world, seconds=80)

    slot = await world.scheduler.slots.load((await world.run()).slot_id)

    assert slot.cells["art"].outcome.failure.detail == "NATS's storage is full"
    assert (await world.run()).status == "success"
    assert world.reviewed == [work.id]
