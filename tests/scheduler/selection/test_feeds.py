"""Targets in `artists` and `following` mode, which send what is new."""

from datetime import timedelta
from random import Random

import pytest
from msgspec import convert
from structlog.testing import capture_logs

from pixrelay.simulator import Fault
from pixrelay_scheduler.admin.dry_run import preview
from pixrelay_scheduler.jobs.protocol import CandidateSearchParams
from pixrelay_scheduler.reports.explain import explain_slot
from pixrelay_scheduler.reports.supply import forecast_supply, is_low
from pixrelay_scheduler.selection import feeds
from pixrelay_shared.events.error import ErrorRecorded
from pixrelay_shared.events.feed import FeedAdvanced
from pixrelay_shared.events.request import NotificationRequested
from pixrelay_shared.events.slot import FallbackAdvanced, FilesStored, ManualRequest, WorkLocked
from tests.support.world import target

ARTISTS = list(range(1, 16))
MINUTE, HOUR, DAY = 60, 3600, 86_400
REQUEST = ManualRequest(key="7b0a3c1e-5d52-4b7e-9d1c-2f6a8e4b9c10")

both_modes = pytest.mark.parametrize("mode", ["artists", "following"])


def feed(mode="artists", artists=(1, 2), **keys):
    ids = list(artists) if mode == "artists" else None
    return target(**{"tag": None, "mode": mode, "userIds": ids, "limit": 3} | keys)


async def start(world, *targets, **keys):
    world.pixiv.follow(*ARTISTS)
    await world.start(*targets or [feed()], **keys)


def post(world, artist=1, **details):
    """Let a second pass, and publish a work. Returns its id."""
    world.clock.advance(1)
    return world.pixiv.add_illust(author_id=artist, **details).id


def hide(world, id, hidden=True):
    world.pixiv.find(id, novel=False).visible = not hidden


async def status(world, after=0):
    world.clock.advance(after)
    return (await world.run()).targets[0].status


def waiting(world):
    return [each.id for each in world.log.events(FeedAdvanced)[-1].waiting]


def errors(world):
    return [each.diagnosis.message for each in world.log.events(ErrorRecorded)]


@both_modes
async def test_over_a_month_every_new_work_arrives_once_and_in_order(world, mode):
    random, expected, quiet_costs = Random(13), [], []
    for artist in ARTISTS:
        world.pixiv.add_illust(author_id=artist, created=world.clock.now() - timedelta(days=200))
    await start(world, feed(mode, ARTISTS, limit=10), schedule={"maxConsecutiveFailures": 3})
    bursts, downtime, outage = {3: 45, 10: 12, 11: 20}, range(10, 14), 18

    for day in range(30):
        count = bursts.get(day, random.choice([0, 0, 1, 3]))
        for _ in range(count):
            is_r18 = random.random() < 0.2
            id = post(world, random.choice(ARTISTS), x_restrict=int(is_r18))
            expected += [] if is_r18 else [id]
        world.clock.advance(DAY - MINUTE - count)
        if day in downtime:
            await world.restart()
            continue
        if day == outage:
            world.pixiv.inject(Fault.status(503), count=None)
        before, is_quiet = len(world.pixiv.api_requests), len(world.reviewed) == len(expected)
        outcome = await world.run()
        world.pixiv.clear_faults()
        if day == outage:
            assert outcome.business_status == "failed"
        else:
            assert outcome.business_status == ("nothing_new" if is_quiet else "success")
            quiet_costs += [len(world.pixiv.api_requests) - before] * (is_quiet and not count)

    assert len(expected) > 70
    assert world.reviewed == expected
    assert len(quiet_costs) >= 3
    assert set(quiet_costs) == {1 if mode == "following" else 15}


async def test_a_quiet_day_is_healthy_and_tells_nobody(world):
    keys = {"noMatchPolicy": {"notify": True}, "supplyForecast": {"notifyUnderDays": 7}}
    await start(world, feed(**keys), schedule={"maxConsecutiveFailures": 1})
    post(world, x_restrict=1)

    outcomes = [await world.run() for _ in range(3)]

    assert {(each.status, each.business_status, each.alertable) for each in outcomes} == {
        ("success", "nothing_new", False)
    }
    assert {(t.status, t.failure) for each in outcomes for t in each.targets} == {
        ("nothing_new", None)
    }
    assert not world.log.events(NotificationRequested | ErrorRecorded | FallbackAdvanced)
    config = world.runtime.config
    [supply] = await forecast_supply(world.log, world.history, config, world.clock.now())
    assert (is_low(supply, config), supply.outlook) == (False, "does not apply")


