"""A fault that is not the work's own is never an empty day, and never passes in silence."""

from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay_scheduler.pixiv.errors import BadReply
from pixrelay_scheduler.selection import reserve
from tests.scheduler.selection.test_topics import DAY, reserving
from tests.support.world import TAG, target

PAGE = {"content_type": "text/html"}


@pytest.mark.parametrize(
    ("kind", "path", "fault"),
    [
        ("illustration", "/img-", Fault.raw("<html>Forbidden</html>", status=403, **PAGE)),
        ("illustration", "/img-", Fault.raw("<html>Not Found</html>", status=404, **PAGE)),
        ("illustration", "/illust/detail", Fault.raw('{"artwork": {}}')),
        ("illustration", "/illust/detail", Fault.raw("<html></html>", status=403, **PAGE)),
        ("novel", "/webview/", Fault.raw("<html>A new viewer</html>", **PAGE)),
        ("novel", "/webview/", Fault.raw("<html>Moved</html>", status=404, **PAGE)),
        ("novel", "/webview/", Fault.status(404, user_message="Page not found")),
        ("novel", "/webview/", Fault.status(400, user_message="Please update the app")),
        ("novel", "/webview/", Fault.raw('novel: {"text": ""},', **PAGE)),
    ],
)
async def test_a_pixiv_wide_fault_is_an_outage_that_leaves_the_reserve(world, kind, path, fault):
    async def reserved():
        chosen = world.runtime.config.targets[0]
        rows = await reserve.load(world.history, "art", chosen, world.clock.now())
        return [(row.work, row.published, row.times_listed) for row in rows]

    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_illust
    for _ in range(4):
        add(tags=[TAG], created=world.clock.now() - timedelta(days=1))
    await world.start(reserving(type=kind))
    await world.run()
    world.clock.advance(DAY)
    before = await reserved()

    world.pixiv.inject(fault, path=path, count=None)
    world.pixiv.inject(fault, path="/ajax/novel/", count=None)
    outcome = await world.run()

    assert (outcome.business_status, outcome.alertable) == ("failed", True)
    assert (len(before), await reserved()) == (3, before)
    world.pixiv.clear_faults()
    assert (await world.run()).business_status == "success"


@pytest.mark.parametrize(
    ("fault", "reason", "remedy"),
    [
        (Fault.raw('{"artwork": {}}'), "metadata_failed", BadReply.default_remedy),
        (Fault.status(500), "remote_http_error", ""),
    ],
)
async def test_a_failed_detail_is_reported_as_what_it_is(world, fault, reason, remedy):
    for _ in range(2):
        world.pixiv.add_illust(tags=[TAG], created=world.clock.now() - timedelta(days=1))
    await world.start(reserving())
    await world.run()
    world.clock.advance(DAY)
    world.pixiv.inject(fault, path="/illust/detail", count=None)

    failure = (await world.run()).targets[0].failure

    assert (failure.reason, failure.remedy) == (reason, remedy)


async def test_a_novel_is_deleted_only_if_its_detail_is_gone_too(world):
    there, gone = (world.pixiv.add_novel(tags=[TAG]) for _ in range(2))
    missing = Fault.status(404, user_message="Page not found")
    world.pixiv.inject(missing, path="/webview/", count=None)
    world.pixiv.inject(missing, path="/novel/detail", query={"novel_id": gone.id}, count=None)
    await world.start(target(type="novel"))

    await world.run()

    assert (world.reviewed, world.fates()) == ([there.id], {gone.id: "deleted", there.id: "picked"})


async def test_a_listing_of_which_nothing_can_be_read_is_an_outage(world):
    world.pixiv.inject(Fault.override(illusts=[{"artwork_id": 1}]), path="/search", count=None)
    await world.start()

    assert (await world.run()).targets[0].failure.reason == "metadata_failed"


async def test_works_whose_own_files_are_refused_do_not_hide_the_next(world):
    for work in [world.add() for _ in range(6)]:
        world.pixiv.inject(Fault.status(403), path=f"/{work.id}_p0", count=None)
    good = world.add()
    await world.start()

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([good.id], "success")


@pytest.mark.parametrize("status", [403, 500, 503])
async def test_a_cell_that_a_fault_cuts_short_says_so(world, status):
    first, *rest = (world.add() for _ in range(3))
    for work in rest:
        world.pixiv.inject(Fault.status(status), path=f"/{work.id}_p0", count=None)
    await world.start(target(limit=3))

    outcome = await world.run()

    [cell] = outcome.targets
    assert (world.reviewed, cell.status) == ([first.id], "submitted")
    assert (outcome.business_status, str(status) in cell.failure.detail) == (
        "partial_success",
        True,
    )
    assert [notice["idempotency_key"][-9:] for notice in world.receiver.notices] == ["cut-short"]


@pytest.mark.parametrize("kind", ["illustration", "novel"])
async def test_one_broken_work_on_a_quiet_tag_is_no_outage(world, kind):
    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_illust
    add(tags=[TAG], created=world.clock.now() - timedelta(hours=1))
    await world.start(target(type=kind))
    await world.run()
    broken = add(tags=[TAG], created=world.clock.now())
    world.pixiv.inject(Fault.status(404), path=f"/{broken.id}_p0", count=None)
    page = Fault.raw("<html></html>", **PAGE)
    world.pixiv.inject(page, path="/webview/", query={"id": broken.id}, count=None)
    world.pixiv.inject(page, path=f"/ajax/novel/{broken.id}", count=None)

    assert (await world.run()).business_status == "no_candidate"


async def test_an_outage_that_ends_just_before_the_probe_is_no_empty_day(world):
    sent = world.add()
    await world.start(download={"maxFallbackStages": 1})  # a wider scan would find it by chance
    await world.run()
    refused = world.add()
    world.pixiv.inject(Fault.status(403), path="/img-", count=2)  # its two sizes

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([sent.id, refused.id], "success")


