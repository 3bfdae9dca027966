from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.slot import FallbackAdvanced, SelectionDeferred, WorkLocked
from tests.support.world import target


def reason(outcome):
    return outcome.targets[0].failure.reason


async def test_all_pages_go_in_order_with_their_previews(world):
    work = world.add(title='空/"雲"', pages=3)
    await world.start()

    await world.run()

    [submission] = world.receiver.submissions
    assert [part.content for part in submission.files] == [work.page(n) for n in range(3)]
    assert submission.files[2].filename == f"{work.id}_空__雲__3.png"
    assert len(submission.previews) == 3


async def test_a_search_filled_from_its_first_page_costs_one_request(world):
    newest, *_ = [world.add() for _ in range(70)]
    await world.start()

    outcome = await world.run()

    assert world.reviewed == [newest.id]
    assert outcome.pixiv_requests == len(world.pixiv.api_requests) == 1


async def test_duplicates_are_paged_past(world):
    works = [world.add() for _ in range(32)]
    await world.start(target(limit=31))
    await world.run()
    world.configure(target(limit=1))

    await world.run()

    assert sorted(world.reviewed) == [work.id for work in works]


@pytest.mark.parametrize(
    ("keys", "details"),
    [
        ({}, {"x_restrict": 1}),
        ({"minBookmarks": 50}, {"bookmarks": 49}),
        ({"excludeAI": True}, {"ai_type": 2}),
        ({"excludeAI": True}, {"tags": ["風景", "ＡＩ-生成"]}),
        ({"excludeAI": True}, {"tags": ["風景", ("絵", "AI Generated")]}),
        ({"maxPageCount": 2}, {"pages": 3}),
        ({"candidateSelection": {"requiredTags": ["ＳＫＹ"]}}, {"tags": ["風景", "skyline"]}),
    ],
)
async def test_a_filtered_work_gives_way_to_the_next(world, keys, details):
    unwanted = world.add(**{"bookmarks": 50} | details)
    wanted = world.add(bookmarks=50, tags=["風景", "Sky"])
    await world.start(target(**keys))

    await world.run()

    assert world.fates() == {unwanted.id: "filtered", wanted.id: "picked"}
    assert world.reviewed == [wanted.id]


async def test_r18_is_sent_to_a_target_that_opts_in(world):
    work = world.add(x_restrict=1)
    await world.start(target(r18=True))

    await world.run()

    assert world.reviewed == [work.id]


async def test_dates_are_japanese_days_and_are_sent_to_pixiv(world):
    midnight = world.clock.now() - timedelta(hours=11)
    world.add(created=midnight)
    yesterdays = world.add(created=midnight - timedelta(seconds=1))
    await world.start(target(startDate="YESTERDAY", endDate="YESTERDAY"))

    await world.run()

    assert world.reviewed == [yesterdays.id]
    assert world.pixiv.api_requests[0].query["start_date"] == "2026-01-04"


async def test_a_free_account_gets_the_most_popular_of_what_it_read(world):
    works = [world.add(bookmarks=500 if n == 40 else n) for n in range(45)]
    await world.start(target(sort="popular_desc"))

    await world.run()

    assert world.reviewed == [works[40].id]


async def test_a_ranking_that_is_not_out_yet_gives_way_to_the_day_before(world):
    created = world.clock.now() - timedelta(days=2)
    _, best = (world.add(created=created, bookmarks=count) for count in (5, 900))
    await world.start(target(mode="ranking", rankingDate="YESTERDAY"))

    await world.run()

    [request] = world.log.events(DeliveryRequested)
    assert (request.work.id, request.parcel.variables["rankingDate"]) == (best.id, "2026-01-03")


async def test_a_fallback_stage_tries_only_new_works_and_repeats_no_request(world):
    gone = [world.add() for _ in range(5)]
    good = world.add()
    for work in gone:
        world.pixiv.inject(Fault.status(404), path=f"/{work.id}_p0", count=None)
        world.pixiv.inject(Fault.status(404), query={"illust_id": work.id}, count=None)
    await world.start()

    outcome = await world.run()

    assert (world.reviewed, outcome.targets[0].stage) == ([good.id], 1)
    assert [event.work.id for event in world.log.events(WorkLocked)] == [
        w.id for w in [*gone, good]
    ]
    asked = [(each.path, each.query.get("illust_id")) for each in world.pixiv.api_requests]
    assert asked == [("/v1/search/illust", None)] + [("/v1/illust/detail", str(w.id)) for w in gone]


