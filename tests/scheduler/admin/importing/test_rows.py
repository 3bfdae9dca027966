from datetime import UTC, date, datetime

import pytest

from pixrelay_scheduler.admin.importing.report import EventCounts, RowCounts
from pixrelay_scheduler.slots.store import WorkOwners
from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events.history import ReserveImported, SlotImported, WorkImported
from pixrelay_shared.events.values import WorkSummary
from tests.scheduler.admin.importing.pixivflow import OLD_TABLES, PixivFlow, imported
from tests.support.world import TAG, target

EVERYWHERE = {"", "bot", "other"}
FIRE = datetime(2026, 1, 4, 2, tzinfo=UTC)
DAY = "2026-01-01"


async def blocked(world, work_id, work_type="illustration"):
    owners = WorkOwners(world.log)
    return {route for route in EVERYWHERE if await owners.is_taken([route], work_type, work_id)}


def reserving(primary=(TAG,), **keys):
    profile = {"primary": primary, "inventory": {"enabled": True}}
    return target(mode="topic", tag=None, topicProfile=profile, **keys)


async def test_a_download_of_version_2_blocks_every_route(world, run_import, tmp_path):
    old = PixivFlow(tmp_path / "2.0.db", OLD_TABLES)
    old.downloaded(1)
    old.downloaded(1, file_path="page 2", title=b"\xff")
    old.stop()

    report = await run_import(old.path)

    assert (await blocked(world, 1), await blocked(world, 1, "novel")) == (EVERYWHERE, set())
    assert (report.tables, report.events["works"]) == (
        {"downloads": RowCounts(2, 0)},
        EventCounts(1, 0),
    )
    assert (report.notes, report.warnings) == ([], [])


@pytest.mark.parametrize(
    ("row", "routes", "remark"),
    [
        ({"status": "delivered"}, {"", "bot"}, None),
        ({"status": "duplicate"}, {"", "bot"}, None),
        ({"status": "pending"}, {"", "bot"}, "may have arrived"),
        ({"status": "sideways"}, {"", "bot"}, "status is unknown"),
        ({"status": None}, {"", "bot"}, "status is unknown"),
        ({"status": "failed"}, {""}, "it failed"),
        ({"status": "failed", "type": "?"}, EVERYWHERE, "does not say clearly"),
        ({"route": "renamed"}, EVERYWHERE, "not in the config"),
        ({"route": None}, EVERYWHERE, "not in the config"),
        ({"route": b"b\xffot"}, EVERYWHERE, "not in the config"),
    ],
)
async def test_a_delivery_narrows_a_download(world, old, run_import, row, routes, remark):
    old.downloaded(1)
    old.delivered(1, **row)

    report = await run_import()

    assert await blocked(world, 1) == routes
    assert [remark in note.reason for note in report.notes] == [True] * bool(remark)


