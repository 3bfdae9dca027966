import pytest

from pixrelay_scheduler.admin.blocks import block, unblock
from pixrelay_scheduler.admin.send import SendRefused, SentBefore, send
from pixrelay_scheduler.reports.story import read_stories
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.feed import FeedAdvanced
from pixrelay_shared.events.history import WorkImported
from pixrelay_shared.events.request import DeliveryRequested, NotificationRequested
from pixrelay_shared.events.slot import FilesStored, SlotOpened
from pixrelay_shared.events.work import WorkClaimed, WorkClaimedAgain
from tests.support.receiver import error
from tests.support.world import TAG, target


async def ask(world, *works, to="art", **options):
    config, texts = world.runtime.config, [str(getattr(work, "id", work)) for work in works]
    return await send(world.log, config, world.env, world.clock.now(), texts, to, **options)


async def sent(world, *works, **options):
    sending = await ask(world, *works, **options)
    await world.consumers.settle()
    return world.outcome(sending.slot_id).targets[0]


async def block_work(world, work):
    config, now = world.runtime.config, world.clock.now()
    await block(world.log, world.projector.query, config, now, "work", str(work.id))


def keys(world):
    return [request.idempotency_key for request in world.log.events(DeliveryRequested)]


async def test_named_works_go_in_order_past_every_filter_and_as_the_targets_own(world):
    strict = {"minBookmarks": 1000, "maxPageCount": 1, "excludeAI": True, "random": True}
    await world.start(
        target(tag=f"{TAG} -猫", startDate="2020-01-01", endDate="2020-01-01", **strict),
        blocklist={"artistCooldownDays": 30},
    )
    works = [world.add(tags=["猫", "AI生成"], pages=2, author_id=7) for _ in range(4)]
    ids = [work.id for work in works]

    outcome = await sent(world, f"https://www.pixiv.net/artworks/{ids[0]}", *works)

    assert (outcome.status, world.reviewed) == ("submitted", ids)
    assert {each["request"].fields["target_id"] for each in world.receiver.reviews} == {"art"}
    assert world.log.events(NotificationRequested) == []  # TelePost takes no summary for a run


async def test_a_novel_goes_whatever_its_language(world):
    await world.start(target(type="novel", languageFilter="chinese"))
    novel = world.pixiv.add_novel(text="The rain had stopped, and we walked home. " * 5)

    await sent(world, f"https://www.pixiv.net/novel/show.php?id={novel.id}")

    assert world.reviewed == [novel.id]


async def test_a_copy_goes_by_hand_and_a_schedule_knows_its_picture_afterwards(world):
    await world.start(nearDuplicates={"enabled": True})
    first = world.add()
    second, _ = (world.add(page_bytes=first.page(0)) for _ in range(2))

    await sent(world, first, second)
    await world.run()

    assert world.reviewed == [first.id, second.id]


async def test_a_feed_moves_past_what_was_sent_by_hand(world):
    await world.start(target(tag=None, mode="artists", userIds=[7]))
    first, second = (world.pixiv.add_illust(author_id=7) for _ in range(2))

    await sent(world, first)
    await world.run()

    assert world.reviewed == [first.id, second.id]
    assert world.log.events(FeedAdvanced)[-1].waiting == ()


async def test_blocks_and_the_r18_rule_hold_and_the_other_works_go(world):
    await world.start(blocklist={"artists": ["7"]})
    blocked, r18, usable = world.add(author_id=7), world.add(x_restrict=1), world.add()

    await sent(world, blocked, r18, 404, usable)

    assert world.reviewed == [usable.id]
    assert list(world.fates().values()) == ["filtered", "filtered", "deleted", "picked"]
    await block_work(world, r18)
    with pytest.raises(SendRefused, match="is blocked"):
        await ask(world, r18, again=True)


async def test_a_work_that_was_sent_is_refused_with_all_that_were_named_beside_it(world):
    await world.start()
    old, new = world.add(), world.add()
    await world.run()

    with pytest.raises(SentBefore, match=f"{old.id} was sent to bot before"):
        await ask(world, new, old)

    assert len(world.log.events(SlotOpened)) == 1


async def test_a_schedule_passes_over_what_was_sent_by_hand(world):
    await world.start()
    first, second = world.add(), world.add()

    await sent(world, first)
    await world.run()

    assert world.reviewed == [first.id, second.id]


@pytest.mark.parametrize("was_sent", [False, True])
async def test_asking_twice_sends_once_even_across_a_rename(world, was_sent):
    await world.start()
    work = world.add()
    if was_sent:
        await world.run()

    await ask(world, work, again=True)
    await world.start(target(delivery={"target": "new"}), routes={"new": world.receiver.route()})
    await ask(world, work, again=True)
    await world.consumers.settle()

    assert len(world.receiver.submissions) == 1 + was_sent


async def test_each_again_has_its_own_key_whatever_the_template(world):
    route = world.receiver.route()
    route["fields"]["idempotency_key"] = "work-{{workId}}"
    await world.start(routes={"bot": route})
    work = world.add()

    for _ in range(3):
        await sent(world, work, again=True)

    assert world.reviewed == [work.id] * 3
    assert keys(world)[0] == f"work-{work.id}"
    assert len(set(keys(world))) == 3


