"""A daily budget that is used up defers work, says so, and never fails it for waiting."""

from datetime import UTC, datetime, timedelta

import pytest
from structlog.testing import capture_logs

from pixrelay.doctor.findings import Section
from pixrelay.doctor.usage import check_usage
from pixrelay_scheduler.admin.backfill import backfill
from pixrelay_scheduler.admin.dry_run import preview
from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.run import backtest
from pixrelay_scheduler.reports.explain import explain_slot
from pixrelay_scheduler.reports.pixiv_requests import read_requests
from pixrelay_scheduler.reports.slots import list_slots
from pixrelay_scheduler.schedules.store import ScheduleStatuses
from pixrelay_scheduler.web.metrics.pixiv import account_metrics
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.eventlog.register import LocalRegister
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.outcome import SlotOutcome
from pixrelay_shared.events.slot import SelectionDeferred
from pixrelay_shared.jetstream.failures import StoreFull
from pixrelay_shared.pacing.usage_store import UsageStore
from pixrelay_shared.telemetry.metrics import Scraper
from tests.support.api import api_client
from tests.support.budget import budget, days_pass, use_up
from tests.support.scraping import Samples
from tests.support.world import target

HOUR, DAY = 3600, 86400
MIDNIGHT = datetime(2026, 1, 5, 15, tzinfo=UTC)


async def report(world):
    runtime = world.runtime
    return await read_requests(
        runtime.usage, world.projector.query, runtime.config, world.clock.now()
    )


async def test_a_slot_waits_for_midnight_past_every_limit_of_its_own(world):
    work = world.add()
    await world.start(
        network=budget(5),
        schedule={"timeout": 60_000, "maxConsecutiveFailures": 1},
        schedulerRuntime={"queuedTimeoutMs": 60_000},
    )
    await use_up(world)

    slot_id = await world.fire()
    await world.consumers.settle(within=HOUR)
    await world.restart()
    await world.consumers.settle(within=HOUR)

    [deferred] = world.log.events(SelectionDeferred)
    assert (deferred.retry_at, world.pixiv.api_requests) == (MIDNIGHT, [])
    assert world.log.events(SlotOutcome) == []

    await days_pass(world, 1)

    assert (world.outcome(slot_id).business_status, world.reviewed) == ("success", [work.id])
    assert (await world.scheduler.slots.load(slot_id)).cells["art"].deferrals == 0
    assert (await ScheduleStatuses(world.log).load("daily")).failures == 0
    assert world.log.events(ErrorRecorded) == []


async def test_a_wait_is_told_everywhere_and_no_longer_than_it_lasts(world):
    world.add()
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start(network=budget(5))
    await use_up(world)
    problem = "the daily budget of 5 Pixiv requests is used up"
    with capture_logs() as lines:
        slot_id = await world.fire()
        await world.consumers.drain()

    [row] = await list_slots(world.projector.query, limit=None)
    slot = await world.scheduler.slots.load(slot_id)
    [explained] = (await explain_slot(world.log, slot, None, None)).targets
    scraper = Scraper(["scheduler"], {"nats": [lambda: account_metrics(world.runtime)]})
    samples = Samples((await scraper.scrape()).decode())
    async with api_client(world, "admin-token") as client:
        pages = [(await client.get(f"/dashboard{path}")).text for path in ("", "/requests")]
        allowance = (await client.get("/api/v1/pixiv-requests")).json()["allowance"]
    assert (row.causes, explained.failure.detail) == ([f"waiting: {problem}"], problem)
    assert f"target waits: {problem}" in [line["event"] for line in lines]
    assert (samples("pixiv_budget_exhausted"), samples("pixiv_requests_today")) == (1, 5)
    assert all("The daily budget is used up" in page and "1 slot waiting" in page for page in pages)
    assert [each["slot_id"] for each in allowance["oldest_waiting"]] == [slot_id]

    world.receiver.ready = False
    await days_pass(world, 1)

    [row] = await list_slots(world.projector.query, limit=None)
    assert (row.status, row.causes) == ("running", [])
    assert not (await report(world)).allowance.holds_work_up


@pytest.mark.parametrize("raised", [6, None])
async def test_a_raised_budget_lets_the_slot_go_on_within_a_minute(world, raised):
    world.add()
    await world.start(network=budget(5))
    await use_up(world)
    slot_id = await world.fire()
    await world.consumers.settle(within=600)

    world.configure(network=budget(raised))
    await world.consumers.settle(within=60)

    assert world.outcome(slot_id).business_status == "success"


async def test_slots_that_pile_up_go_oldest_first_and_write_nothing_while_they_wait(world):
    for _ in range(4):
        world.add()
    await world.start(network=budget(1), schedulerRuntime={"queuedTimeoutMs": 60_000})
    await use_up(world)
    slot_ids = []
    for _ in range(4):
        slot_ids.append(await world.fire())
        await world.consumers.settle(within=67)

    for day in range(1, 5):
        await days_pass(world, 1)

        assert [each.slot_id for each in world.log.events(SlotOutcome)] == slot_ids[:day]
        assert len(world.pixiv.api_requests) == day
        assert (await report(world)).allowance.waiting == 4 - day
    assert len(world.log.events(SelectionDeferred)) == 4
    assert len(world.reviewed) == 4


