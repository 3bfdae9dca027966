"""What a backtest carries forward, and what it refuses to claim."""

import asyncio
import gc
import json
import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from pixrelay.simulator import Fault
from pixrelay_scheduler.backtest.ledger import Ledger
from pixrelay_scheduler.backtest.parsing import read_changes
from pixrelay_scheduler.backtest.past import PastSlot
from pixrelay_scheduler.backtest.run import backtest
from pixrelay_shared.config import Config
from pixrelay_shared.config.routes.multipart import MultipartRoute
from pixrelay_shared.events.request import DeliveryRequested
from pixrelay_shared.events.scan import CandidatesScanned
from tests.audit.recordings import RECORDINGS
from tests.audit.test_recorded_logs import read
from tests.cli.commands.conftest import cli  # noqa: F401 (a fixture)
from tests.scheduler.backtest.trials import ids, tried, two_slots
from tests.scheduler.selection.test_topics import add, reserving
from tests.support.api import api_client
from tests.support.memory import MemoryLog
from tests.support.receiver import ok
from tests.support.verdicts import DISLIKED, LIKED, append_verdicts, give_verdicts, outcome
from tests.support.world import TAG, target

DAY = 86400
STRICTER = "targets.art.minBookmarks=500"


async def test_a_release_on_a_route_that_a_pick_lost_frees_nothing_in_the_trial(world):
    rising, popular = world.add(bookmarks=10), world.add(bookmarks=900)
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    await world.start(routes=routes)
    await world.run()
    rising.bookmarks = 900
    world.configure(target(delivery={"targets": ["bot", "other"]}), routes=routes)
    for _ in range(2):
        await world.run()

    result = await tried(world, STRICTER)

    assert [ids(each.trial) for each in result.slots] == [[popular.id], [rising.id], [popular.id]]


async def test_a_changed_pick_is_a_duplicate_for_the_next_slot(world):
    minor, popular = await two_slots(world)

    result = await tried(world, STRICTER)

    first, second = result.slots
    assert (ids(first.real), ids(first.trial)) == ([minor.id], [popular.id])
    assert first.real[0].why == "minBookmarks: it has 10 bookmarks"
    assert (second.status, second.trial) == ("changed", [])
    assert second.real[0].moved_to == first.slot_id
    known = result.totals.known
    assert (known.dropped, known.added, known.moved) == ({"rejected": 1}, {}, 1)
    assert (known.empty_really, known.empty_in_trial) == (0, 1)


async def test_the_change_takes_effect_at_since(world):
    await two_slots(world)

    result = await tried(world, STRICTER, since=world.clock.now() - timedelta(seconds=90))

    assert [each.status for each in result.slots] == ["same"]


async def test_a_page_that_was_never_fetched_is_unknown_and_so_is_what_depends_on_it(world):
    for _ in range(30):
        world.add(bookmarks=10)
    world.add(bookmarks=900, tags=[TAG, "猫"])
    await world.start(target(), target(id="cats", tag="猫"))
    await world.run()
    world.clock.advance(DAY)
    fresh = world.add(bookmarks=900)
    await world.run()

    art, cats, next_art, _ = (await tried(world, STRICTER)).slots

    assert (art.status, art.trial, art.estimate) == ("unknown", None, None)
    assert art.why_unknown == f"the slot never fetched page 2 of this search for {TAG!r}"
    assert (cats.status, cats.trial, ids(cats.estimate)) == ("unknown", None, ids(cats.real))
    assert f"whether art in {art.slot_id} would have taken" in cats.why_unknown
    assert (next_art.status, ids(next_art.trial)) == ("same", [fresh.id])


async def test_another_tag_is_unknown_and_never_empty(world):
    await two_slots(world)

    result = await tried(world, "targets.art.tag=猫")

    assert (result.totals.unknown, result.totals.known.empty_in_trial) == (2, 0)
    assert result.slots[0].why_unknown == "the slot never asked Pixiv for this search for '猫'"


async def test_a_scan_that_an_outage_cut_short_is_unknown(world):
    world.add(bookmarks=10), world.add(bookmarks=900)
    world.pixiv.inject(Fault.status(503), path="/img-original", count=None)
    await world.start()
    await world.run()

    [unchanged], [changed] = (await tried(world)).slots, (await tried(world, STRICTER)).slots

    assert (unchanged.status, unchanged.has_failed) == ("same", True)
    assert changed.status == "unknown"
    assert "the real scan was cut short" in changed.why_unknown


async def test_a_work_that_the_receiver_had_leads_to_the_next_stage_again(world):
    _, minor, popular = (world.add(bookmarks=each) for each in (900, 10, 900))
    world.receiver.answer(ok(business_status="duplicate_existing", status="published", reused=True))
    await world.start()
    await world.run()

    [slot] = (await tried(world, STRICTER)).slots

    assert (slot.status, ids(slot.real), ids(slot.trial)) == ("changed", [minor.id], [popular.id])


