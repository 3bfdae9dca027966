from pixrelay_scheduler.admin.dry_run import preview
from pixrelay_scheduler.projection.history import ProjectedHistory
from tests.support.world import target


async def test_a_dry_run_shows_what_the_next_run_picks_and_keeps_nothing(world):
    sent, long, first, second = world.add(), world.add(pages=3), world.add(), world.add()
    await world.start()
    await world.run()
    world.configure(target(id="a", maxPageCount=1), target(id="b", maxPageCount=1))
    events, requests = len(world.log.records), len(world.pixiv.requests)
    schedule, history = (
        world.runtime.config.schedule("daily"),
        ProjectedHistory(world.projector),
    )

    found = await preview(world.runtime, world.account, history, schedule)

    picks = [work.id for each in found.targets for work in each.works]
    fates = {each.work.id: each.fate for each in found.targets[0].scans[0].candidates}
    assert picks == [first.id, second.id]
    assert (fates[sent.id], fates[long.id]) == ("duplicate", "filtered")
    assert (len(world.log.records), world.files.contents) == (events, {})
    assert [request.path for request in world.pixiv.requests[requests:]] == ["/v1/search/illust"]
    await world.run()
    assert world.reviewed[1:] == picks
