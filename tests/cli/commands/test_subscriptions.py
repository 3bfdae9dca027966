"""What commands do and say about subscribers."""

import json
import socket
from datetime import UTC, datetime, timedelta

from pixrelay.hosting import oneoff
from pixrelay.main import main
from pixrelay_shared.config.subscriptions import signing_key
from pixrelay_shared.events.delivery import DeliveryConfirmed
from pixrelay_shared.jetstream import consumers
from tests.support.subscriber import SECRET, Subscriber


def test_a_new_secret_is_alone_on_its_line(capfd):
    main(["subscriptions", "secret"])

    [secret] = capfd.readouterr().out.splitlines()
    assert (secret[:6], len(signing_key(secret))) == ("whsec_", 32)


async def test_a_run_with_no_service_posts_its_events_before_it_exits(
    deployment, pixiv, receiver, cli
):
    pixiv.add_illust()
    with Subscriber(lambda: datetime.now(UTC)) as crm:
        deployment.configure(receiver.route(), subscriptions=[crm.subscription()])

        await cli.json("run")

    types = sorted(post.json["type"] for post in crm.taken)
    assert types == ["pixrelay.DeliveryOutcome.v1", "pixrelay.SlotOutcome.v1"]


async def test_a_run_ends_although_a_subscriber_hangs(
    deployment, pixiv, receiver, cli, monkeypatch
):
    monkeypatch.setattr(oneoff, "_SUBSCRIBER_TIME", timedelta(seconds=1.5))
    monkeypatch.setattr(consumers, "_SHUTDOWN_GRACE_S", 0)
    pixiv.add_illust()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        subscription = {"id": "crm", "url": url, "secret": SECRET, "timeoutMs": 3_600_000}
        deployment.configure(receiver.route(), subscriptions=[subscription])

        assert (await cli.json("run"))["status"] == "success"

    assert {each.delivery.route for each in deployment.events(DeliveryConfirmed)} == {"telepost"}


async def test_the_doctor_names_a_subscriber_that_is_down_and_its_pause(world, deployment, cli):
    world.add()
    with Subscriber(world.clock.now) as crm:
        await world.start(subscriptions=[crm.subscription()])
    await world.run()
    await world.delivery.request_events()
    await world.consumers.drain()
    deployment.configure(world.receiver.route(), subscriptions=[crm.subscription()])

    _, out, _ = await cli.run("doctor", "--json")

    failures = {f["check"]: f["message"] for f in json.loads(out) if f["status"] == "failure"}
    assert failures.pop("subscription crm").startswith("the receiver does not answer")
    assert any(each.startswith('subscription "crm" is paused') for each in failures.values())