async def test_a_file_that_was_never_downloaded_gives_only_an_estimate(world):
    _, unseen = world.add(bookmarks=10), world.add(bookmarks=900)
    await world.start(target(aiMetadataCheck=True))
    await world.run()

    [unchanged], [slot] = (await tried(world)).slots, (await tried(world, STRICTER)).slots

    assert unchanged.is_replayed
    assert (slot.status, slot.trial, ids(slot.estimate)) == ("unknown", None, [unseen.id])
    assert "never checked for a generator's mark" in slot.why_unknown


async def test_the_reserve_is_carried_forward(world):
    _, spare, _ = (add(world, bookmarks=each) for each in (900, 800, 10))
    await world.start(reserving())
    await world.run()
    world.clock.advance(DAY)
    add(world, bookmarks=20)
    await world.run()

    result = await tried(world, STRICTER)

    assert ids(result.slots[1].trial) == [spare.id]
    assert [(day.real, day.trial) for day in result.targets[0].reserve] == [(2, 1), (2, 0)]


async def test_learning_is_known_up_to_its_first_changed_pick_and_estimated_after(world):
    for _ in range(2):
        world.add(tags=[TAG, DISLIKED], bookmarks=300)
    liked = [world.add(tags=[TAG, LIKED], bookmarks=each).id for each in (300, 200)]
    await give_verdicts(world)
    await world.start()
    await world.run()
    await world.run()

    first, second = (await tried(world, "learnFromReviews.enabled=true")).slots

    assert (first.status, first.trial[0].review) == ("changed", "never_sent")
    assert "likely to be published" in first.real[0].why
    assert (second.status, second.trial) == ("unknown", None)
    assert sorted(ids(first.trial) + ids(second.estimate)) == liked


@pytest.mark.parametrize("verdict", ["published", "rejected"])
async def test_the_verdict_on_a_work_that_learning_drops_does_not_bring_it_back(world, verdict):
    rare = [f"tag {n}" for n in range(8)]
    world.add(tags=[TAG], bookmarks=300, views=3000)
    world.add(tags=[TAG, *rare], bookmarks=300, views=3000, author_id=7)
    world.add(tags=[TAG, LIKED], bookmarks=300, views=3000)
    dropped = world.add(tags=[TAG, *rare, "猫"], bookmarks=900, views=9000, author_id=8)
    await give_verdicts(world)
    await world.start(target(sort="popular_desc"))
    await world.run()
    [sent] = world.log.events(DeliveryRequested)
    judged = replace(outcome(99, "", verdict, world.clock.now()), work=sent.work)
    await append_verdicts(world.log, [judged])
    await world.run()

    first, second = (await tried(world, "learnFromReviews.enabled=true")).slots

    assert (ids(first.real), first.status) == ([dropped.id], "changed")
    assert len(second.estimate) == 1
    assert first.real[0].moved_to is None


async def test_a_series_goes_on_from_where_the_trial_left_it(world):
    episodes = [world.add(series="旅").id for _ in range(3)][::-1]
    series = world.pixiv.find(episodes[0], novel=False).series_id
    await world.start(target(tag=None, mangaSeriesId=series))
    await world.run()
    await world.run()

    first, second = (await tried(world, "targets.art.limit=2")).slots

    assert ids(first.trial)[0] == ids(first.real)[0]
    assert (len(first.trial), sorted(ids(first.trial) + ids(second.trial))) == (2, sorted(episodes))


async def test_the_scans_of_0_1_0_serve_for_the_keys_that_they_can():
    log = MemoryLog(None)
    for record in read(RECORDINGS / "0.1.0.jsonl"):
        log.append_raw(record.subject, record.raw)

    unchanged, stricter, without_ai = [
        (await backtest(log, read_changes(Config(targets=()), texts))).slots
        for texts in ([], ["targets.*.minBookmarks=96"], ["targets.*.excludeAI=true"])
    ]

    assert {each.status for each in unchanged} == {"same"}
    assert all(each.is_replayed or each.has_failed for each in unchanged)
    cats = next(each for each in stricter if each.target_id == "cats")
    assert (cats.status, cats.trial) == ("changed", [])
    assert cats.real[0].why == "minBookmarks: it has 90 bookmarks"
    assert {each.status for each in without_ai if each.real} == {"unknown"}
    assert "to try another excludeAI" in without_ai[0].why_unknown


