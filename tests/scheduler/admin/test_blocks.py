import pytest

from pixrelay_scheduler.admin.blocks import block, unblock
from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.reports.blocks import list_blocks
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_shared.blocks.decider import blocks_after
from pixrelay_shared.deliveries import actions
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.actors import Actor, acting
from pixrelay_shared.events.block import Block, BlockAdded, BlockEvent
from pixrelay_shared.events.delivery import DeliveryDiscarded
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.receiver import error
from tests.support.world import TAG, target

ANN = Actor("ann", "command line", "spam")


async def add(world, kind, value, target_id=None, query=None):
    config, query = world.runtime.config, query or world.projector.query
    return await block(world.log, query, config, world.clock.now(), kind, str(value), target_id)


async def lift(world, kind, value, target_id=None):
    return await unblock(world.log, world.runtime.config, kind, str(value), target_id)


async def waiting_slot(world):
    world.receiver.ready = False
    slot_id = await world.fire()
    await world.consumers.settle(within=60)
    assert world.log.events(DeliveryRequested)
    return slot_id


async def resume(world):
    world.receiver.ready = True
    await world.consumers.settle()


async def test_blocks_add_to_those_of_the_config(world):
    await world.start(target(limit=5), blocklist={"tags": ["広告"]})
    world.add(tags=[TAG, "広告"])
    world.add(author_id=7)
    world.add(tags=[TAG, "ＰＲ"])
    by_id, usable = world.add(), world.add()

    await add(world, "artist", "https://www.pixiv.net/en/users/7/artworks")
    await add(world, "tag", " #pr\u200b")
    await add(world, "work", f"https://www.pixiv.net/artworks/{by_id.id}", "art")
    await add(world, "work", usable.id)
    await lift(world, "work", usable.id)
    await world.run()

    assert world.reviewed == [usable.id]


async def test_a_block_for_one_target_spares_the_others(world):
    await world.start(target(), target(id="other"))
    work = world.add(author_id=7)

    await add(world, "artist", 7, "art")
    outcome = await world.run()

    assert [each.status for each in outcome.targets] == ["no_candidate", "submitted"]
    assert world.reviewed == [work.id]


async def test_a_waiting_work_is_withdrawn_and_its_slot_takes_the_next(world):
    await world.start()
    blocked, next_best = world.add(author_id=7), world.add(author_id=8)
    slot_id = await waiting_slot(world)

    with acting(ANN):
        result = await add(world, "artist", 7)
    await resume(world)

    assert [(each.work.id, each.is_withdrawn) for each in result.withdrawals] == [
        (blocked.id, True)
    ]
    assert (world.reviewed, world.outcome(slot_id).status) == ([next_best.id], "success")
    assert [r.name for r in world.log.records if r.actor == ANN] == [
        "BlockAdded",
        "DeliveryDiscarded",
    ]
    assert world.files.contents == {}


async def test_a_withdrawal_is_no_failure_and_an_unblocked_work_is_picked_later(world):
    await world.start(schedule={"maxConsecutiveFailures": 1})
    work = world.add(author_id=7)
    slot_id = await waiting_slot(world)

    await add(world, "artist", 7)
    await lift(world, "artist", 7)  # before the slot has looked for another work
    await resume(world)

    outcome = world.outcome(slot_id)
    assert (outcome.business_status, world.reviewed) == ("no_candidate", [])
    assert outcome.targets[0].failure.detail == f"a block has withdrawn {work.id}"
    assert not (await ScheduleStatuses(world.log).load("daily")).stopped
    world.clock.advance(60)
    await world.run()
    assert world.reviewed == [work.id]


@pytest.mark.parametrize(
    ("top", "own"),
    [({"artists": ["7"]}, {}), ({}, {"titleWords": ["SALE"]}), ({"tags": ["advert"]}, {})],
)
async def test_a_block_in_the_config_withdraws_too(world, top, own):
    await world.start()
    world.add(author_id=7, title="Big sale", tags=[TAG, ("広告", "Advert")])
    await waiting_slot(world)

    world.configure(target(blocklist=own), blocklist=top)
    await resume(world)

    assert world.receiver.submissions == []
    assert [each.is_blocked for each in world.log.events(DeliveryDiscarded)] == [True]


