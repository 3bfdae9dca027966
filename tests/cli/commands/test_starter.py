"""What the config that `pixrelay init` writes picks, and how it tags that."""

from datetime import timedelta

from pixrelay_shared.config import load_config
from tests.manual.pages import paste

DAY = timedelta(days=1)
TOPIC = """"targets": [{"id": "coast", "type": "illustration", "mode": "topic", "topic": "灯台",
    "limit": 1, "storageMode": "cache", "delivery": {"target": "telepost"}}]"""


async def start(world, keys=""):
    world.env |= {
        "PIXIV_REFRESH_TOKEN": world.pixiv.refresh_token,
        "TELEPOST_API_BASE_URL": world.receiver.base_url,
        "TELEPOST_TOKEN": world.receiver.token,
    }
    world.runtime.config = load_config(paste(keys, world.directory), world.env).config
    await world.restart()


async def test_it_picks_the_best_of_the_week_and_then_the_next_best(world):
    def add(days_ago, bookmarks):
        return world.add(tags=["風景"], created=now - days_ago * DAY, bookmarks=bookmarks)

    now = world.clock.now()
    add(0, 1), add(1, 5), add(30, 9000)
    second, best = add(2, 400), add(4, 800)
    await start(world)

    await world.run()
    await world.run()

    assert world.reviewed == [best.id, second.id]


async def test_a_topics_pick_gets_only_the_tags_that_it_has(world):
    now = world.clock.now()
    for _ in range(10):
        world.add(tags=["灯台", "岬", "海"], created=now - 30 * DAY)
    world.add(tags=["岬", "海"], created=now - DAY)
    await start(world, TOPIC)

    await world.run()

    assert [each.fields["tags"] for each in world.receiver.submissions] == ["Pixiv,岬,海"]
