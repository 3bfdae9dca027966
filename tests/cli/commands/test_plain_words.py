"""The commands say true things plainly, and `--json` keeps its codes."""

import re
from typing import get_args

import pytest
from rich.cells import cell_len

from pixrelay_scheduler.admin.deliveries import act_on
from pixrelay_scheduler.reports.attention import attention
from pixrelay_scheduler.reports.candidates import slot_scans
from pixrelay_scheduler.reports.errors import ErrorFilter, list_errors
from pixrelay_scheduler.reports.slot_history import slot_timeline
from pixrelay_shared.events import error as errors
from pixrelay_shared.events import outcome, scan, schedule, slot, values, words
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.receiver import error
from tests.support.world import target

LONG = "とても長い題名" * 10


async def start(world, cli, *targets, **keys):
    """Start the world, and give the commands its config."""
    route = world.receiver.route(followReviews={"enabled": True})
    await world.start(*targets, routes={"bot": route}, **keys)
    cli.use_config()


async def scans_of(world, slot_id):
    query = world.projector.query
    timeline = await slot_timeline(world.log, query, slot_id)
    return await slot_scans(query, world.runtime.config, timeline)


async def act(world, action, number=0):
    ids = [each.seq for each in world.log.records if isinstance(each.event, DeliveryRequested)]
    assert [done async for *_, done in act_on(world.log, world.clock, action, [ids[number]])]
    await world.consumers.settle()


async def test_a_work_held_by_a_dead_letter_is_not_called_sent(world, cli):
    held, *_ = world.add(), world.add(), world.add()
    world.receiver.answer(error(400, "invalid_tags"))
    await start(world, cli, target(limit=2))
    first, later = (await world.run()).slot_id, (await world.run()).slot_id
    truth = f"a dead letter of {first} holds it, and bot has not confirmed it"

    [report] = await scans_of(world, later)

    assert (report.rows[0].reason, report.rows[0].held_by[0].slot_id) == (truth, first)
    for args in ([later], [later, held.id], [held.id]):
        assert truth in await cli.text("explain", *args)
    assert f"art: {held.id} dead letter" in await cli.text("slots")
    await act(world, "retry")
    assert f"{first} sent it to bot" in await cli.text("explain", later)


async def test_a_pick_is_explained_by_the_order_and_the_limit(world, cli):
    works = [world.add(bookmarks=each, views=0) for each in (121, 1, 50, 60, 899)]
    await start(world, cli, target(limit=3, minBookmarks=5))
    by_date = (await world.run()).slot_id
    await start(world, cli, target(id="best", sort="popular_desc"))
    by_score = (await world.run()).slot_id

    told = await cli.text("explain", by_date)
    [dated], [scored] = await scans_of(world, by_date), await scans_of(world, by_score)

    assert "search for '風景', newest first: number 3 of 5\n" in told
    assert "the second usable work in this order, and the limit is 3" in told
    assert "it has 1 bookmark (minBookmarks is 5)" in told
    assert "score" not in told.lower()
    assert dated.rows[-1].reason == "the limit of 3 was reached before its turn"
    assert ({row.score for row in dated.rows}, scored.rows[0].score) == ({None}, 899)
    assert "by score: number 1 of 5, with a score of 899" in await cli.text("explain", works[-1].id)


async def test_the_verdict_stands_beside_the_work(world, cli):
    work, _ = world.add(title="Dawn", author="Aoi"), world.add(title="Dusk", x_restrict=1)
    await start(world, cli, target(limit=2, r18=True))
    slot_id = (await world.run()).slot_id
    world.receiver.reviews[0]["status"] = "rejected"
    await world.consumers.settle(within=3600, reviews=True)

    listed = await cli.text("works")

    assert re.search(rf"{work.id} +Dawn +Aoi +bot +[\d: -]+UTC\S* +rejected", listed)
    assert re.search(r"\[R-18\] Dusk .* in review", listed)
    for args, line in [
        (["deliveries"], rf"illustration-{work.id} +rejected"),
        (["slots"], f"art: {work.id} rejected"),
        (["slots", "show", slot_id], f'{work.id} "Dawn" bot: rejected'),
        (["explain", slot_id], "To bot: rejected"),
        (["explain", f"https://www.pixiv.net/artworks/{work.id}"], "It was sent to bot: rejected"),
    ]:
        text = await cli.text(*args)
        assert re.search(line, text), text
        assert "pending_review" not in text
    [found] = await cli.json("works", "dawn", "--verdict", "rejected", "--artist", "aoi")
    assert (found["work_id"], found["status"], found["verdict"]) == (
        work.id,
        "confirmed",
        "rejected",
    )
    assert "never sent, and no slot has listed it" in await cli.text("explain", 42)
    assert "address of a user" in await cli.refusal("explain", "pixiv.net/users/1")


