import json
import os
import re
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from pixrelay_shared.errors import PixrelayError
from pixrelay_shared.eventlog.log import LogUnavailable
from pixrelay_shared.events import subjects
from pixrelay_shared.jetstream.positions import own_consumers
from pixrelay_shared.jetstream.replication import refuse_unsafe_replication
from pixrelay_shared.jetstream.versions import REPLICATES_FROM
from tests.chaos.servers import Cluster
from tests.support.deployment import Deployment, schedule
from tests.support.waiting import wait_until

ROUTE = {"type": "httpMultipart", "url": "http://127.0.0.1:9/never-called"}


@pytest.mark.parametrize("version", [(2, 9, 10), (2, 9, 30), (2, 10, 26)])
@pytest.mark.parametrize(("asked", "existing"), [(3, {}), (1, {"log": 3}), (1, {"a": 1, "b": 2})])
def test_replicas_are_refused_on_an_old_server(version, asked, existing):
    with pytest.raises(PixrelayError, match="conflicting appends") as refusal:
        refuse_unsafe_replication(version, asked, existing)

    assert "2.10.27 or later" in refusal.value.remedy


@pytest.mark.parametrize(("version", "count"), [((2, 9, 10), 1), ((2, 10, 27), 3), ((2, 11, 0), 5)])
def test_one_replica_or_a_new_server_is_accepted(version, count):
    assert refuse_unsafe_replication(version, count, {"log": count}) is None


@pytest.mark.parametrize("value", ["0", "6", "three", "3"])
def test_a_count_that_a_single_server_cannot_give_is_a_usage_error(deployment, value):
    deployment.configure(ROUTE)

    result = deployment.cli("slots", env={"PIXRELAY_NATS_REPLICAS": value})

    assert result.returncode == 2
    assert "PIXRELAY_NATS_REPLICAS is" in result.stderr


def test_a_subject_holds_no_at_sign_which_a_cluster_would_split_it_at():
    assert subjects.slot("daily@2026-01-05T1000") == "slot.daily%402026-01-05T1000"
    assert subjects.slot("風@1") == "slot.%E9%A2%A8%401"
    assert subjects.slot("a%40b") != subjects.slot("a@b")


def listing(**first_page):
    pages = iter([first_page, {"consumers": []}])

    async def request(*_, **__):
        return SimpleNamespace(data=json.dumps(next(pages)))

    return SimpleNamespace(request=request)


async def test_a_consumer_without_a_leader_is_an_outage_and_not_a_deletion():
    with pytest.raises(LogUnavailable, match="pixrelay-runs"):
        await own_consumers(listing(consumers=[], missing=["pixrelay-runs"]), "log")


async def test_a_cursor_that_expires_during_the_listing_is_passed_over():
    assert await own_consumers(listing(consumers=[None], missing=["cursor"]), "log") == []


@pytest.fixture
def cluster(request, tmp_path):
    """Three servers, which are old ones if the test also uses `old_nats`."""
    env = request.getfixturevalue("old_nats") if "old_nats" in request.fixturenames else {}
    with patch.dict(os.environ, env):
        cluster = Cluster(tmp_path / "nats")
    with cluster:
        yield cluster


@pytest.fixture
def on_cluster(cluster, tmp_path, pixiv, database_url, namespace):
    env = {
        "PIXRELAY_NATS_URL": cluster.url,
        "PIXRELAY_DATABASE_URL": database_url,
        "PIXRELAY_NAMESPACE": namespace,
    }
    with Deployment(tmp_path / "deployment", pixiv, env) as deployment:
        deployment.configure(ROUTE)
        yield deployment


@pytest.mark.usefixtures("old_nats")
def test_a_command_refuses_a_stream_that_an_old_cluster_replicates(cluster, on_cluster, namespace):
    wait_until(lambda: cluster.ask(lambda js: js.add_stream(name=namespace, num_replicas=3)))

    result = on_cluster.cli("slots")

    assert result.returncode == 1
    assert f"the stream {namespace} has 3 replicas" in result.stderr


def test_the_log_and_the_files_get_the_replicas_asked_for(cluster, on_cluster, namespace):
    if cluster.binary.version < REPLICATES_FROM:
        pytest.skip("needs nats-server 2.10.27 or later")

    result = on_cluster.cli("slots", env={"PIXRELAY_NATS_REPLICAS": "3"})

    assert result.returncode == 0, result.stderr
    streams = wait_until(lambda: cluster.ask(lambda js: js.streams_info()))
    replicas = {each.config.name: each.config.num_replicas for each in streams}
    assert replicas == {namespace: 3, f"OBJ_{namespace}": 3}


def test_replicas_can_be_added_under_a_running_service(cluster, on_cluster, pixiv, receiver):
    if cluster.binary.version < REPLICATES_FROM:
        pytest.skip("needs nats-server 2.10.27 or later")
    deployment, asking = on_cluster, {"PIXRELAY_NATS_REPLICAS": "3"}
    deployment.configure(receiver.route(), schedules=[schedule("before"), schedule("after")])
    for _ in range(2):
        pixiv.add_illust()
    deployment.start("up")
    deployment.outcome(deployment.trigger("before"))
    advice = re.findall(
        r"stream edit (\w+) --replicas 3", deployment.cli("slots", env=asking).stderr
    )

    async def edit(js):  # the requests of `nats stream edit`
        for name in advice:
            await js.update_stream((await js.stream_info(name)).config, num_replicas=3)

    async def have_followed(js):  # the consumers take the stream's count in their own time
        consumers = await js.consumers_info(deployment.namespace)
        groups = (each.cluster for each in consumers if each.config.durable_name)
        return {len((group and group.replicas) or ()) for group in groups} == {2}

    deployment.on_jetstream(edit)

    assert advice == [deployment.namespace, f"OBJ_{deployment.namespace}"]
    assert deployment.outcome(deployment.trigger("after")).status == "success"
    assert len(receiver.reviews) == 2
    assert "stream edit" not in deployment.cli("slots", env=asking).stderr
    assert wait_until(lambda: cluster.ask(have_followed))
