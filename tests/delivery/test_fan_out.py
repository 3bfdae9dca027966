"""One work on several routes, through both services."""

from base64 import b64decode
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pixrelay_shared.config import expand
from pixrelay_shared.events.delivery import DeliveryConfirmed
from tests.support.receiver import Receiver, Reply
from tests.support.samples import load_sample, run_all_targets, with_configs
from tests.support.world import target


def pages_at(receiver):
    hooked = [item for hook in receiver.hooks for item in hook.json["message"]["media"]]
    return [part.content for sent in receiver.submissions for part in sent.files] + [
        Path(item["path"]).read_bytes() if "path" in item else b64decode(item["dataBase64"])
        for item in hooked
    ]


@pytest.mark.parametrize("down", ["bot", "paths", "inline"])
async def test_a_route_that_is_down_delays_no_other_and_its_files_wait_for_it(world, down):
    with Receiver() as paths, Receiver() as inline:
        receivers = {"bot": world.receiver, "paths": paths, "inline": inline}
        routes = {
            "bot": world.receiver.route(),
            "paths": paths.webhook(),
            "inline": inline.webhook(mediaTransport="base64"),
        }
        await world.start(target(delivery={"targets": list(routes)}), routes=routes)
        work, late = world.add(pages=2), receivers.pop(down)
        pages = [work.page(0), work.page(1)]
        late.stop()

        slot_id = await world.fire()
        await world.consumers.drain()

        assert {each.delivery.route for each in world.log.events(DeliveryConfirmed)} == {*receivers}
        assert [pages_at(receiver) for receiver in receivers.values()] == [pages, pages]

        await world.consumers.settle(within=300)
        await world.scheduler.sweeper.sweep()
        late.start()
        await world.consumers.settle()

        assert [pages_at(each) for each in (late, *receivers.values())] == [pages] * 3
        assert (world.outcome(slot_id).status, world.files.contents) == ("success", {})


@with_configs
async def test_the_sample_with_two_gateways_reaches_all_three_routes(world, configs):
    world.clock.advance(2 * 3600)  # yesterday's ranking comes out at noon in Japan
    receiver, yesterday = world.receiver, world.clock.now() - timedelta(days=1)
    config = load_sample(world, configs / "multi-delivery.json")
    ranking, search = config.targets
    for _ in range(6):
        world.pixiv.add_illust(created=yesterday, bookmarks=600)
        world.pixiv.add_novel(tags=[search.tag], created=yesterday)
    _, signed, inline = (config.delivery.targets[name] for name in ranking.routes)
    gateways = [urlsplit(expand(route.url, world.env)).path for route in (signed, inline)]
    for gateway in gateways:
        receiver.always(Reply(200, {"status": "sent"}), path=gateway)

    pictures, novels = await run_all_targets(world)

    assert (pictures.status, novels.status, len(receiver.reviews)) == ("submitted", "submitted", 7)
    for gateway in gateways:
        sent = [int(hook.json["work"]["id"]) for hook in receiver.to(gateway)]
        assert sent == [work.id for work in pictures.works]
    assert all("x-webhook-signature" in hook.headers for hook in receiver.to(gateways[0]))
