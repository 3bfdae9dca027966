"""Backtests of a config with other targets, or with another order of them."""

from pixrelay.simulator import Fault
from tests.scheduler.backtest.trials import ids, tried, two_slots
from tests.support.receiver import ok
from tests.support.world import TAG, target


def config_of(world, *targets, **keys):
    world.configure(*targets, **keys)
    return world.runtime.config


async def test_a_new_target_puts_only_those_on_its_route_in_doubt(world):
    work = world.add()
    on_disk = target(id="disk", storageMode="persistent", delivery=None)
    other = config_of(world, target(id="new"), target(), on_disk)
    await world.start(target(), on_disk)
    await world.run()

    art, disk = (await tried(world, other=other)).slots

    assert (art.status, ids(art.estimate), disk.status) == ("unknown", [work.id], "same")
    assert art.why_unknown == "the new target new may have taken its works"


async def test_targets_take_their_turns_in_the_order_of_the_other_file(world):
    shared, plain = world.add(tags=[TAG, "空"]), world.add()
    other = config_of(world, target(id="sky", tag="空"), target())
    await world.start(target(), target(id="sky", tag="空"))
    await world.run()

    slots = (await tried(world, other=other)).slots

    picks = {each.target_id: (ids(each.real), ids(each.trial)) for each in slots}
    assert picks == {"art": ([shared.id], [plain.id]), "sky": ([], [shared.id])}


async def test_a_target_that_the_other_file_may_have_renamed_is_unknown_and_not_empty(world):
    world.add()
    other = config_of(world, target(id="new"))
    await world.start()
    await world.run()

    [slot] = (await tried(world, other=other)).slots

    assert (slot.status, slot.trial) == ("unknown", None)


async def test_a_note_names_the_slots_that_a_change_misses_since_their_target_was_renamed(world):
    await two_slots(world)
    world.configure(target(id="new"))

    named, every = [await tried(world, f"targets.{id}.minBookmarks=500") for id in ("new", "*")]

    assert [note[:23] for note in named.notes] == ["art has left the config"]
    assert (named.totals.known.changed, every.totals.known.changed, every.notes) == (0, 2, [])


async def test_a_target_that_is_brought_back_is_new_where_it_did_not_run(world):
    for _ in range(4):
        world.add()
    await world.start(target(id="back"), target())
    other = world.runtime.config
    await world.run()
    world.configure(target())
    await world.run()

    result = await tried(world, other=other)

    assert [each.status for each in result.slots] == ["same", "same", "unknown"]
    assert [note[:20] for note in result.notes] == ["back is a new target"]


async def test_a_new_target_may_be_on_the_route_that_has_been_renamed(world):
    world.add()
    main = {"delivery": {"target": "main"}}
    routes = {"main": world.receiver.route()}
    other = config_of(world, target(id="new", **main), target(**main), routes=routes)
    await world.start()
    await world.run()

    [slot] = (await tried(world, other=other)).slots

    assert slot.why_unknown == "the new target new may have taken its works"


async def test_a_note_names_a_target_that_joined_its_schedule_late(world):
    await two_slots(world)

    result = await tried(world, other=config_of(world, target(id="late"), target()))

    assert [note[:27] for note in result.notes] == ["late had no part in 2 slots"]


async def test_a_slot_that_a_fault_held_up_is_unknown_in_another_order(world):
    world.add(), world.add()
    swapped = config_of(world, target(id="b"), target())
    await world.start(target(), target(id="b"))
    world.pixiv.inject(Fault.status(503), count=4)
    await world.run()

    unchanged, changed = [await tried(world, other=c) for c in (world.runtime.config, swapped)]

    assert [each.status for each in unchanged.slots] == ["same", "same"]
    assert {each.why_unknown[:31] for each in changed.slots} == {"a fault or a wait held the slot"}


async def test_a_work_that_one_of_two_routes_called_a_duplicate_is_in_doubt(world):
    refused, _ = world.add(), world.add()
    both = target(id="both", delivery={"targets": ["bot", "other"]})
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    swapped = config_of(world, target(), both, routes=routes)
    world.receiver.answer(ok(business_status="duplicate_existing", status="published", reused=True))
    await world.start(both, target(), routes=routes)
    await world.run()

    slots = {each.target_id: each for each in (await tried(world, other=swapped)).slots}

    assert slots["art"].why_unknown.startswith(f"{refused.id} was a duplicate")