async def test_a_quiet_target_leaves_the_status_and_the_summary_to_the_others(world):
    world.add(author_id=99)
    await start(world, feed(), target(id="other"))

    outcome = await world.run()

    assert (outcome.status, outcome.business_status) == ("success", "success")
    [summary] = world.log.events(NotificationRequested)
    assert [row["target_id"] for row in summary.body["targets"]] == ["other"]


@pytest.mark.parametrize("button", ["refetch", "recover"])
async def test_a_reviewer_who_asks_for_a_work_hears_that_there_is_none(world, button):
    await start(world)

    params = CandidateSearchParams(target_id="art") if button == "refetch" else "art"
    job = await getattr(world.scheduler.jobs, button)(REQUEST, params)
    await world.consumers.settle()

    assert world.outcome(job.slot.id).targets[0].status == "no_candidate"
    assert len(world.log.events(NotificationRequested)) == 1


async def test_a_work_that_a_refetch_excludes_or_withdraws_comes_later(world):
    await start(world)
    works = [post(world), post(world)]
    exclude = {"target_id": "art", "constraints": {"exclude": [{"kind": "work", "id": works[0]}]}}
    job = await world.scheduler.jobs.refetch(REQUEST, convert(exclude, CandidateSearchParams))
    world.receiver.ready = False
    await world.consumers.drain()
    assert [each.work_id for each in world.log.events(FilesStored)] == works[1:]

    await world.scheduler.jobs.cancel(job.slot.id)
    world.receiver.ready = True
    await world.consumers.settle()
    await world.run()

    assert world.reviewed == works


@both_modes
async def test_it_begins_when_the_scheduler_first_has_it(world, mode):
    post(world)
    world.clock.advance(1)
    await start(world, feed(mode))
    new = post(world)
    await world.restart()

    await status(world, after=5 * DAY)

    assert world.reviewed == [new]


@pytest.mark.parametrize("start_date", ["LAST_7_DAYS", "2025-12-29"])
async def test_a_start_date_reaches_back_once_and_drops_nothing_that_waits(world, start_date):
    ages = [timedelta(days=days) for days in (9, 6, 5, 0)]
    works = [post(world, created=world.clock.now() - age) for age in ages]
    await start(world, feed(startDate=start_date, limit=1))

    statuses = [await status(world, after=4 * DAY) for _ in range(4)]

    assert (world.reviewed, statuses[-1]) == (works[1:], "nothing_new")


async def test_a_changed_start_date_reaches_back_or_gives_a_backlog_up(world):
    old = [post(world, created=world.clock.now() - timedelta(days=days)) for days in (30, 20, 2)]
    await start(world, feed(limit=1))
    assert await status(world) == "nothing_new"

    for start_date in ("2025-01-01", "YESTERDAY", "2026-01-05"):
        world.configure(feed(limit=1, startDate=start_date))
        await world.run()

    assert (world.reviewed, waiting(world)) == (old[:2], [])


async def test_an_added_artist_is_followed_from_the_last_slot(world):
    await start(world, feed(artists=[1]))
    post(world, 2)
    await status(world, after=HOUR)
    new = post(world, 2)

    world.configure(feed(artists=[1, 2]))
    await status(world, after=HOUR)

    assert world.reviewed == [new]


async def test_a_config_without_an_artist_keeps_what_waits_for_one_with_it(world):
    await start(world, feed(limit=1))
    works = [post(world, 2), post(world, 2)]
    await world.run()

    world.configure(feed(artists=[1]))
    works.append(post(world, 2))
    assert await status(world, after=2 * DAY) == "nothing_new"
    world.configure(feed())
    await world.run()

    assert world.reviewed == works


async def test_a_renamed_route_forgets_nothing(world):
    await start(world, feed(limit=1))
    works = [post(world), post(world)]
    await world.run()

    renamed = feed(delivery={"target": "telepost"}, startDate="YESTERDAY")
    world.configure(renamed, routes={"telepost": world.receiver.route()})
    await world.restart()
    await world.run()

    assert (world.reviewed, waiting(world)) == (works, [])