async def test_a_dead_letter_names_what_helps_and_its_error_closes_with_it(world, cli):
    for _ in range(3):
        world.add()
    world.receiver.answer(*(error(400, each) for each in ("file_too_large", "invalid_tags", "x")))
    await start(world, cli, target(limit=3))
    await world.run()

    *_, curable, incurable = await cli.json("deliveries", "--status", "dead")
    text = await cli.text("deliveries")

    assert (incurable["actions"], curable["actions"]) == (["discard"], ["retry", "discard"])
    assert f"discard {incurable['id']}" in text
    assert f"retry {incurable['id']}" not in text
    assert re.search(r" art +illustration-\d+ +dead letter", text)
    await act(world, "retry", 0)
    await act(world, "discard", 1)
    errors = await list_errors(world.projector.query, ErrorFilter())
    assert [each.resolved_at is None for each in errors] == [True, False, False]
    assert "retry" not in await cli.text("errors", "--resolved")


async def test_supply_counts_each_work_once_and_what_runs_dry_needs_attention(world, cli):
    for _ in range(8):
        world.add(bookmarks=1, tags=["猫"])
    for _ in range(30):
        world.add()
    await start(world, cli, target(), target(id="cats", tag="猫", minBookmarks=5))
    for _ in range(4):
        latest = await world.run()

    needs = await attention(world.runtime, world.projector.query, world.history, limit=3)

    assert needs.is_needed
    assert [(each.target_id, each.outlook) for each in needs.running_dry] == [("cats", "tomorrow")]
    assert needs.running_dry[0].removed == {"minBookmarks": 8}
    why = "cats: no work passed the filters (8 filtered)"
    assert [(each.slot_id, each.causes) for each in needs.failing] == [(latest.slot_id, [why])]
    assert why in await cli.text("slots")
    cli.use_clock()
    assert re.search(r"cats .* minBookmarks \(8 works\).*\n *art ", await cli.text("supply"))
    world.add(tags=["猫"])
    await world.run()
    needs = await attention(world.runtime, world.projector.query, world.history, limit=3)
    assert needs.failing == []


async def test_a_bad_date_and_an_unknown_target_are_named(world, cli):
    await start(world, cli)

    for command in ("works", "stats"):
        assert "Write it as 2026-03-01" in await cli.refusal(command, "--since", "1 March")
        code, _, told = await cli.run(command, "--target", "arts")
        assert (code, told) == (0, "The config has no target 'arts'. Did you mean art?\n")


async def test_lists_have_words_zones_and_rows_that_fit(world, cli):
    for _ in range(3):
        world.add(title=LONG, author=LONG)
    world.receiver.answer(error(400, "nope", "The receiver goes on and on. " * 8))
    await start(world, cli)
    failed = (await world.run()).slot_id
    await cli.copy_log()
    one_off = await world.scheduler.triggers.one_off(world.runtime.config.schedules[0])
    await world.consumers.settle()

    lists = [await cli.text(each) for each in ("works", "slots", "deliveries", "errors")]
    shown = [await cli.text("slots", "show", each) for each in (failed, one_off.slot_id)]
    everything = "\n".join([*lists, *shown, await cli.text("explain", one_off.slot_id)])

    assert max(cell_len(line) for each in lists for line in each.splitlines()) <= 125
    assert not re.findall(r"oneoff|failed \(failed|\b[a-zA-Z]+_[a-zA-Z_]+\b", everything)
    assert not re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d(?! UTC)", everything)
    assert (await cli.json("slots"))[0]["kind"] == "oneoff"


@pytest.mark.parametrize(
    ("codes", "said"),
    [
        (slot.BusinessStatus, words.SLOTS),
        (slot.SlotStatus, words.SLOTS),
        (slot.CellStatus, words.CELLS),
        (slot.SlotKind, words.KINDS),
        (slot.TriggerSource, words.TRIGGERS),
        (get_args(scan.Fate)[0], words.FATES),
        (values.SkipCode, words.FATES),
        (values.Reason, words.REASONS),
        (outcome.Verdict, words.VERDICTS),
        (outcome.DeliveryResult, words.DELIVERIES),
        (schedule.MissCause, words.MISSES),
        (errors.ErrorType, words.ERROR_TYPES),
        (errors.ErrorStage, words.ERROR_STAGES),
    ],
)
def test_every_code_has_its_words(codes, said):
    assert set() < set(get_args(codes)) <= said.keys()