async def test_with_the_tables_away_the_delivery_service_withdraws(world):
    async def away(name, /, **parameters):
        raise DatabaseUnavailable("PostgreSQL is away")

    await world.start()
    work = world.add()
    await waiting_slot(world)

    result = await add(world, "work", work.id, query=away)
    await resume(world)

    assert (result.is_new, result.withdrawals, world.receiver.submissions) == (True, None, [])


async def test_a_work_is_listed_although_the_delivery_service_withdrew_it_first(world):
    async def slow(name, /, **parameters):
        await resume(world)
        return await world.projector.query(name, **parameters)

    await world.start()
    work = world.add()
    slot_id = await waiting_slot(world)

    [found] = (await add(world, "work", work.id, query=slow)).withdrawals

    assert (found.work.id, found.slot_id, found.is_withdrawn) == (work.id, slot_id, True)
    assert len(world.log.events(DeliveryDiscarded)) == 1


async def test_a_work_that_an_operator_discards_meanwhile_is_not_listed(world):
    async def slow(name, /, **parameters):
        dead = world.log.events(DeliveryRequested)[0].delivery
        await actions.discard(world.log, dead, "it is of no use", world.clock.now())
        return await world.projector.query(name, **parameters)

    await world.start()
    work = world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.run()

    result = await add(world, "work", work.id, query=slow)

    assert (result.withdrawals, len(world.log.events(DeliveryDiscarded))) == ([], 1)


async def test_a_blocked_dead_letter_is_withdrawn_when_it_is_retried(world):
    await world.start()
    work = world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await world.run()

    assert (await add(world, "work", work.id)).withdrawals == []
    await actions.retry(world.log, world.log.events(DeliveryRequested)[0].delivery)
    await world.consumers.settle()

    assert (world.reviewed, len(world.receiver.submissions)) == ([], 1)


async def test_a_withdrawn_work_that_may_have_arrived_is_never_picked_again(world):
    await world.start()
    work = world.add()
    world.receiver.answer(error(503, "trouble"))
    await world.fire()
    await world.consumers.settle(within=5)

    [withdrawn] = (await add(world, "work", work.id)).withdrawals
    await world.consumers.settle()
    await lift(world, "work", work.id)
    world.clock.advance(60)
    await world.run()

    assert (withdrawn.is_withdrawn, withdrawn.may_have_arrived) == (True, True)
    assert len(world.receiver.submissions) == 1


async def test_repeats_record_nothing_and_the_list_says_who_and_where(world):
    world.configure(target(blocklist={"tags": ["pr"]}), target(id="other"))

    with acting(ANN):
        news = [(await add(world, "tag", spelling)).is_new for spelling in ("PR", "ｐｒ")]
    rows = await list_blocks(world.log, world.runtime.config)
    others = await list_blocks(world.log, world.runtime.config, "other")
    lifted, repeated = await lift(world, "tag", "pr"), await lift(world, "tag", "pr")

    assert (news, len(world.log.events(BlockEvent))) == ([True, False], 2)
    assert [(row.value, row.target_id, row.source, row.actor) for row in rows] == [
        ("PR", None, "operator", ANN),
        ("pr", "art", "config", None),
    ]
    assert others == rows[:1]
    assert (lifted.was_blocked, repeated.was_blocked, lifted.remaining) == (True, False, rows[1:])


async def test_the_blocks_of_a_past_moment_are_a_fold(world):
    world.configure()
    for step, value in [(add, "a"), (add, "b"), (lift, "A")]:
        await step(world, "tag", value)

    stood = [blocks_after(world.log.records[:n]) for n in range(4)]

    a, b = Block("tag", "a"), Block("tag", "b")
    assert stood == [(), (a,), (a, b), (b,)]


async def test_bad_input_is_refused_with_its_cause(world):
    world.configure(target(), target(id=None))
    for kind, value, target_id, cause in [
        ("artist", "https://www.pixiv.net/artworks/1", None, "address of an illustration"),
        ("artist", "https://pixiv.me/someone", None, "cannot read one from that address"),
        ("work", "https://www.pixiv.net/users/1", None, "address of a user"),
        ("work", "9" * 30, None, "names no work"),
        ("tag", " # ", None, "it is empty"),
        ("tag", "a\nb", None, "line break"),
        ("tag", "x" * 201, None, "longer than 200"),
        ("tag", "pr", "arts", 'did you mean "art"'),
        ("tag", "pr", "#2", "has no id"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await add(world, kind, value, target_id)

    assert world.log.events(BlockAdded) == []