@both_modes
async def test_more_than_may_wait_stay_in_pixivs_list_until_there_is_room(world, mode, monkeypatch):
    monkeypatch.setattr(feeds, "_MOST_WAITING", 8)
    await start(world, feed(mode, limit=4))
    works = []
    for number in range(70):
        world.clock.advance(3 * HOUR)
        id = post(world, number % 2 + 1, x_restrict=int(number % 4 > 0))
        works += [] if number % 4 else [id]

    statuses = [await status(world, after=DAY) for _ in range(6)]

    assert (world.reviewed, statuses) == (works, ["submitted"] * 5 + ["nothing_new"])
    assert max(len(each.waiting) for each in world.log.events(FeedAdvanced)) == 8


async def test_works_beyond_pixivs_last_page_are_reported(world):
    await start(world, feed("following"))
    for _ in range(31):
        post(world)
    beyond = "https://app-api.pixiv.net/v2/illust/follow?offset=5010"
    world.pixiv.inject(Fault.override(next_url=beyond), path="follow")

    assert await status(world) == "submitted"
    assert "lists only the newest 5,000" in errors(world)[0]


@both_modes
@pytest.mark.parametrize(("later_works", "after"), [(0, MINUTE), (0, 3 * DAY), (35, HOUR)])
async def test_a_placeholder_is_sent_once_it_is_real(world, mode, later_works, after):
    await start(world, feed(mode))
    hide(world, late := post(world))
    for _ in range(later_works):
        post(world, x_restrict=1)
    assert (await status(world), world.fates()[late]) == ("nothing_new", "access_denied")

    hide(world, late, False)
    await status(world, after)

    assert (world.reviewed, waiting(world)) == ([late], [])


async def test_a_work_that_stays_hidden_is_given_up_after_a_week_and_costs_nothing(world):
    await start(world, feed("following"))
    hide(world, post(world))

    statuses = {await status(world, after=DAY) for _ in range(10)}

    assert (statuses, waiting(world), len(world.pixiv.api_requests)) == ({"nothing_new"}, [], 10)


async def test_an_old_placeholder_is_not_new_when_it_turns_real(world):
    hide(world, old := post(world, created=world.clock.now() - timedelta(days=200)))
    await start(world)
    await world.run()

    hide(world, old, False)

    assert (await status(world), waiting(world)) == ("nothing_new", [])


async def test_a_work_has_a_day_to_gather_its_bookmarks(world):
    await start(world, feed("following", minBookmarks=50))
    liked, _ = post(world, bookmarks=0), post(world, bookmarks=0)
    assert await status(world, after=HOUR) == "nothing_new"

    world.pixiv.find(liked, novel=False).bookmarks = 50
    world.clock.advance(DAY)
    later = [post(world, bookmarks=50 * (n == 0)) for n in range(40)]
    await world.run()
    assert world.reviewed == [liked]

    assert await status(world, after=DAY + HOUR) == "submitted"
    assert (world.reviewed, waiting(world)) == ([liked, later[0]], [])


async def test_a_work_that_is_listed_late_is_not_missed(world):
    await start(world)
    world.clock.advance(DAY)
    first = post(world)
    await world.run()

    late = post(world, created=world.clock.now() - timedelta(hours=2))
    await world.run()

    assert world.reviewed == [first, late]


@pytest.mark.parametrize(
    ("fault", "path"),
    [
        (Fault.status(503), None),
        (Fault.status(500), "/v1/user/illusts"),
        (Fault.status(404, user_message="Specified end-point doesn't exist"), None),
        (Fault.raw("{}"), None),
        (Fault.override(illusts=[{"id": 7}]), None),
        (Fault.raw("", status=403), "/img/"),
    ],
)
async def test_an_outage_is_no_quiet_day_and_loses_nothing(world, fault, path):
    await start(world)
    works = [post(world, 1), post(world, 2)]
    world.pixiv.inject(fault, path=path, count=None)

    statuses = {await status(world, after=7 * DAY) for _ in range(5 if path == "/img/" else 1)}
    world.pixiv.clear_faults()
    await status(world, after=2 * DAY)

    assert (statuses, world.reviewed) == ({"failed"}, works)


async def test_one_artists_fault_spares_the_others_and_is_told(world):
    await start(world)
    works = [post(world, 1), post(world, 2)]
    world.pixiv.inject(Fault.status(500), query={"user_id": 1}, count=None)

    [cell] = (await world.run()).targets
    world.pixiv.clear_faults()
    await status(world, after=3 * DAY)

    assert "user 1" in cell.failure.detail
    assert world.reviewed == works[::-1]


async def test_a_deleted_artist_is_reported_once_and_fails_no_slot(world):
    await start(world)
    world.pixiv.remove_user(1)

    statuses = {await status(world) for _ in range(3)}

    assert statuses == {"nothing_new"}
    assert [message[:31] for message in errors(world)] == ["cannot list the works of user 1"]


