"""Losing the NATS data, with real processes."""

from zipfile import ZipFile

import psycopg
import pytest

from pixrelay_scheduler.admin.backup.format import from_line, to_line
from pixrelay_shared.eventlog import records
from pixrelay_shared.events.delivery import DeliveryDeadLettered, RoutePaused
from pixrelay_shared.events.outcome import SlotOutcome
from tests.e2e.steps import assert_explained, reviewed
from tests.support.waiting import wait_until


def lose_nats_data(deployment):
    async def delete(js):
        await js.delete_stream(deployment.namespace)
        await js.delete_stream(f"OBJ_{deployment.namespace}")

    deployment.on_jetstream(delete)


def by_hand(deployment, statement):
    with psycopg.connect(deployment.database_url) as connection:
        connection.execute(statement.format(f'"{deployment.namespace}"'))


def slot(deployment):
    return deployment.json("schedules", "trigger", "daily")["slot_id"]


@pytest.mark.parametrize("source", ["backup.zip", "--from-postgres"])
def test_a_restore_repeats_no_work_and_keeps_every_outcome(deployment, pixiv, receiver, source):
    works = [pixiv.add_illust() for _ in range(3)]
    deployment.configure(receiver.route())
    up = deployment.start("up")
    deployment.outcome(slot(deployment))
    deployment.cli("backup", "backup.zip")
    deployment.outcome(slot(deployment))
    assert_explained(deployment.cli("restore", source), 1, "is running")
    before = deployment.records()
    wait_until(lambda: deployment.sql("SELECT seq FROM checkpoint") == [{"seq": len(before)}])
    up.stop()

    lose_nats_data(deployment)
    refusals = [deployment.spawn(service) for service in ("scheduler", "delivery")]
    assert [(each.wait(), "pixrelay restore" in each.output) for each in refusals] == [
        (1, True)
    ] * 2
    restored = deployment.cli("restore", source)

    assert (restored.returncode, restored.stderr) == (0, "")
    assert "already had" not in restored.stdout
    assert "already had" in deployment.cli("restore", source).stdout
    assert deployment.records() == before
    deployment.start("up")
    deployment.outcome(slot(deployment))
    assert deployment.cli("replay", "--verify").returncode == 0
    assert reviewed(receiver) == [work.id for work in works]
    assert (len(receiver.submissions), len(receiver.outcomes)) == (3, 3)
    assert len(deployment.events(SlotOutcome)) == 3


@pytest.mark.parametrize("source", ["backup.zip", "--from-postgres"])
def test_an_unsent_work_needs_its_files_from_a_backup(deployment, pixiv, receiver, source):
    work = pixiv.add_illust(pages=2, page_bytes=700_000)
    receiver.ready = False
    deployment.configure(receiver.route())
    slot_id, up = slot(deployment), deployment.start("up")
    deployment.wait_for(RoutePaused)
    up.stop()
    deployment.json("slots")
    deployment.cli("backup", "backup.zip")
    lose_nats_data(deployment)
    if source == "backup.zip":
        by_hand(deployment, "DROP SCHEMA {} CASCADE")

    restored = deployment.cli("restore", source)
    receiver.ready = True
    deployment.start("up")

    status = deployment.outcome(slot_id).status
    if source == "backup.zip":
        assert "may be picked and reviewed again" in restored.stderr
        assert [part.content for part in receiver.submissions[0].files] == [
            work.page(0),
            work.page(1),
        ]
    else:
        assert (status, receiver.submissions) == ("failed", [])
        assert "missing" in deployment.wait_for(DeliveryDeadLettered).failure.detail


def test_a_damaged_or_foreign_backup_changes_nothing(deployment, pixiv, receiver):
    deployment.configure(receiver.route())
    slot(deployment)
    deployment.cli("backup", "other.zip")
    whole = (deployment.directory / "other.zip").read_bytes()
    (deployment.directory / "cut.zip").write_bytes(whole[:-30])
    ZipFile(deployment.directory / "empty.zip", "w").close()
    lose_nats_data(deployment)
    slot(deployment)
    before = deployment.records()

    assert_explained(deployment.cli("restore", "cut.zip"), 2, "not a whole")
    assert_explained(deployment.cli("restore", "empty.zip"), 2, "not a whole")
    assert_explained(deployment.cli("restore", "other.zip"), 1, "different histories")

    assert (deployment.records(), deployment.sql("SELECT seq FROM events")) == (before, [])


def test_verify_exits_with_1_and_names_the_row_until_a_rebuild(deployment, pixiv, receiver):
    pixiv.add_illust()
    deployment.configure(receiver.route())
    slot_id = deployment.json("run")["slot_id"]
    deployment.json("slots")
    by_hand(deployment, "UPDATE {}.cells SET status = 'failed'")

    assert_explained(deployment.cli("replay", "--verify"), 1, "cells", slot_id, '"submitted"')

    by_hand(deployment, "DROP SCHEMA {} CASCADE")
    assert deployment.json("replay", "--rebuild", "--verify")["difference"] is None
    assert deployment.json("replay", "--until", "1h")["slots"] == []
    assert len(receiver.submissions) == 1


@pytest.mark.parametrize("raw", [b"", b"\xff\n", b' {"a": 1} '])
def test_a_message_that_is_no_event_survives_a_backup(raw):
    record = records.decode(7, "foreign.thing", raw)

    assert to_line(record).count(b"\n") == 1
    assert from_line(to_line(record)) == record