@pytest.mark.parametrize(
    ("pixiv_id", "kind", "works", "notes"),
    [
        (" 123\n", "Ugoira", [("illustration", 123)], []),
        ("123_p0", "illustration", [("illustration", 123)], [True]),
        (b"123\xff", "novel", [("novel", 123)], [True]),
        ("123", None, [("illustration", 123), ("novel", 123)], [True]),
        (None, "novel", [], [False]),
        ("undefined", "novel", [], [False]),
        ("9" * 5000, "novel", [], [False]),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_an_unclear_row_counts_as_sent(world, old, run_import, pixiv_id, kind, works, notes):
    old.downloaded(pixiv_id, kind)

    report = await run_import()

    assert [(each.work_type, each.work_id) for each in world.log.events(WorkImported)] == works
    assert [note.taken for note in report.notes] == notes


async def test_a_repeat_adds_no_history_and_a_later_import_only_what_is_new(world, old, run_import):
    routes = {"bot": world.receiver.route(), "other": world.receiver.route()}
    world.configure(reserving(), routes=routes)
    old.delivered(1)
    old.delivered(2)
    old.ran(FIRE)
    old.reserved(9, DAY)
    await run_import()
    await run_import()
    assert len(imported(world)) == 4

    old.db.execute("DELETE FROM deliveries WHERE pixiv_id = '1'")
    old.delivered(1, "other")
    old.delivered(3)
    foreseen, report = await run_import(dry_run=True), await run_import()

    expected = {
        "works": EventCounts(2, 1),
        "slots": EventCounts(0, 1),
        "reserve": EventCounts(0, 1),
    }
    assert foreseen.events == report.events == expected
    assert (len(imported(world)), await blocked(world, 1)) == (6, {"bot", "other"})


async def test_an_interrupted_import_is_finished_by_the_next(world, old, run_import):
    for work_id in range(1, 201):
        old.downloaded(work_id)
    append = world.log.append

    async def fill_up(*arguments, **options):
        if len(imported(world)) == 70:
            raise LogUnavailable("the disk is full")
        return await append(*arguments, **options)

    world.log.append = fill_up
    with pytest.raises(PixrelayError, match="the disk is full"):
        await run_import()
    world.log.append = append

    assert (await run_import()).events["works"] == EventCounts(130, 70)
    assert sorted(each.work_id for each in imported(world)) == list(range(1, 201))


async def test_an_outage_in_a_dry_run_leaves_no_import_to_finish(world, old, run_import):
    old.downloaded(1)
    await run_import()
    last = world.log.last

    async def fail_on_a_work(subject):
        if subject.startswith("history.work."):
            raise LogUnavailable("NATS is away", remedy="Start it.")
        return await last(subject)

    world.log.last = fail_on_a_work
    with pytest.raises(PixrelayError, match="NATS is away") as raised:
        await run_import(dry_run=True)

    assert raised.value.remedy == "Start it."


async def test_only_ended_occurrences_are_taken(world, old, run_import):
    for name, status in enumerate(["partial", "expired", "odd", "running", "pending"]):
        old.ran(FIRE, status, f"s{name}")
    old.ran(FIRE, schedule="undated", occurrence_at=10**18)
    old.ran(FIRE, id="daily@manual-abc")
    old.ran(FIRE, id=None)

    report = await run_import()

    slots = [(s.schedule_id, s.status, s.occurrence_at) for s in world.log.events(SlotImported)]
    assert slots == [
        ("s0", "partial", FIRE),
        ("s1", "failed", FIRE),
        ("s2", "failed", FIRE),
        ("undated", "success", None),
    ]
    assert report.tables["schedule_slots"] == RowCounts(4, 4)
    assert "not finished s3@2026-01-04T0200, s4@2026-01-04T0200" in report.warnings[-1]


async def test_unsent_rows_of_the_outbox_draw_a_warning(old, run_import):
    for status in ("pending", "processing", "retry_wait", "done", "cancelled", "dead"):
        old.insert("outbox", kind="delivery", status=status)
    old.stop()

    [warning] = (await run_import()).warnings

    assert "has not sent 3 of its rows" in warning


async def test_the_reserve_goes_to_the_cell_of_that_id_or_else_that_topic(world, old, run_import):
    world.configure(
        reserving(),
        reserving(["海"], id=None, topic="Ｓｅａ"),
        reserving(["海"], id=None, type="novel"),
    )
    old.reserved(1, DAY)
    old.reserved(2, DAY, target_id="海", topic="Ｓｅａ")
    old.reserved(3, DAY, target_id="海", topic="海", work_type="novel")

    await run_import()

    events = world.log.events(ReserveImported)
    assert [(each.target_id, each.topic, each.work.id) for each in events] == [
        ("art", TAG, 1),
        ("#2", "sea", 2),
        ("#3", "海", 3),
    ]
    details = {"title": "Study", "author": "林", "author_id": 7, "bookmarks": 12, "views": 340}
    assert events[0].work == WorkSummary(id=1, type="illustration", tags=(TAG,), **details)
    assert events[0].first_seen == date(2026, 1, 1)


@pytest.mark.parametrize(
    ("day", "row", "taken", "remark"),
    [
        (DAY, {"status": "submitted"}, False, "not pending"),
        (DAY, {"target_id": "gone"}, False, "no target"),
        (DAY, {"topic": "another"}, False, "no target"),
        (DAY, {"work_type": None}, False, "which work"),
        ("2025-12-05", {}, False, "maxAgeDays"),
        ("soon", {}, False, "date cannot be read"),
        (DAY, {"snapshot_json": "{"}, True, "not JSON"),
        (DAY, {"snapshot_json": None}, True, "not JSON"),
        (DAY, {"snapshot_json": b'{"title": "\xff\\ud800", "tags": [1, {}]}'}, True, "UTF-8"),
    ],
)
async def test_an_odd_row_of_the_reserve_is_reported(
    world, old, run_import, day, row, taken, remark
):
    world.configure(reserving())
    old.reserved(1, day, **row)

    [note] = (await run_import()).notes

    assert (note.taken, len(imported(world))) == (taken, int(taken))
    assert remark in note.reason