async def test_a_key_returns_its_slot_even_after_that_has_ended(world):
    await world.start()
    work, other = world.add(), world.add()
    await world.run()

    first = await ask(world, work, again=True, key="form 1")
    await world.consumers.settle()
    second = await ask(world, work, again=True, key="form 1")

    assert (second.slot_id, second.is_new, second.again) == (first.slot_id, False, (work.id,))
    with pytest.raises(SendRefused, match="for other works"):
        await ask(world, other, key="form 1")

    daily = {"id": "daily", "enabled": False, "cron": "0 10 * * *"}
    world.configure(schedules=[daily, daily | {"id": "nightly", "enabled": True}])
    assert await ask(world, work, again=True, key="form 1") == second


async def test_again_refuses_a_work_that_waits_or_is_a_dead_letter(world):
    await world.start()
    work, world.receiver.ready = world.add(), False
    slot_id = await world.fire()
    await world.consumers.settle(within=60)

    with pytest.raises(SendRefused, match=f"on its way, in slot {slot_id}"):
        await ask(world, work, again=True)
    world.receiver.answer(error(400, "invalid_tags"))
    world.receiver.ready = True
    await world.consumers.settle()
    with pytest.raises(SendRefused, match="held by a dead letter"):
        await ask(world, work, again=True)


async def test_a_repeat_that_is_withdrawn_does_not_free_the_work(world):
    await world.start()
    work = world.add()
    await world.run()
    world.receiver.ready = False
    await ask(world, work, again=True)
    await world.consumers.settle(within=60)

    await block_work(world, work)
    await unblock(world.log, world.runtime.config, "work", str(work.id))
    world.receiver.ready = True
    await world.consumers.settle()
    await world.run()

    assert world.reviewed == [work.id]
    assert (await sent(world, work, again=True)).status == "submitted"


async def test_a_withdrawn_repeat_can_be_asked_for_before_any_scheduler_has_freed_it(world):
    await world.start()
    work = world.add()
    await world.run()
    world.receiver.ready = False
    await ask(world, work, again=True)
    await world.consumers.settle(within=60)
    query, config = world.projector.query, world.runtime.config
    [story] = await read_stories(world.log, query, config, None, work.id)
    await block_work(world, work)
    await unblock(world.log, config, "work", str(work.id))
    world.receiver.ready = True

    await sent(world, work, again=True)

    assert world.reviewed == [work.id, work.id]
    assert story.answer == "It is meant for bot: waiting. It was sent to bot: delivered."


async def test_a_withdrawn_work_can_be_sent_before_any_scheduler_has_freed_it(world):
    await world.start()
    work, world.receiver.ready = world.add(), False
    await world.fire()
    await world.consumers.settle(within=60)
    await block_work(world, work)
    await unblock(world.log, world.runtime.config, "work", str(work.id))
    world.receiver.ready = True

    await sent(world, work)

    assert world.reviewed == [work.id]


async def test_only_the_routes_that_lack_it_get_it_unless_again(world):
    routes = {
        "bot": world.receiver.route(),
        "hook": world.receiver.webhook(),
    }
    await world.start(
        target(), target(id="both", delivery={"targets": ["bot", "hook"]}), routes=routes
    )
    work = world.add()
    await sent(world, work)

    await ask(world, work, to="both")
    await world.consumers.settle(within=1)

    assert [each.routes for each in world.log.events(FilesStored)] == [("bot",), ("hook",)]


async def test_a_work_that_pixivflow_sent_needs_again(world):
    await world.start()
    work = world.add()
    imported = WorkImported(work_type="illustration", work_id=work.id, routes=("bot",))
    subject = subjects.imported_work("illustration", work.id)
    await world.log.append(subject, imported, after=0, cause=Cause("import"))

    with pytest.raises(SentBefore):
        await ask(world, work)
    await sent(world, work, again=True)
    await world.run()

    assert world.reviewed == [work.id]


async def test_a_crash_in_a_repeat_sends_it_once(world):
    await world.start()
    work = world.add()
    await world.run()
    await ask(world, work, again=True)
    append = world.log.append

    async def lose_the_answer(subject, event, **options):
        record = await append(subject, event, **options)
        if isinstance(event, WorkClaimedAgain):
            raise LogUnavailable("NATS did not answer")
        return record

    world.log.append = lose_the_answer
    with pytest.raises(LogUnavailable):
        await world.consumers.settle()
    world.log.append = append
    await world.restart()
    await world.consumers.settle()

    assert world.reviewed == [work.id] * 2
    assert len(world.log.events(WorkClaimed | WorkClaimedAgain)) == 2


async def test_bad_input_is_refused_with_its_cause(world):
    world.configure(target(), target(id="disk", storageMode="persistent", delivery=None))
    for works, to, cause in [
        (["https://www.pixiv.net/novel/show.php?id=5"], "art", "5 is a novel"),
        (["https://www.pixiv.net/users/5"], "art", "address of a user"),
        (["12x"], "art", "names no work"),
        ([], "art", "no work is named"),
        (range(1, 102), "art", "101 works"),
        (["5"], "arts", 'did you mean "art"'),
        (["5"], "disk", "only downloads"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await ask(world, *works, to=to)

    assert world.log.records == []
