"""One work on several routes, through both services."""

import re
from base64 import b64decode
from datetime import timedelta
from pathlib import Path

import pytest

from pixrelay_shared.config import Pixiv, Schedule, load_config
from pixrelay_shared.events.delivery import DeliveryConfirmed
from tests.support.receiver import Receiver, Reply
from tests.support.world import target

SAMPLE = Path(__file__).parents[3] / "shared" / "data" / "configs" / "multi-delivery.json"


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


@pytest.mark.skipif(not SAMPLE.is_file(), reason="the sample configs are not here")
async def test_the_sample_with_two_gateways_reaches_all_three_routes(world):
    world.clock.advance(2 * 3600)  # yesterday's ranking comes out at noon in Japan
    receiver, yesterday = world.receiver, world.clock.now() - timedelta(days=1)
    for _ in range(6):
        world.pixiv.add_illust(created=yesterday, bookmarks=600)
        world.pixiv.add_novel(tags=["桜"], created=yesterday)
    text = re.sub(r"https?://example\.invalid(:\d+)?", receiver.base_url, SAMPLE.read_text("utf-8"))
    path = world.directory / SAMPLE.name
    path.write_text(text.replace("/api/bot1/", "/api/"), "utf-8")
    world.env |= dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), receiver.token) | {
        "PIXIV_REFRESH_TOKEN": world.pixiv.refresh_token,
        "PIXIV_CLIENT_ID": Pixiv().client_id,
        "PIXIV_CLIENT_SECRET": Pixiv().client_secret,
    }
    gateways = ["/pixivflow/deliver", f"/open-apis/bot/v2/hook/{receiver.token}"]
    for gateway in gateways:
        receiver.always(Reply(200, {"status": "sent"}), path=gateway)
    world.runtime.config = load_config(path, world.env).config
    await world.restart()

    slot = await world.scheduler.triggers.one_off(Schedule(id="all", timeout=86_400_000))
    await world.consumers.settle()

    pictures, novels = world.outcome(slot.slot_id).targets
    assert (pictures.status, novels.status, len(receiver.reviews)) == ("submitted", "submitted", 7)
    for gateway in gateways:
        sent = [int(hook.json["work"]["id"]) for hook in receiver.to(gateway)]
        assert sent == [work.id for work in pictures.works]
    assert all("x-webhook-signature" in hook.headers for hook in receiver.to(gateways[0]))
