"""What an earlier release left on disk opens whole and repeats nothing. See stores/README.md."""

import json
import os
import tarfile
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_scheduler.admin.backup.format import EVENTS, from_line
from pixrelay_shared.events.delivery import DeliveryConfirmed
from pixrelay_shared.events.request import DeliveryRequested
from tests.support.deployment import schedule
from tests.support.waiting import wait_until

STORES = sorted(path.parent for path in Path(__file__).parent.glob("stores/*/facts.json"))
SHIFTED_CLOCK = """
import datetime
from pixrelay_shared.eventlog.clock import SystemClock
SystemClock.now = lambda _: datetime.datetime.now(datetime.UTC) + {shift!r}
"""


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def store(request):
    return request.param


@pytest.fixture
def facts(store):
    return json.loads((store / "facts.json").read_text())


@pytest.fixture
def shift(facts):
    """From today to an hour after the recording."""
    return datetime.fromisoformat(facts["recorded_at"]) + timedelta(hours=1) - datetime.now(UTC)


@pytest.fixture
def pixiv(shift):
    with PixivSimulator(lambda: datetime.now(UTC) + shift) as simulator:
        yield simulator


@pytest.fixture
def deployment(embedded_deployment, shift):
    """Its clock is shifted by `sitecustomize`, which Python imports as each process starts."""
    deployment = embedded_deployment
    directory = deployment.directory / "clock"
    directory.mkdir()
    (directory / "sitecustomize.py").write_text(SHIFTED_CLOCK.format(shift=shift))
    paths = (str(directory), deployment.env.get("PYTHONPATH"))
    deployment.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return deployment


@pytest.mark.parametrize("source", ["data directory", "backup"])
def test_it_opens_whole_and_repeats_nothing(
    deployment, pixiv, receiver, store, facts, shift, source
):
    works = {each["status"]: each for each in facts["deliveries"] if each["lane"] == "work"}
    assert works.keys() == {"confirmed", "dead", "waiting"}
    with ZipFile(store / "backup.zip") as backup:
        recorded = [from_line(line) for line in backup.read(EVENTS).splitlines()]
    pixiv.add_illust(id=1)  # the oldest, so a slot takes it only if the others are known
    for work in works.values():
        pixiv.add_illust(id=work["work_id"])
    shifted = datetime.now(UTC) + shift
    daily = schedule(cron=f"{shifted.minute} {shifted.hour} * * *")
    deployment.configure(receiver.route(), schedules=[daily])
    if source == "data directory":
        with tarfile.open(store / "data.tar.gz") as archive:
            archive.extractall(deployment.data_dir, filter="data")

    with open_servers(deployment.data_dir, deployment.env):
        if source == "backup":
            restored = deployment.cli("restore", store / "backup.zip")
            assert restored.returncode == 0, restored.stderr
        else:
            with psycopg.connect(deployment.database_url) as connection:
                connection.execute((store / "tables.sql").read_bytes())
        assert deployment.records() == recorded
        for now, then in zip(deployment.json("deliveries"), facts["deliveries"], strict=True):
            assert now.items() >= then.items()

        listed = {(w["work_id"], w["status"], w["has_thumbnail"]) for w in deployment.json("works")}
        assert listed == {(work["work_id"], status, False) for status, work in works.items()}
        [story] = deployment.json("explain", works["confirmed"]["work_id"])
        assert story["work"]["title"] == works["confirmed"]["title"]
        assert [each["explanation"]["won"] for each in story["encounters"]] == [True, False, False]

        deployment.start("up")
        assert deployment.outcome(works["waiting"]["slot_id"]).status == "success"
        assert [each["slot_id"] for each in receiver.outcomes] == [works["waiting"]["slot_id"]]
        assert (len(receiver.submissions), receiver.notices) == (1, [])
        deployment.outcome(deployment.trigger())
        confirmed = len(deployment.events(DeliveryConfirmed))
        assert deployment.cli("deliveries", "retry", works["dead"]["id"]).returncode == 0
        wait_until(lambda: len(deployment.events(DeliveryConfirmed)) > confirmed)
        assert deployment.json("replay", "--verify")["difference"] is None
        assert wait_until(lambda: deployment.sql("SELECT work_id FROM thumbnails")) == [
            {"work_id": 1}
        ]

    waited, new, retried = receiver.submissions
    assert new.fields["work_id"] == "1"
    for sent, work in ((waited, works["waiting"]), (retried, works["dead"])):
        request = recorded[work["id"] - 1].event
        assert isinstance(request, DeliveryRequested)
        assert sent.fields["idempotency_key"] == work["idempotency_key"]
        digests = [sha256(part.content).hexdigest() for part in sent.files]
        assert digests == [file.sha256 for file in request.parcel.files]
