"""Listing and finding sent works, and telling the story of one."""

from datetime import timedelta

import pytest

from pixrelay_scheduler.admin.deliveries import act_on
from pixrelay_scheduler.projection import replay
from pixrelay_scheduler.projection.database import DatabaseUnavailable
from pixrelay_scheduler.reports.story import LATEST_LISTINGS, read_stories
from pixrelay_scheduler.reports.works import WorkFilter, list_works
from pixrelay_shared.errors import UsageError
from pixrelay_shared.eventlog.records import Cause
from pixrelay_shared.events import subjects
from pixrelay_shared.events.history import WorkImported
from tests.support.receiver import error
from tests.support.world import TAG, target


async def start(world, *targets):
    route = world.receiver.route(followReviews={"enabled": True})
    await world.start(*targets, routes={"bot": route})


async def ids(world, query, **wanted):
    page = await list_works(query, world.runtime.config, WorkFilter(**wanted), limit=None)
    return [each.work_id for each in page.works]


async def stories(world, query, work_id, work_type=None):
    return await read_stories(world.log, query, world.runtime.config, work_type, work_id)


async def imported(world, work_id, **how):
    subject = subjects.imported_work("illustration", work_id)
    last = await world.log.last(subject)
    event = WorkImported(work_type="illustration", work_id=work_id, **how)
    await world.log.append(subject, event, after=last.seq if last else 0, cause=Cause("import"))


async def test_works_are_listed_filtered_and_found(world, query):
    world.add(id=1, title="ＭＯＲＮＩＮＧ Fog", author="Мария", author_id=71, x_restrict=1)
    world.add(id=2, title="100%_sure", author="ｱｵｲ", author_id=72)
    world.add(id=3, title="Room 71", author="Bo", author_id=73, tags=["猫"])
    await start(world, target(limit=2, r18=True))
    await world.run()
    later = world.clock.now()
    await start(world, target(id="cats", tag="猫"))
    await world.run()
    world.receiver.reviews[0]["status"] = "rejected"
    await world.consumers.settle(within=3600, reviews=True)

    page = await list_works(query, world.runtime.config, WorkFilter(), limit=2)
    rest = await list_works(query, world.runtime.config, WorkFilter(), before=page.next, limit=2)

    assert [each.work_id for each in page.works] == [3, 2]
    [first] = rest.works
    assert (first.title, first.author, first.route) == ("ＭＯＲＮＩＮＧ Fog", "Мария", "bot")
    assert (first.verdict, first.r18, page.works[0].r18, rest.next) == (
        "rejected",
        True,
        False,
        None,
    )
    for wanted, found in [
        ({"since": later}, [3]),
        ({"until": later}, [2, 1]),
        ({"target": "art"}, [2, 1]),
        ({"target": "\0"}, []),
        ({"route": "other"}, []),
        ({"verdict": "rejected"}, [1]),
        ({"verdict": "pending"}, [3, 2]),
        ({"artist": "мар"}, [1]),
        ({"artist": "アオイ"}, [2]),
        ({"artist": "73"}, [3]),
        ({"artist": "https://www.pixiv.net/en/users/72"}, [2]),
        ({"search": "fog  morning МАРИЯ"}, [1]),
        ({"search": "%"}, [2]),
        ({"search": "0%_s\\"}, []),
        ({"search": "\0"}, []),
        ({"search": "\ud800x"}, []),
        ({"search": " ２ "}, [2]),
        ({"search": "71"}, [3, 1]),
        ({"search": "9" * 30}, []),
        ({"search": "https://www.pixiv.net/artworks/3"}, [3]),
        ({"search": "https://www.pixiv.net/novel/show.php?id=3"}, []),
        ({"search": "pixiv.net/users/71"}, [1]),
        ({"search": "pixiv.net/users/71", "artist": "72"}, []),
    ]:
        assert await ids(world, query, **wanted) == found, wanted
    for wanted in ({"artist": "pixiv.net/artworks/3"}, {"search": "x" * 2001}):
        with pytest.raises(UsageError):
            await ids(world, query, **wanted)


async def test_a_discarded_work_was_not_sent_and_its_story_says_so(world, query):
    work = world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await start(world)
    await world.run()
    [story] = await stories(world, query, work.id)
    assert story.answer == "It is meant for bot: dead letter."

    async for _ in act_on(world.log, world.clock, "discard", [story.sends[0].id]):
        pass

    [story] = await stories(world, query, work.id)
    assert await ids(world, query) == []
    assert story.answer == "It was picked, but discarded before it arrived."


async def test_what_pixivflow_sent_is_listed_once_and_belongs_to_no_period(world, query):
    world.configure()
    await imported(world, 1, routes=("bot",))
    await imported(world, 2, routes=("",))
    await imported(world, 3, routes=("bot",))
    await imported(world, 3, routes=("bot",), everywhere=True)

    page = await list_works(query, world.runtime.config, WorkFilter(), limit=None)

    assert [(each.work_id, each.route) for each in page.works] == [(3, None), (1, "bot")]
    assert await ids(world, query, since=world.clock.now() - timedelta(days=7)) == []
    assert await ids(world, query, search="1") == [1]
    answers = [story.answer for id in (1, 2) for story in await stories(world, query, id)]
    assert answers == ["PixivFlow sent it, or may have.", "It was downloaded, and never sent."]


async def test_an_older_scheduler_that_still_runs_cannot_leave_works_out(world):
    with pytest.raises(DatabaseUnavailable, match="older_version"):
        async with world.projector.caught_up() as connection:
            await connection.execute("UPDATE checkpoint SET seq = 1, event_id = 'its own'")


async def test_a_story_has_the_pick_and_the_latest_listings(world, query):
    world.add(id=5, bookmarks=50)
    world.add(id=6, bookmarks=3)
    world.pixiv.add_novel(id=7, tags=[TAG])
    await start(world, target(minBookmarks=10))
    slots = [(await world.run()).slot_id for _ in range(LATEST_LISTINGS + 3)]

    [sent], [unsent] = await stories(world, query, 5), await stories(world, query, 6)

    assert sent.answer == "It was sent to bot: in review."
    assert [each.slot_id for each in sent.encounters] == [slots[0], *slots[-LATEST_LISTINGS:]]
    assert (sent.encounters[0].explanation.won, sent.other_listings) == (True, 2)
    assert unsent.answer == "It was never sent."
    assert unsent.encounters[-1].explanation.turns[0].candidate.rule == "minBookmarks"
    assert await stories(world, query, 7) == await stories(world, query, 5, "novel") == []
    assert (await replay.verify(world.projector.database, world.log)).difference is None
