"""Sealing, verifying, backing up and restoring, on real servers."""

import asyncio
import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
import pytest

from pixrelay.main import main
from pixrelay_scheduler.admin.audit.daily import DailySeal
from pixrelay_shared.deliveries.subscriptions import read_place
from pixrelay_shared.events.audit import LogRestored, LogSealed
from pixrelay_shared.jetstream.log import JetStreamLog
from tests.scheduler.admin.audit.logs import OLD_BACKUP, edited, grow, save, seal_of, with_lines
from tests.support.clock import FakeClock
from tests.support.receiver import WEBHOOK, Reply
from tests.support.scraping import Samples
from tests.support.subscriber import Subscriber


@pytest.fixture
def pixrelay(cli, capfd):
    """Run a command on the servers as they are, without copying the world's log to them."""

    async def run(*args):
        capfd.readouterr()
        code = await asyncio.to_thread(main, [str(each) for each in args])
        return code, *capfd.readouterr()

    return run


@pytest.fixture
async def seal(world, cli):
    """The seal of one slot and two messages that are no events, all copied to PostgreSQL."""
    world.add(title="雨\0上がり")
    await world.start()
    await world.run()
    world.log.append_raw("foreign.猫", b"\xff\r\n")
    world.log.append_raw("foreign.empty", b"")
    await cli.text("slots")
    return await cli.text("audit", "seal")


def lose_the_log(deployment):
    deployment.on_jetstream(lambda js: js.delete_stream(deployment.namespace))


def lose_the_tables(deployment):
    with psycopg.connect(deployment.database_url) as connection:
        connection.execute(f'DROP SCHEMA "{deployment.namespace}" CASCADE')


@pytest.mark.parametrize("source", ["b.zip", "--from-postgres"])
async def test_a_seal_holds_after_a_restore(world, deployment, pixrelay, seal, source):
    assert seal == f"{seal_of(world.log.records)}\n"
    await pixrelay("backup", "b.zip")
    lose_the_log(deployment)
    if source == "b.zip":
        lose_the_tables(deployment)
    assert (await pixrelay("audit", "verify", "--seal", seal))[0] == 1

    await pixrelay("restore", source)

    code, out, _ = await pixrelay("audit", "verify", "--seal", seal)
    assert (code, out.startswith("Intact: events 1 to")) == (0, True)
    assert await pixrelay("audit", "seal") == (0, seal, "")


async def test_postgres_names_the_very_event_that_was_changed(world, deployment, cli, seal):
    lose_the_log(deployment)
    world.log.records[4] = edited(world.log.records[4], b"/memory", b"/memorY")

    code, out, err = await cli.run("audit", "verify", "--seal", seal, "--json")
    cli.lose_postgres()
    alone = await cli.run("audit", "verify", "--seal", seal)

    [fault] = json.loads(out)["faults"]
    assert (code, fault["first"], fault["last"]) == (1, 5, 5)
    assert "event 5 is the first that differs from PostgreSQL's copy" in err
    assert (alone[0], f"among events 1 to {len(world.log.records)}" in alone[2]) == (1, True)


async def test_a_damaged_backup_is_blamed_and_changes_nothing(deployment, pixrelay, seal, tmp_path):
    await pixrelay("backup", "b.zip")
    lose_the_log(deployment)
    lose_the_tables(deployment)
    cases = [
        ("b.zip", lambda lines: [x.replace("雨".encode(), b"x") for x in lines], "was changed"),
        ("b.zip", lambda lines: lines[:-1], "ends at event"),
        (OLD_BACKUP, lambda lines: lines[:9] + lines[10:], "event 10 was dropped"),
    ]

    for source, change, cause in cases:
        damaged = with_lines(source, tmp_path / "damaged.zip", change)
        code, _, err = await pixrelay("restore", damaged, "--accept-loss")

        assert (code, f"{damaged} is not a whole pixrelay backup" in err) == (2, True)
        assert (cause in err, "schema" in err) == (True, False)
    assert deployment.records() == []
    assert deployment.sql("SELECT to_regclass('events') AS events") == [{"events": None}]


