"""A route's name is a label: its history belongs to its destination."""

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.schedules.triggers import Triggers
from pixrelay_scheduler.slots.store import Slots
from pixrelay_shared.config import ConfigError
from pixrelay_shared.deliveries.pauses import paused
from pixrelay_shared.eventlog.log import append_once
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.outcome import ReviewOutcome
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.routes import RoutesRecorded
from pixrelay_shared.events.work import Owner, WorkClaimed
from tests.support.receiver import Receiver
from tests.support.world import target


@pytest.fixture
def other():
    with Receiver() as running:
        yield running


async def start(world, routes, **keys):
    """One target that sends to every route."""
    await world.start(target(delivery={"targets": list(routes)}), routes=routes, **keys)


def reviewed(receiver):
    return [int(review["request"].fields["work_id"]) for review in receiver.reviews]


async def sent_by_the_first_release(world, route, work):
    """That release recorded which works were owned, but not the route's URL."""
    where = {"route": route, "work_type": "illustration", "work_id": work.id}
    claim = WorkClaimed(Owner(**where, slot_id="old", target_id="art", pick=1))
    await append_once(world.log, subjects.work(*where.values()), claim, Cause("old"))


@pytest.mark.parametrize("names", [["old", "new"], ["a", "b", "a"], ["a", "b", "c", "b"]])
@pytest.mark.parametrize("status", ["rejected", "pending"])
async def test_a_renamed_route_gets_no_work_again(world, names, status):
    works = [world.add() for _ in names]

    for name in names:
        await start(world, {name: world.receiver.route()})
        await world.run()
        world.receiver.reviews[-1]["status"] = status

    assert world.reviewed == [work.id for work in works]


async def test_a_waiting_delivery_follows_with_its_key_and_its_verdict(world):
    work, world.receiver.ready = world.add(), False
    route = world.receiver.route(followReviews={"enabled": True})
    await start(world, {"old": route})
    slot_id = await world.fire()
    await world.consumers.settle(within=10)

    world.receiver.ready = True
    await start(world, {"new": route})
    await world.consumers.settle()
    world.receiver.reviews[0]["status"] = "published"
    await world.consumers.settle(reviews=True)

    [request] = world.log.events(DeliveryRequested)
    assert (world.reviewed, world.outcome(slot_id).status) == ([work.id], "success")
    assert world.receiver.reviews[0]["key"] == request.idempotency_key
    assert [each.verdict for each in world.log.events(ReviewOutcome)] == ["published"]
    assert len(world.receiver.outcomes) == 1


async def test_a_cool_down_and_an_import_follow(world):
    first, _same_artist, imported, fresh = (world.add(author_id=n) for n in (1, 1, 2, 3))
    event = WorkImported(work_type="illustration", work_id=imported.id, routes=("b",))
    resting = {"blocklist": {"artistCooldownDays": 3}}
    await start(world, {"a": world.receiver.route()}, **resting)
    await world.run()
    await start(world, {"b": world.receiver.route()}, **resting)
    subject = subjects.imported_work("illustration", imported.id)
    await append_once(world.log, subject, event, Cause("import"))

    await start(world, {"c": world.receiver.route()}, **resting)
    await world.run()

    assert world.reviewed == [first.id, fresh.id]


async def test_a_new_address_under_the_same_name_changes_nothing(world, other):
    first, second = world.add(), world.add()
    await start(world, {"bot": world.receiver.route()})
    await world.run()

    await start(world, {"bot": other.route()})
    await world.run()

    assert (world.reviewed, reviewed(other)) == ([first.id], [second.id])


@pytest.mark.parametrize(("keys", "repeats"), [({}, True), ({"renamedFrom": "old"}, False)])
async def test_a_new_name_at_a_new_address_is_new_unless_it_says_otherwise(
    world, other, keys, repeats
):
    first, second = world.add(), world.add()
    await start(world, {"old": world.receiver.route()})
    await world.run()

    await start(world, {"new": other.route(**keys)})
    await world.run()

    assert reviewed(other) == [(first if repeats else second).id]


async def test_two_routes_in_the_config_stay_independent_at_one_url(world):
    first = world.add()
    await start(world, {"a": world.receiver.route()})
    await world.run()

    await start(world, {"a": world.receiver.route(), "b": world.receiver.route()})
    await world.run()

    assert world.reviewed == [first.id, first.id]


async def test_a_name_that_returns_beside_its_successor_shares_only_the_past(world, other):
    first, second, third = world.add(), world.add(), world.add()
    for name in ("a", "b"):
        await start(world, {name: world.receiver.route()})
        await world.run()

    await start(world, {"a": other.route(), "b": world.receiver.route()})
    await world.run()

    assert (world.reviewed, reviewed(other)) == ([first.id, second.id, third.id], [third.id])