@pytest.mark.parametrize("kind", ["illustration", "novel"])
async def test_unreadable_replies_that_end_just_before_the_probe_are_no_empty_day(world, kind):
    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_ugoira
    sent = add(tags=[TAG], created=world.clock.now() - timedelta(hours=1))
    await world.start(target(type=kind))
    await world.run()
    unread = add(tags=[TAG], created=world.clock.now())
    for path in ("/webview/", "/ajax/novel/", "/ugoira/metadata"):
        world.pixiv.inject(Fault.raw("<html></html>", **PAGE), path=path)

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([sent.id, unread.id], "success")


@pytest.mark.parametrize("kind", ["illustration", "novel"])
async def test_a_reply_from_before_an_outage_does_not_pass_for_a_probe(world, kind):
    add = world.pixiv.add_novel if kind == "novel" else world.pixiv.add_ugoira
    for _ in range(3):
        add(tags=[TAG], created=world.clock.now())
    await world.start(target(type=kind), target(type=kind, id="second"))
    for path, served in (("/webview/", 1), ("/ugoira/metadata", 1), ("/ajax/novel/", 0)):
        world.pixiv.inject(Fault.raw("<html></html>", **PAGE), path=path, after=served, count=None)

    outcome = await world.run()

    assert [each.status for each in outcome.targets] == ["submitted", "failed"]


async def test_a_work_that_was_hidden_meanwhile_does_not_pass_for_a_probe(world):
    sent = world.pixiv.add_ugoira(tags=[TAG], created=world.clock.now() - timedelta(hours=1))
    await world.start()
    await world.run()
    world.pixiv.add_ugoira(tags=[TAG], created=world.clock.now())
    hidden = Fault.override(illust={"id": sent.id, "type": "illust", "visible": False})
    world.pixiv.inject(hidden, path="/detail", query={"illust_id": sent.id}, count=None)
    world.pixiv.inject(Fault.raw("<html></html>", **PAGE), path="/ugoira/metadata", count=None)

    assert (await world.run()).business_status == "failed"


async def test_an_archive_with_a_broken_address_is_its_works_own_fault(world):
    world.pixiv.add_ugoira(tags=[TAG], created=world.clock.now() - timedelta(hours=1))
    await world.start()
    await world.run()
    broken = {"illust_id": world.pixiv.add_ugoira(tags=[TAG], created=world.clock.now()).id}
    frames = [{"file": f"00000{n}.jpg", "delay": 100} for n in range(2)]
    metadata = {"zip_urls": {"medium": "https://i.pximg.net:bad/a.zip"}, "frames": frames}
    fault = Fault.override(ugoira_metadata=metadata)
    world.pixiv.inject(fault, path="/ugoira/metadata", query=broken, count=None)

    assert (await world.run()).business_status == "no_candidate"


@pytest.mark.parametrize("fault", [Fault.status(503), Fault.status(404), Fault.cut()])
async def test_another_fault_at_the_second_look_does_not_confirm_a_refusal(world, fault):
    sent = world.add()
    await world.start(download={"maxFallbackStages": 1})
    await world.run()
    refused = world.add()
    world.pixiv.inject(Fault.status(403), path=f"/{refused.id}_p0", count=2)  # its two sizes
    world.pixiv.inject(fault, path=f"/{refused.id}_p0")

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([sent.id, refused.id], "success")


@pytest.mark.parametrize("status", [403, 404])
async def test_a_missing_file_does_not_hide_an_outage_that_has_just_ended(world, status):
    sent = world.add()
    await world.start(download={"maxFallbackStages": 1})
    await world.run()
    refused, missing = world.add(), world.add()
    world.pixiv.inject(Fault.status(403), path=f"/{refused.id}_p0", count=2)
    world.pixiv.inject(Fault.status(status), path=f"/{missing.id}_p0", count=None)

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([sent.id, refused.id], "success")


@pytest.mark.parametrize("bookmarks", [1, 9000])
async def test_an_unreadable_work_does_not_hide_an_outage_of_the_image_host(world, bookmarks):
    world.pixiv.add_ugoira(tags=[TAG])
    await world.start(download={"maxFallbackStages": 1})
    await world.run()
    world.add(bookmarks=100)
    broken = {"illust_id": world.pixiv.add_ugoira(tags=[TAG], bookmarks=bookmarks).id}
    world.pixiv.inject(Fault.raw("{}"), path="/ugoira/metadata", query=broken, count=None)
    world.pixiv.inject(Fault.status(403), path="/img-", count=None)

    assert (await world.run()).business_status == "failed"


@pytest.mark.parametrize(("of_all", "status"), [(True, "failed"), (False, "no_candidate")])
async def test_a_refused_archive_is_judged_by_another_archive(world, of_all, status):
    world.pixiv.add_ugoira(tags=[TAG])
    world.add()
    await world.start(target(limit=2), download={"maxFallbackStages": 1})
    await world.run()
    refused = world.pixiv.add_ugoira(tags=[TAG])
    path = "_ugoira" if of_all else f"/{refused.id}_ugoira"
    for size in ("600x600.zip", "1920x1080.zip"):
        world.pixiv.inject(Fault.status(403), path=path + size, count=None)

    [cell] = (await world.run()).targets

    assert cell.status == status


async def test_works_refused_in_a_short_outage_are_tried_again(world):
    works = [world.add() for _ in range(5)]
    world.pixiv.inject(Fault.status(403), path="/img-", count=8)
    await world.start(target(limit=5))

    outcome = await world.run()

    assert (sorted(world.reviewed), outcome.business_status) == ([w.id for w in works], "success")