async def test_the_works_of_a_suspended_artist_come_when_the_list_is_back(world):
    await start(world)
    work = post(world)
    world.pixiv.inject(Fault.override(illusts=[]), count=None)
    await status(world, after=3 * DAY)

    world.pixiv.clear_faults()
    await world.run()

    assert world.reviewed == [work]


async def test_a_work_whose_file_is_gone_blocks_no_other_and_is_given_up(world):
    post(world, created=world.clock.now() - timedelta(days=9))
    await start(world)
    broken, sound = post(world), post(world)
    world.pixiv.inject(Fault.raw("", status=404), path=f"/{broken}_p0", count=None)

    statuses = [await status(world, after=7 * DAY) for _ in range(4)]

    assert statuses == ["submitted"] + ["nothing_new"] * 3
    assert (world.reviewed, waiting(world)) == ([sound], [])


async def test_one_404_does_not_lose_a_new_work(world):
    await start(world)
    world.clock.advance(1)
    work = world.pixiv.add_ugoira(author_id=1)
    world.pixiv.inject(Fault.status(404), path="/ugoira/metadata")

    assert [await status(world), await status(world, after=HOUR)] == ["nothing_new", "submitted"]
    assert world.reviewed == [work.id]


async def test_an_artists_cooldown_delays_a_work_and_does_not_lose_it(world):
    await start(world, feed(blocklist={"artistCooldownDays": 2}))
    works = [post(world, 1), post(world, 1), post(world, 2)]

    await world.run()
    assert world.reviewed == [works[0], works[2]]
    await status(world, after=3 * DAY)

    assert world.reviewed[2:] == [works[1]]


@pytest.mark.parametrize("kind", [FeedAdvanced, WorkLocked, FilesStored])
async def test_a_crash_after_any_step_loses_and_doubles_nothing(world, kind):
    await start(world, feed(limit=2))
    works = [post(world) for _ in range(3)]
    append = world.log.append
    world.crash_after(kind)
    with capture_logs():  # or the traceback takes seconds to draw
        await world.run()  # the worker takes the crash for a bug, and fails the cell

    world.log.append = append
    await world.restart()
    statuses = [await status(world) for _ in range(3)]

    assert (sorted(world.reviewed), statuses[-1], waiting(world)) == (works, "nothing_new", [])


async def test_a_work_that_a_rival_holds_and_then_drops_is_not_lost(world):
    await start(world, target(id="rival"), feed())
    work = post(world, tags=["風景"])
    world.pixiv.inject(Fault.raw("", status=503), path="/img/", count=None)
    assert [each.status for each in (await world.run()).targets] == ["failed", "nothing_new"]

    world.pixiv.clear_faults()
    world.configure(feed())
    await world.run()

    assert world.reviewed == [work]


async def test_two_targets_that_share_an_artist_send_a_work_once(world):
    await start(world, feed(), feed("following", id="all"))
    work = post(world)

    outcome = await world.run()

    assert [each.status for each in outcome.targets] == ["submitted", "nothing_new"]
    assert (world.reviewed, waiting(world)) == ([work], [])


@both_modes
async def test_novels_are_followed_too_and_manga_can_be_left_out(world, mode):
    await start(world, feed(mode, includeManga=False), feed(mode, id="novels", type="novel"))
    post(world, manga=True)
    works = [post(world), world.pixiv.add_novel(author_id=2).id]

    await world.run()

    assert world.reviewed == works


async def test_explain_tells_of_a_work_that_waits(world):
    await start(world, feed(limit=1))
    _, second = post(world), post(world)
    slot = await world.scheduler.slots.load((await world.run()).slot_id)

    [cell] = (await explain_slot(world.log, slot, None, second)).targets

    [turn] = cell.work.turns
    assert (
        turn.source == "new works of 2 artists (followed since 2026-01-05 11:00 JST), oldest first"
    )
    assert (turn.position, turn.candidate.why) == (2, "it waits for a later slot")


async def test_a_dry_run_shows_the_next_works_and_moves_nothing(world):
    await start(world, feed(limit=1))
    first, _ = post(world), post(world)
    schedule, before = world.runtime.config.schedule("daily"), len(world.log.records)

    shown = await preview(world.runtime, world.account, world.history, schedule)

    assert [work.id for work in shown.targets[0].works] == [first]
    assert len(world.log.records) == before