def test_a_backup_is_checked_with_no_server_and_no_config(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIXRELAY_NATS_URL", "no server")
    (tmp_path / "cut.zip").write_bytes(OLD_BACKUP.read_bytes()[:-30])

    assert main(["audit", "seal", str(OLD_BACKUP)]) == 0
    seal = capfd.readouterr().out
    codes = [
        main(["audit", "verify", str(backup), "--seal", pasted])
        for backup, pasted in (
            (OLD_BACKUP, seal),
            (OLD_BACKUP, seal.replace("54:", "53:")),
            ("cut.zip", seal),
            ("missing.zip", seal),
            (OLD_BACKUP, seal[:40]),
        )
    ]

    assert codes == [0, 1, 1, 2, 2]
    assert [each.name for each in tmp_path.iterdir()] == ["cut.zip"]


async def test_a_backup_that_is_older_than_some_seals_says_how_far_it_is_proved(
    world, tmp_path, capfd
):
    await grow(log := world.log, 5)
    kept = "\n".join(str(seal_of(log.records[:seq])) for seq in (1, 2, 5))
    older = save(tmp_path / "b.zip", log.records[:3])

    assert await asyncio.to_thread(main, ["audit", "verify", str(older), "--seal", kept]) == 1

    said = capfd.readouterr().err
    assert "it is older than that seal, or its last events were dropped" in said
    assert "Events 1 to 2 are as they were sealed." in said


async def test_keep_rotates_the_backups_of_a_directory(world, deployment, cli):
    await grow(world.log, 2)
    await cli.text("backup", "saved/")
    [first] = (directory := deployment.directory / "saved").iterdir()
    for day in (1, 2):
        shutil.copy(first, directory / re.sub(r"\d{8}T", f"2020010{day}T", first.name))
    first.unlink()

    out = await cli.text("backup", "saved", "--keep", 2)

    older, newest = sorted(each.name for each in directory.iterdir())
    assert ("20200102T" in older, newest in out, "Deleted" in out) == (True, True, True)
    assert "needs a directory" in await cli.refusal("backup", "nightly.zip", "--keep", 2)
    assert "--keep is 0" in await cli.refusal("backup", "saved", "--keep", 0)


def test_two_schedulers_seal_once_and_report_a_backup_and_a_restore(deployment, receiver):
    async def write_yesterdays_log(client):
        clock = FakeClock(datetime.now(UTC) - timedelta(days=1))
        await grow(await JetStreamLog.open(client, deployment.namespace, clock), 3)

    def backed_up_at(service):
        answer = httpx.get(f"{service.url}/metrics", auth=("", "admin-token"), trust_env=False)
        return Samples(answer.text)("last_backup_timestamp_seconds")

    deployment.configure(receiver.route())
    deployment.env |= {"PIXRELAY_ADMIN_TOKEN": "admin-token", "PIXRELAY_ACTOR": "ada"}
    deployment.on_nats(write_yesterdays_log)
    started = datetime.now(UTC).timestamp()
    deployment.cli("backup", "b.zip")
    lose_the_log(deployment)
    deployment.cli("restore", "b.zip", "--reason", "the disk broke")

    schedulers = deployment.start_all("scheduler", "scheduler")
    sealed = deployment.wait_for(LogSealed)
    restored_backup = backed_up_at(schedulers[0])
    deployment.cli("backup", "c.zip", env={"PIXRELAY_DATA_DIR": "another-container"})

    assert started < restored_backup < backed_up_at(schedulers[1])
    assert deployment.cli("audit", "verify", "c.zip", "--seal", sealed.seal).returncode == 0
    assert [each.day for each in deployment.events(LogSealed)].count(sealed.day) == 1
    [restore] = [each for each in deployment.records() if isinstance(each.event, LogRestored)]
    assert str(restore.actor) == "ada (command line): the disk broke"


async def test_a_subscription_keeps_its_place_and_its_replay_through_a_restore(
    world, deployment, cli, pixrelay
):
    async def place(client):
        return await read_place(JetStreamLog(client, deployment.namespace, world.clock), "crm")

    world.add()
    with Subscriber(world.clock.now) as crm:
        await world.start(subscriptions=[crm.subscription()])
        await world.run()
        await world.delivery.request_events()
        await world.consumers.drain()
    deployment.configure(world.receiver.route(), subscriptions=[crm.subscription()])

    said = await cli.text("subscriptions", "replay", "crm", "--since", "2020-01-01")
    await pixrelay("backup", "b.zip")
    lose_the_log(deployment)
    await pixrelay("restore", "b.zip")

    first = next(each for each in world.log.records if each.id == crm.ids[0])
    assert "crm gets 2 events" in said
    assert deployment.on_nats(place).after == first.seq - 1
    assert (await pixrelay("replay", "--verify"))[0] == 0


async def test_a_lost_logs_stand_in_is_replaced_although_it_was_sealed(world, deployment, cli):
    await grow(world.log, 2)
    await cli.text("backup", "b.zip")
    kept, world.log.records[:] = list(world.log.records), []
    lose_the_log(deployment)
    with Subscriber(world.clock.now) as crm:
        await world.start(subscriptions=[crm.subscription()])
        crm.answer(Reply(401), path=WEBHOOK)
        world.clock.advance(86400)
        await DailySeal(world.runtime).seal_if_due()
        await world.delivery.request_events()
        await world.consumers.settle()
    names = {each.name for each in world.log.records}
    assert {"LogSealed", "RoutePaused", "DeliveryConfirmed"} <= names

    await cli.text("restore", "b.zip")

    assert deployment.records() == kept