async def test_a_scan_of_only_duplicates_ends_at_stage_0(world):
    world.add()
    await world.start()
    await world.run()

    outcome = await world.run()

    assert (outcome.business_status, reason(outcome)) == ("duplicate_only", "duplicate_exhausted")
    assert world.log.events(FallbackAdvanced) == []


async def test_hidden_and_malformed_works_are_skipped_with_a_reason(world):
    broken = world.add(raw_overrides={"meta_single_page": {}, "image_urls": None})
    hidden, good = world.add(visible=False), world.add()
    await world.start()

    await world.run()

    expected = {broken.id: "invalid_metadata", hidden.id: "access_denied", good.id: "picked"}
    assert world.fates() == expected


async def test_a_cut_download_is_repeated(world):
    work = world.add()
    world.pixiv.inject(Fault.cut(), path="/img-original/", count=2)
    await world.start()

    await world.run()

    assert world.receiver.submissions[0].files[0].content == work.page(0)


async def test_a_page_that_always_fails_goes_as_its_smaller_copy_and_says_so(world):
    work = world.add(pages=2)
    world.pixiv.inject(Fault.status(500), path=f"/{work.id}_p1.png", count=None)
    await world.start()

    await world.run()

    [request] = world.log.events(DeliveryRequested)
    assert [file.name[-6:] for file in request.parcel.files] == ["_1.png", "_2.jpg"]
    assert request.parcel.remarks[0].startswith("page 2 is Pixiv's smaller copy")


async def test_a_work_with_a_missing_page_is_not_sent_and_its_files_are_swept(world):
    partial, whole = world.add(pages=3), world.add()
    world.pixiv.inject(Fault.status(404), path=f"/{partial.id}_p2", count=None)
    await world.start(download={"concurrency": 1})
    await world.run()
    assert len(world.files.contents) == 2

    await world.scheduler.sweeper.sweep()

    assert (world.reviewed, world.files.contents) == ([whole.id], {})


async def test_a_work_that_telepost_could_not_take_is_not_downloaded(world):
    huge, small = world.add(pages=101), world.add()
    await world.start()

    await world.run()

    assert world.fates() == {huge.id: "unsupported_media", small.id: "picked"}
    assert not any(str(huge.id) in request.path for request in world.pixiv.requests)


async def test_an_outage_is_tried_again_and_the_locked_work_stands(world):
    locked = world.add()
    world.pixiv.inject(Fault.status(503), path="/img-original/", count=3)
    await world.start()
    await world.fire()
    await world.consumers.drain()
    world.add(created=world.clock.now())

    await world.restart()
    await world.consumers.settle()

    assert len(world.log.events(SelectionDeferred)) == 1
    assert world.reviewed == [locked.id]


@pytest.mark.parametrize(
    ("fault", "path", "expected"),
    [
        (Fault.status(503), "/v1/search", "network_error"),
        (Fault.status(500), "/v1/search", "remote_http_error"),
        (Fault.rate_limit(), "/v1/search", "rate_limited"),
        (Fault.raw("{"), "/v1/search", "metadata_failed"),
        (Fault.status(500), "/img-", "download_failed"),
    ],
)
async def test_a_failing_pixiv_is_never_an_empty_day(world, fault, path, expected):
    world.add()
    world.pixiv.inject(fault, path=path, count=None)
    await world.start(schedule={"timeout": 86_400_000})

    outcome = await world.run()

    assert (outcome.targets[0].status, reason(outcome)) == ("failed", expected)
    assert outcome.alertable


async def test_a_telegram_route_fails_its_target_before_any_request(world):
    legacy = {"type": "telegram", "botId": "b", "botToken": "${T}", "chatId": "1"}
    legacy |= {"publishChatId": "2", "controlPlaneUrl": "${U}", "controlPlaneToken": "${C}"}
    await world.start(routes={"bot": legacy})

    outcome = await world.run()

    assert reason(outcome) == "configuration_error"
    assert "httpMultipart" in outcome.targets[0].failure.remedy
    assert world.pixiv.requests == []
