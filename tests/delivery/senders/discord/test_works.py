"""Each kind of work, from the simulated Pixiv to the fake Discord over HTTP."""

import io

import pytest
from PIL import Image

from pixrelay.simulator.pictures import padded
from pixrelay_shared.events.delivery import DeliveryConfirmed
from tests.support.discord import MAX_FILE_BYTES
from tests.support.world import TAG, target

TINY = {"size": (32, 24)}


@pytest.fixture
def post(world, discord):
    async def post(*targets, routes=(), **keys):
        discord.now = lambda: world.clock.now().timestamp()
        await world.start(*targets, routes={"bot": discord.route(**keys)} | dict(routes))
        slot_id = await world.fire()
        await world.consumers.settle(within=600)
        assert world.outcome(slot_id).status == "success"
        assert discord.refusals == []
        return discord.messages

    return post


def seen(messages):
    """The files that a reader sees, from the top."""
    return [message.files[name] for message in messages for name in message.shown]


async def test_a_work_is_an_embed_with_its_title_artist_link_and_picture(world, post):
    work = world.add(title="雨上がり", author="Aoi", author_id=7, tags=[TAG, "青い 空"], **TINY)

    [message] = await post()

    assert message.embeds == [
        {
            "title": "雨上がり",
            "url": f"https://www.pixiv.net/artworks/{work.id}",
            "author": {"name": "Aoi", "url": "https://www.pixiv.net/users/7"},
            "description": "風景, 青い 空",
            "image": {"url": f"attachment://{work.id}.png"},
            "color": 0x0096FA,
            "footer": {"text": "Pixiv"},
            "timestamp": message.embeds[0]["timestamp"],
        }
    ]
    assert seen([message]) == [work.page()]
    assert world.log.events(DeliveryConfirmed)[0].message_ids == ((message.id,),)


@pytest.mark.parametrize(("pages", "split"), [(10, [4, 6]), (11, [4, 7]), (25, [4, 10, 10, 1])])
async def test_pages_arrive_unchanged_and_in_order(world, post, pages, split):
    work = world.add(pages=pages, title="海", **TINY)

    messages = await post()

    assert [len(each.files) for each in messages] == split
    assert seen(messages) == [work.page(number) for number in range(pages)]
    assert len({embed["url"] for embed in messages[0].embeds}) == 1
    assert messages[1].payload["content"] == f"海 (5–{4 + split[1]}/{pages})"


async def test_a_page_of_12000_pixels_and_a_strip_of_ratio_30_arrive_unchanged(world, post):
    work = world.add(pages=2, page_sizes={0: (12_000, 700), 1: (40, 1200)})

    assert seen(await post()) == [work.page(0), work.page(1)]


async def test_heavy_pages_are_spread_over_requests_and_one_over_the_limit_is_scaled(world, post):
    small = world.add(tags=["other"], **TINY).page()
    lengths = [MAX_FILE_BYTES, MAX_FILE_BYTES + 1, MAX_FILE_BYTES, 6 * 2**20]
    pages = [padded(small, length, str(number)) for number, length in enumerate(lengths)]
    world.add(pages=4, page_bytes=pages)

    messages = await post()

    first, scaled, *others = seen(messages)
    assert [len(each.files) for each in messages] == [3, 1]
    assert [first, *others] == [pages[0], *pages[2:]]
    assert Image.open(io.BytesIO(scaled)).format == "JPEG"
    assert messages[0].shown[1].endswith("_2.jpg")


@pytest.mark.parametrize("weight", [0, MAX_FILE_BYTES + 1])
async def test_an_ugoira_moves_in_the_embed_whatever_it_weighs(world, post, weight):
    world.pixiv.add_ugoira(tags=[TAG], delays=(100, 50, 200), size=(64, 48))
    put = world.files.put

    async def put_heavier(file, **keys):
        file.seek(0)
        return await put(io.BytesIO(padded(file.read(), weight, "")), **keys)

    world.files.put = put_heavier

    [message] = await post()

    gif = Image.open(io.BytesIO(seen([message])[0]))
    assert [name[-4:] for name in message.embedded] == [".gif"]
    assert (gif.format, gif.n_frames, gif.width < 64) == ("GIF", 3, bool(weight))


async def test_a_novel_is_its_text_with_its_cover_in_the_embed(world, post):
    novel = world.pixiv.add_novel(tags=[TAG], title="灯台", series="岬", text="波の音。")

    [message] = await post(target(type="novel"))

    assert message.embeds[0]["title"] == "《岬》 灯台"
    assert message.shown == [f"{novel.id}.txt", f"{novel.id}_cover.jpg"]
    assert message.embedded == [f"{novel.id}_cover.jpg"]
    assert "波の音。" in message.files[f"{novel.id}.txt"].decode()


@pytest.mark.parametrize("kind", ["illustration", "ugoira", "novel"])
async def test_no_file_of_an_r18_work_shows_before_a_click(world, post, kind):
    details = {"tags": [TAG], "x_restrict": 1, **TINY}
    if kind == "illustration":
        world.add(pages=11, **details)
    else:
        getattr(world.pixiv, f"add_{kind}")(**details)

    messages = await post(target(type=kind.replace("ugoira", "illustration"), r18=True))

    split = {"illustration": [10, 1], "ugoira": [1], "novel": [2]}[kind]
    assert [len(each.hidden) for each in messages] == [len(e.files) for e in messages] == split
    assert messages[0].embeds[0]["footer"]["text"].startswith("Pixiv · R-18")


async def test_one_target_feeds_telepost_and_discord(world, post):
    work = world.add(pages=2, **TINY)
    both = target(delivery={"targets": ["telepost", "bot"]})

    messages = await post(both, routes={"telepost": world.receiver.route()})

    assert (world.reviewed, seen(messages)) == ([work.id], [work.page(0), work.page(1)])