@pytest.mark.parametrize("version", ["0.1.0", "0.3.0"])
async def test_its_memory_is_free_without_the_collector_which_an_idle_service_seldom_runs(version):
    log = MemoryLog(None)
    for record in read(RECORDINGS / f"{version}.jsonl"):
        log.append_raw(record.subject, record.raw)
    gc.collect()
    gc.disable()
    try:
        result = await backtest(log, read_changes(Config(targets=()), ["targets.*.limit=2"]))
        await asyncio.sleep(0)  # in which the loop closes the generators that were left open
        kept = [each for each in gc.get_objects() if type(each) in (Ledger, PastSlot)]
    finally:
        gc.enable()

    assert (bool(result.slots), kept) == (True, [])


async def test_the_command_tries_another_file_and_the_api_gives_the_same(world, cli):  # noqa: F811
    minor, _ = await two_slots(world)
    cli.use_config()
    other = json.loads((world.directory / "config.json").read_text())
    other["targets"] = [target(minBookmarks=500, minBookmark=1)]
    (path := world.directory / "other.json").write_text(json.dumps(other))
    world.env["PIXRELAY_ADMIN_TOKEN"] = "admin-token"

    code, text, warnings = await cli.run("backtest", "--with", path)
    printed = await cli.json("backtest", "--set", STRICTER, "--since", "2026-01-01T00:00Z")
    async with api_client(world, "admin-token") as client:
        query = {"set": STRICTER, "since": "2026-01-01"}
        answer = await client.get("/api/v1/backtest", params=query)
        page = await client.get("/dashboard/backtest", params=query)
        mistake = await client.get("/dashboard/backtest", params={"set": "blocklist.tag=<i>"})

    assert code == 0
    assert f"{minor.id}: The trial passes it over: minBookmarks: it has 10 bookmarks" in text
    assert "Of 2 slots: 2 changed, 0 the same, 0 unknown." in text
    assert 'did you mean "minBookmarks"?' in warnings
    assert answer.json() == printed
    assert "&lt;b&gt;minor&lt;/b&gt;" in page.text
    assert "<b>1</b> rejected works dropped" in page.text
    assert mistake.status_code == 400
    assert "blocklist.tag=&lt;i&gt;</textarea>" in mistake.text
    assert 'did you mean "art"?' in await cli.refusal("backtest", "--target", "arts")


async def test_a_refused_source_says_nothing_of_another(world):
    series = world.pixiv.find(world.add(series="旅").id, novel=False).series_id
    await world.start(target(tag=None, mangaSeriesId=series + 1))
    await world.run()

    [mended] = (await tried(world, f"targets.art.mangaSeriesId={series}")).slots
    [stricter] = (await tried(world, STRICTER)).slots

    assert (mended.status, mended.trial) == ("unknown", None)
    assert (stricter.status, stricter.has_failed) == ("same", True)


async def test_a_work_that_one_route_cannot_take_may_fit_another(world):
    minor, long = world.add(bookmarks=10), world.add(bookmarks=900, pages=101)
    on_disk = target(id="disk", storageMode="persistent", delivery=None)
    await world.start(target(minBookmarks=500), on_disk)
    await world.run()

    _, slot = (await tried(world, "targets.disk.minBookmarks=500")).slots
    [art, _] = (await tried(world, "targets.art.minBookmarks=600")).slots

    assert (slot.status, ids(slot.real), ids(slot.estimate)) == ("unknown", [minor.id], [long.id])
    assert (art.status, art.trial) == ("same", [])


async def test_a_work_that_the_receiver_had_is_in_doubt_if_the_trial_sends_it_later(world):
    refused, popular = world.add(bookmarks=10), world.add(bookmarks=900)
    world.receiver.answer(ok(business_status="duplicate_existing", status="published", reused=True))
    await world.start()
    await world.run()
    world.configure(target(), target(id="late"), schedule={"targetIds": ["late"]})
    await world.run()

    first, late = (await tried(world, STRICTER)).slots

    assert (first.status, ids(first.trial)) == ("same", [popular.id])
    assert (late.real, late.trial, ids(late.estimate)) == ([], None, [refused.id])
    assert late.why_unknown.startswith(f"{refused.id} was a duplicate in {first.slot_id}")


async def test_a_slot_is_unknown_if_a_later_one_finds_that_its_pick_fails(world):
    _, broken, _ = (world.add(bookmarks=each) for each in (10, 900, 900))
    world.pixiv.inject(Fault.status(404), path=str(broken.id), count=None)
    await world.start()
    await world.run()
    await world.run()

    first, second = (await tried(world, STRICTER)).slots

    assert (first.status, ids(first.estimate)) == ("unknown", [broken.id])
    assert first.why_unknown.startswith(f"{broken.id} failed in {second.slot_id}")


