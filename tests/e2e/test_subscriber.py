"""examples/subscriber.py, as a process."""

import ast
import sys

from cloudevents.core.formats.json import JSONFormat
from nats.js.errors import NotFoundError

from pixrelay_shared.events.outcome import DeliveryOutcome, SlotOutcome
from tests.scheduler.admin.backup.test_restore import lose_nats_data
from tests.support.paths import ROOT
from tests.support.secured_nats import start_hub_and_leaf
from tests.support.waiting import wait_until

EXAMPLE = ROOT / "examples" / "subscriber.py"


def subscribe(deployment):
    return deployment.spawn("subscriber", args=[sys.executable, "-I", str(EXAMPLE)])


def heard(*subscribers):
    """By id, as the CloudEvents SDK reads them."""
    lines = [line for each in subscribers for line in each.output.split("\n")[:-1]]
    return {event.get_id(): event for event in (JSONFormat().read(None, line) for line in lines)}


def published(deployment):
    public = SlotOutcome | DeliveryOutcome
    return {record.id for record in deployment.records() if isinstance(record.event, public)}


def has_acknowledged_all(deployment):
    async def outstanding(js):
        try:
            infos = [
                await js.consumer_info(deployment.namespace, f"example-{kind}")
                for kind in ("outcome", "settled")
            ]
        except NotFoundError:
            return None
        return [info.num_pending + info.num_ack_pending for info in infos]

    return deployment.on_jetstream(outstanding) == [0, 0]


def test_the_example_imports_nothing_from_pixrelay():
    nodes = list(ast.walk(ast.parse(EXAMPLE.read_text())))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]

    assert {module.partition(".")[0] for module in modules} - sys.stdlib_module_names == {"nats"}


def test_a_subscriber_misses_nothing_when_late_killed_or_on_a_restored_log(
    deployment, pixiv, receiver
):
    works = [pixiv.add_illust(title="夜明け\n") for _ in range(3)]
    deployment.configure(receiver.route())
    deployment.json("run")

    late = subscribe(deployment)
    wait_until(lambda: len(heard(late)) == 2 and has_acknowledged_all(deployment))
    assert heard(late).keys() == published(deployment)

    late.kill()
    deployment.json("run")
    again = subscribe(deployment)
    wait_until(lambda: len(heard(late, again)) == 4)
    assert heard(again).keys() == published(deployment) - heard(late).keys()

    again.kill()
    deployment.json("run")
    deployment.json("slots")
    lose_nats_data(deployment)
    assert deployment.cli("restore", "--from-postgres").returncode == 0
    restored = subscribe(deployment)
    wait_until(lambda: len(heard(restored)) == 6)

    events = heard(late, again, restored)
    assert events.keys() == published(deployment)
    sent = [e.get_data() for e in events.values() if e.get_type() == "pixrelay.DeliveryOutcome.v1"]
    assert sorted((each["work"]["id"], each["result"]) for each in sent) == [
        (work.id, "confirmed") for work in works
    ]


def test_a_subscriber_reaches_a_domain_through_a_leaf_node(deployment, start_nats, pixiv, receiver):
    _, leaf = start_hub_and_leaf(start_nats)
    deployment.env |= {"PIXRELAY_NATS_URL": leaf.url, "PIXRELAY_NATS_DOMAIN": "hub"}
    pixiv.add_illust()
    deployment.configure(receiver.route())
    deployment.json("run")

    subscriber = subscribe(deployment)

    wait_until(lambda: len(heard(subscriber)) == 2)
    kinds = {each.get_type() for each in heard(subscriber).values()}
    assert kinds == {SlotOutcome.stored_as, DeliveryOutcome.stored_as}
