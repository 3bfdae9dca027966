"""The commands and the services, on servers whose files are damaged."""

import shutil
import signal
from zipfile import ZipFile

import pytest

from pixrelay.servers import open_servers
from pixrelay_shared.events.work import WorkClaimed
from tests.e2e.steps import assert_explained, reviewed
from tests.support.damage import end_nats, flip_a_bit
from tests.support.deployment import Deployment
from tests.support.ports import free_port

CURE = "pixrelay restore --from-postgres"


@pytest.fixture
def deployment(tmp_path, pixiv, receiver, database_url, namespace):
    """With a nats-server of its own."""
    env = {"PIXRELAY_DATABASE_URL": database_url, "PIXRELAY_NAMESPACE": namespace}
    with Deployment(tmp_path / "deployment", pixiv, env) as running:
        running.configure(receiver.route())
        yield running


def ownership_in(records):
    return next(record for record in records if isinstance(record.event, WorkClaimed))


def without_postgres():
    return {"PIXRELAY_DATABASE_URL": f"postgresql://pixrelay@127.0.0.1:{free_port()}/postgres"}


def run_and_damage_the_ownership(deployment, how, **where):
    with open_servers(deployment.data_dir, deployment.env):
        deployment.json("run")
        owned = ownership_in(deployment.records())
        end_nats(deployment.data_dir, how)
    flip_a_bit(deployment.data_dir, owned, **where)
    return owned


def assert_refused(*commands):
    assert [(each.wait(), CURE in each.output) for each in commands] == [(1, True)] * len(commands)


def test_a_flipped_bit_in_an_event_is_refused_until_it_is_mended(deployment, pixiv, receiver):
    works = [pixiv.add_illust(), pixiv.add_illust()]
    owned = run_and_damage_the_ownership(deployment, signal.SIGTERM)

    with open_servers(deployment.data_dir, deployment.env):
        assert_refused(
            deployment.spawn("run"),
            deployment.spawn("replay", "--verify"),
            deployment.spawn("backup", "backup.zip"),
            deployment.spawn("doctor", env=without_postgres()),
        )
        assert not (deployment.directory / "backup.zip").exists()
        listed = deployment.cli("events", "--slot", owned.correlation_id, "--json")
        assert "SlotOutcome" in listed.stdout, listed.stderr

        restored = deployment.cli("restore", "--from-postgres")

        assert (restored.returncode, restored.stderr) == (0, "")
        assert ownership_in(deployment.records()) == owned
        deployment.json("run")
    assert reviewed(receiver) == [work.id for work in works]
    assert (len(receiver.submissions), len(receiver.outcomes)) == (2, 2)


def test_after_a_crash_it_is_refused_with_or_without_postgres(deployment, pixiv):
    pixiv.add_illust()
    run_and_damage_the_ownership(deployment, signal.SIGKILL)

    assert_refused(deployment.spawn("up"), deployment.spawn("delivery", env=without_postgres()))


def test_services_stop_when_the_server_comes_back_with_a_gap(deployment, pixiv, receiver):
    pixiv.add_illust()
    services = deployment.start_all("scheduler", "delivery")
    deployment.outcome(deployment.trigger())

    flip_a_bit(deployment.data_dir, ownership_in(deployment.records()))
    end_nats(deployment.data_dir)  # the services start it again

    assert_refused(*services)
    assert len(receiver.submissions) == 1


def test_a_backup_needs_no_postgres_and_spares_a_longer_one(embedded_deployment, pixiv, receiver):
    deployment, servers = embedded_deployment, embedded_deployment.data_dir / "servers"
    deployment.configure(receiver.route())
    deployment.json("schedules", "trigger", "daily")
    [control] = servers.glob("postgres/**/pg_control")
    control.write_bytes(b"damaged")

    saved = deployment.cli("backup", "nightly.zip")
    (servers / "nats" / "jetstream").rename(servers / "nats" / "lost")
    unsure = deployment.cli("backup", "dated.zip")
    (servers / "postgres").rename(servers / "postgres.old")
    refused = deployment.cli("backup", "nightly.zip")

    assert (saved.returncode, saved.stderr) == (0, "")
    assert_explained(unsure, 1, "may hold the only copy")
    assert_explained(refused, 1, "pixrelay restore nightly.zip")
    with ZipFile(deployment.directory / "nightly.zip") as archive:
        assert b"SlotOpened" in archive.read("events.jsonl")


def test_a_stream_that_the_server_cuts_back_is_mended_without_its_restart(
    deployment, pixiv, receiver
):
    works = [pixiv.add_illust(), pixiv.add_illust()]
    run_and_damage_the_ownership(deployment, signal.SIGTERM, of_length=True)

    with open_servers(deployment.data_dir, deployment.env):
        assert_refused(deployment.spawn("run"))
        restored = deployment.cli("restore", "--from-postgres")
        assert restored.returncode == 0, restored.stderr
        deployment.json("run")

    assert reviewed(receiver) == [work.id for work in works]


def test_a_lost_log_is_refused_without_a_running_postgres_and_restored_over_a_blank_one(
    embedded_deployment, pixiv, receiver
):
    deployment, works = embedded_deployment, [pixiv.add_illust(), pixiv.add_illust()]
    deployment.configure(receiver.route())
    deployment.json("run")
    shutil.rmtree(deployment.data_dir / "servers" / "nats" / "jetstream")

    assert_refused(*map(deployment.spawn, ("delivery", "backup", "backtest")))
    deployment.start("delivery", env=without_postgres()).stop()
    restored = deployment.cli("restore", "--from-postgres")

    assert restored.returncode == 0, restored.stderr
    deployment.json("run")
    assert reviewed(receiver) == [work.id for work in works]