async def test_a_budget_that_is_always_too_small_is_told_as_such(world):
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"
    await world.start(network=budget(1))
    for _ in range(4):
        world.add()
        await world.fire()
        await world.consumers.drain()
        world.clock.advance(60)
    await days_pass(world, 1)
    assert not (await report(world)).allowance.is_too_small

    await days_pass(world, 1)

    section, usage = Section("pixiv"), await UsageStore(world.runtime.usage).load()
    check_usage(section, usage, 1, world.clock.now())
    async with api_client(world, "admin-token") as client:
        assert "The daily budget is too small" in (await client.get("/dashboard")).text
    assert "3 days in a row" in section.findings[-1].message


async def test_a_slot_that_waited_picks_for_its_own_day_and_so_does_a_backtest(world):
    own = world.add(created=world.clock.now() - timedelta(days=1))
    world.add()
    await world.start(target(startDate="YESTERDAY", endDate="YESTERDAY"), network=budget(5))
    await use_up(world)
    await world.fire()
    await world.consumers.drain()

    await days_pass(world, 1)

    assert world.reviewed == [own.id]
    changes = read_changes(world.runtime.config, ["targets.art.minBookmarks=0"], None)
    totals = (await backtest(world.log, changes)).totals
    assert (totals.known.slots, totals.known.changed) == (1, 0)


async def test_a_scan_that_needs_two_days_goes_on_where_it_stopped(world):
    work = world.add(tags=["c"])
    await world.start(target(tag="a b c", tagRelation="or"), network=budget(2))
    slot_id = await world.fire()
    await world.consumers.settle(within=60)
    assert len(world.pixiv.api_requests) == 2

    await days_pass(world, 1)

    assert (world.outcome(slot_id).pixiv_requests, world.reviewed) == (4, [work.id])


async def test_a_scan_that_three_budgets_do_not_finish_ends_with_the_remedy(world):
    await world.start(target(tag="a b c", tagRelation="or"), network=budget(2))
    slot_id = await world.fire()
    await world.consumers.drain()

    for _ in range(2):
        await world.restart()  # which forgets the replies
        await days_pass(world, 1)

    [ended] = world.outcome(slot_id).targets
    assert (ended.status, ended.failure.reason) == ("failed", "configuration_error")
    assert "Raise network.dailyRequestBudget" in ended.failure.remedy
    assert [each.requests for each in (await report(world)).days[-3:]] == [2, 2, 2]


async def test_a_lowered_budget_does_not_count_an_earlier_scan_as_several_days(world):
    work, tags = world.add(tags=["h"]), target(tag="a b c d e f g h", tagRelation="or")
    await world.start(tags, network=budget(5))
    await world.fire()
    await world.consumers.drain()

    world.configure(tags, network=budget(2))
    await days_pass(world, 2)

    assert world.reviewed == [work.id]


async def test_a_feed_that_is_cut_short_records_what_it_picked_until_then(world):
    feed = target(mode="artists", tag=None, userIds=[7], limit=2)
    await world.start(feed, network=budget(1))
    world.clock.advance(HOUR)
    first = world.add(author_id=7, created=world.clock.now() - timedelta(minutes=9))
    second = world.pixiv.add_ugoira(author_id=7, created=world.clock.now() - timedelta(minutes=1))
    await world.fire()
    await world.consumers.settle(within=60)
    assert world.reviewed == [first.id]

    world.configure(feed, network=budget(5))
    await world.consumers.settle()

    assert world.reviewed == [first.id, second.id]
    assert world.fates() == {first.id: "picked", second.id: "picked"}


async def test_a_backfill_goes_on_day_by_day_and_each_slot_picks_for_its_own(world):
    now, day = world.clock.now(), timedelta(days=1)
    works = [world.add(created=now - ago * day).id for ago in (4, 3, 2)]
    await world.start(target(startDate="YESTERDAY", endDate="YESTERDAY"), network=budget(1))
    config = world.runtime.config
    await backfill(
        world.log, config, world.env, now, config.schedule("daily"), now - 3 * day, now - day
    )
    await world.consumers.settle(within=300)

    await days_pass(world, 2)

    assert world.reviewed == works


async def test_a_dry_run_spends_the_budget_and_fails_without_it(world):
    world.add()
    await world.start(network=budget(1))
    head, schedule = await world.log.head(), world.runtime.config.schedule("daily")

    first, second = [
        (await preview(world.runtime, world.account, world.history, schedule)).targets[0]
        for _ in range(2)
    ]

    assert (first.status, second.status) == ("would_pick", "failed")
    assert (second.failure.reason, await world.log.head()) == ("budget_exhausted", head)


async def test_a_dry_run_does_not_wait_for_room_to_store_its_turn(world, monkeypatch):
    async def refuse(*_, **__):
        raise StoreFull("the storage is full")

    await world.start(network=budget(5))
    monkeypatch.setattr(world.runtime.usage, "replace", refuse)
    schedule = world.runtime.config.schedule("daily")

    with pytest.raises(LogUnavailable, match="full"):
        await preview(world.runtime, world.account, world.history, schedule)

    assert (world.clock.sleeps, world.pixiv.api_requests) == ([], [])


async def test_the_days_before_the_count_began_are_added_up_from_their_slots(world):
    for _ in range(3):
        world.add()
    await world.start()
    world.clock.advance(13 * HOUR)  # the next day in Japan, and not yet in UTC
    await world.run(), await world.run()
    world.clock.advance(DAY)
    world.runtime.usage = LocalRegister()  # as after a restore
    await world.restart()
    await world.run()
    await world.account.save_usage()

    days = (await report(world)).days

    assert len(days) == 30
    assert [(each.day.day, each.requests) for each in days[-3:]] == [(5, 0), (6, 2), (7, 1)]