@pytest.mark.parametrize(
    ("change", "unseen"),
    [
        ("blocklist.tags=写真,ＰＨＯＴＯ", None),
        ("blocklist.tags=写真,#写真", '"#写真"'),
        ("targets.art.blocklist.tags=写直,海", '"写直" or "海"'),
        (f"targets.*.candidateSelection.requiredTags=写真 {TAG}", f'"写真 {TAG}"'),
    ],
)
async def test_a_note_names_the_added_tags_that_no_candidate_has(world, change, unseen):
    world.add(tags=[TAG, ("写真", "photo")])
    await world.start(target(candidateSelection={"preferredTags": ["unchanged"]}))
    await world.run()

    notes = (await tried(world, change)).notes

    expected = [f"No recorded candidate has the tag {unseen}"] if unseen else []
    assert [note.partition(". ")[0] for note in notes] == expected


async def test_a_slot_is_unknown_if_a_later_one_finds_that_its_pick_is_too_large(
    world, monkeypatch
):
    monkeypatch.setattr(
        MultipartRoute, "limits", replace(MultipartRoute.limits, max_total_bytes=50_000)
    )
    world.add(bookmarks=10)
    large = world.add(bookmarks=900, pages=3, page_bytes=40_000)
    await world.start()
    await world.run()
    await world.run()

    first, second = (await tried(world, STRICTER)).slots

    assert (first.status, ids(first.estimate)) == ("unknown", [large.id])
    assert first.why_unknown.startswith(f"{large.id} did not fit in {second.slot_id}")


async def test_a_note_says_that_learning_has_no_verdicts(world):
    world.add()
    await world.start()
    await world.run()

    [note] = (await tried(world, "learnFromReviews.enabled=true")).notes

    assert note.startswith("The log has no verdicts")


async def test_a_feed_is_unknown_if_its_work_is_left_free_on_one_of_its_routes(world):
    world.add(author_id=77, bookmarks=10)
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    source = {"tag": None, "mode": "artists", "userIds": [77], "startDate": "2020-01-01"}
    feed = target(id="feed", **source, delivery={"targets": list(routes)})
    await world.start(target(), target(id="b", delivery={"target": "other"}), feed, routes=routes)
    await world.run()

    *_, slot = (await tried(world, STRICTER)).slots

    assert (slot.real, slot.status) == ([], "unknown")


async def test_a_feed_is_unknown_if_its_picture_may_look_like_a_changed_pick(world):
    world.add(bookmarks=10)
    feed = target(id="feed", tag=None, mode="artists", userIds=[77], startDate="2020-01-01")
    world.add(tags=["猫"], author_id=77)
    await world.start(target(), feed, nearDuplicates={"enabled": True})
    await world.run()

    art, slot = (await tried(world, STRICTER)).slots

    assert (art.status, slot.status) == ("changed", "unknown")


async def test_a_verdict_that_arrived_during_the_scan_leaves_only_an_estimate(world):
    world.add(bookmarks=900)
    await give_verdicts(world)
    await world.start(target(learnFromReviews={"enabled": True}))
    await world.run()
    [before] = (await tried(world, STRICTER)).slots
    for place, record in enumerate(world.log.records):
        if isinstance(scan := record.event, CandidatesScanned):
            [each] = scan.candidates
            each = replace(each, chance=replace(each.chance, through=record.seq - 1))
            world.log.records[place] = replace(record, event=replace(scan, candidates=(each,)))

    [after] = (await tried(world, STRICTER)).slots

    assert (before.status, after.status) == ("same", "unknown")
    assert after.why_unknown == "a verdict arrived while it ran, which may have changed its order"


async def test_a_scan_that_a_crash_left_without_its_reading_shows_works_as_recorded(world):
    world.add(bookmarks=900, manga=True, ai_type=2)
    await world.start(target())
    await world.run()
    for place, record in enumerate(world.log.records):
        if isinstance(scan := record.event, CandidatesScanned):
            world.log.records[place] = replace(record, event=replace(scan, reading=None))

    [slot] = (await tried(world, STRICTER)).slots

    assert [(each.work.kind, each.work.is_ai) for each in slot.trial] == [("manga", True)]


async def test_unknown_slots_do_not_crowd_the_changed_ones_out_of_the_list(world, cli):  # noqa: F811
    world.add(bookmarks=10, tags=["猫"]), world.add(bookmarks=10)
    await world.start(target(id="cats", tag="猫"), target())
    await world.run()
    cli.use_config()
    changes = ("--set", "targets.cats.minBookmarks=500", "--set", "targets.art.tag=犬")

    _, text, _ = await cli.run("backtest", *changes, "--limit", "1")

    assert "The trial passes it over: minBookmarks: it has 10 bookmarks" in text
    assert re.search("art is first unknown in daily@.*: the slot never asked Pixiv", text)
    assert "--limit 0 lists all 2 changed or unknown slots." in text