@pytest.mark.parametrize("answer", [{"renamedFrom": "old"}, {"new": True}])
async def test_where_the_old_url_is_unknown_only_the_new_name_is_held(world, other, answer):
    sent, fresh, later = world.add(), world.add(), world.add()
    for route in ("old", "kept"):
        await sent_by_the_first_release(world, route, sent)
    await start(world, {"kept": other.route(), "new": world.receiver.route()})
    slot_id = await world.fire()
    await world.consumers.settle(within=120)

    pause = await paused(world.log, "new", "work")
    assert (world.reviewed, reviewed(other)) == ([], [fresh.id])
    assert '"renamedFrom": "old"' in pause.remedy
    assert '"new": true' in pause.remedy

    await start(world, {"kept": other.route(), "new": world.receiver.route(**answer)})
    await world.consumers.settle()
    await world.run()

    assert world.outcome(slot_id).status == "success"
    assert world.reviewed == [fresh.id, (sent if "new" in answer else later).id]


async def test_a_mistyped_former_name_holds_the_route(world, other):
    world.add(), world.add()
    await start(world, {"old": world.receiver.route()})
    await world.run()

    await start(world, {"new": other.route(renamedFrom="odl")})
    await world.fire()
    await world.consumers.settle(within=60)

    assert other.reviews == []
    assert '"renamedFrom": "old"' in (await paused(world.log, "new", "work")).remedy


async def test_two_renames_at_one_url_are_held_until_one_is_named(world):
    world.add(), world.add()
    route = world.receiver.route
    await start(world, {"a": route(), "b": route()})

    await start(world, {"c": route(), "d": route()})
    assert [each.is_undecided for each in world.log.events(RoutesRecorded)[-1].destinations] == [
        *(False, False, True, True)
    ]
    await start(world, {"c": route(renamedFrom="b"), "d": route()})

    destinations = world.log.events(RoutesRecorded)[-1].destinations
    assert [each.names for each in destinations] == [("a", "d"), ("b", "c")]


async def test_a_scheduler_without_the_urls_variable_loses_no_history(world):
    first, second = world.add(), world.add()
    route = world.receiver.route(url="${BOT_URL}")
    world.env["BOT_URL"] = world.receiver.route()["url"]
    await start(world, {"old": route})
    await world.run()

    world.configure(target(delivery={"target": "new"}), routes={"new": route})
    config, blind = world.runtime.config, type(world.runtime)(**vars(world.runtime) | {"env": {}})
    await Triggers(blind, Slots(world.log)).one_off(config.schedules[0])
    await world.restart()
    await world.consumers.settle()

    assert world.reviewed == [first.id, second.id]


async def test_replicas_on_the_old_and_the_new_name_do_not_undo_each_other(world):
    for name in ("old", "new") * 3:
        await start(world, {name: world.receiver.route()})

    assert len(world.log.events(RoutesRecorded)) == 2


async def test_a_slot_on_a_route_that_the_services_lack_pauses_and_ends(world, other):
    world.add()
    await world.start()
    running = world.runtime.config
    routes = {"bot": world.receiver.route(), "extra": other.route()}
    world.configure(target(delivery={"target": "extra"}), routes=routes)
    opened = await world.scheduler.triggers.one_off(world.runtime.config.schedules[0])
    world.runtime.config = replace(running)

    await world.delivery.sync_routes()
    await world.consumers.settle(within=60)
    assert "delivery.targets" in (await paused(world.log, "extra", "work")).remedy
    world.clock.advance(72 * 3600)
    await world.consumers.settle(within=60)

    assert world.outcome(opened.slot_id).targets[0].failure.reason == "delivery_abandoned"


def test_a_route_cannot_be_both_renamed_and_new(world):
    with pytest.raises(ConfigError, match="contradicts renamedFrom"):
        world.configure(routes={"bot": world.receiver.route(renamedFrom="old", new=True)})


@pytest.mark.parametrize("keys", [{}, {"renamedFrom": "old"}])
async def test_a_rename_in_two_steps_forgets_nothing(world, keys):
    works, route = [world.add() for _ in range(3)], world.receiver.route
    await start(world, {"old": route()})
    await world.run()
    both = {"old": route(), "new": route(**keys)}
    await world.start(target(delivery={"target": "old"}), routes=both)
    await world.run()

    await start(world, {"new": route(**keys)})
    await world.run()

    assert world.reviewed == [work.id for work in works]


async def test_the_deliveries_of_a_route_that_ran_beside_its_heir_follow_on_its_word(world, other):
    first, second, world.receiver.ready = world.add(), world.add(), False
    heir = other.route(renamedFrom="old")
    both = {"old": world.receiver.route(), "new": heir}
    await world.start(target(delivery={"target": "old"}), routes=both)
    await world.fire()
    await world.consumers.settle(within=60)

    await start(world, {"new": heir})
    await world.consumers.settle()
    await start(world, {"new": other.route()})
    await world.run()

    assert reviewed(other) == [first.id, second.id]


async def test_a_fan_out_spares_the_route_that_had_the_work_under_a_former_name(world, other):
    first, route = world.add(), world.receiver.route
    both = {"old": route(), "new": route()}
    await world.start(target(delivery={"target": "old"}), routes=both)
    await world.run()

    await start(world, {"new": route(), "other": other.route()})
    await world.run()

    assert (world.reviewed, reviewed(other)) == ([first.id], [first.id])
