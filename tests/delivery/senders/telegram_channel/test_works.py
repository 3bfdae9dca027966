"""Each kind of work, from the simulated Pixiv to the fake Telegram over HTTP."""

import json
from hashlib import sha256

import pytest
from PIL import Image

from pixrelay.simulator.pictures import padded
from pixrelay_shared.events.delivery import DeliveryConfirmed
from tests.support.artwork import encoded
from tests.support.paths import OUTSIDE_DATA
from tests.support.rigs.bot_api import File
from tests.support.telegram import SUPERGROUP_ID, TOPIC_ID, refusal
from tests.support.world import TAG, target

TINY = {"size": (32, 24)}


@pytest.fixture
def post(world, telegram):
    async def post(*targets, routes=(), **keys):
        telegram.now = lambda: world.clock.now().timestamp()
        await world.start(*targets, routes={"bot": telegram.route(**keys)} | dict(routes))
        slot_id = await world.fire()
        await world.consumers.settle(within=600)
        assert world.outcome(slot_id).status == "success"
        assert telegram.refusals == []
        return telegram.posts

    return post


def files(messages, key):
    return [message["file"][key] for message in messages]


def digests(work):
    return [sha256(work.page(number)).hexdigest() for number in range(work.pages)]


def add_novel(world, **details):
    return world.pixiv.add_novel(tags=[TAG], title="灯台", **details)


@pytest.mark.parametrize(
    ("pages", "albums"), [(1, [1]), (10, [10]), (11, [10, 1]), (25, [10, 10, 5])]
)
async def test_pages_arrive_unchanged_and_in_order(world, post, pages, albums):
    work = world.add(pages=pages, title="海", **TINY)

    posts = await post()

    assert [len(album) for album in posts] == albums
    assert [each for album in posts for each in files(album, "sha256")] == digests(work)
    first, *later = [each["text"] for album in posts for each in album if each["text"]]
    assert first.endswith(f"#{TAG}\nhttps://www.pixiv.net/artworks/{work.id}")
    assert later == {11: ["海 (11/11)"], 25: ["海 (11–20/25)", "海 (21–25/25)"]}.get(pages, [])


async def test_what_is_over_a_photos_limits_is_scaled_and_the_originals_follow(world, post):
    pages = [encoded(Image.new("L", size, 90)) for size in ((12_000, 800), (100, 3000), (64, 48))]
    work = world.add(pages=3, page_bytes=[*pages[:2], padded(pages[2], 11_000_000, "seed")])

    photos, originals = await post(originals=True)

    sizes = list(zip(files(photos, "width"), files(photos, "height"), strict=True))
    assert sizes == [(9374, 624), (150, 3000), (64, 48)]
    assert (files(originals, "kind"), files(originals, "sha256")) == (
        ["document"] * 3,
        digests(work),
    )


async def test_an_album_ends_before_it_outgrows_a_request(world, post):
    world.add(pages=6, page_bytes=9_000_000, **TINY)

    assert [len(album) for album in await post()] == [4, 2]


async def test_an_ugoira_is_an_animation_and_a_page_that_is_a_gif_is_not(world, post):
    world.pixiv.add_ugoira(tags=[TAG], **TINY)
    world.add(extension="gif", **TINY)

    posts = await post(target(limit=2))

    kinds = {files(each, "name")[0].endswith("_ugoira.gif"): files(each, "kind") for each in posts}
    assert kinds == {True: ["animation"], False: ["photo"]}


async def test_a_novel_is_a_document_after_its_cover(world, post):
    novel = add_novel(world)

    [cover], [text] = await post(target(type="novel"))

    assert files([cover], "sha256") == [sha256(novel.cover()).hexdigest()]
    assert cover["text"].endswith(f"novel/show.php?id={novel.id}")
    assert (text["file"]["kind"], text["text"]) == ("document", "灯台")
    assert text["file"]["name"].endswith(".txt")
    await world.scheduler.sweeper.sweep()
    assert world.files.contents == {}


async def test_a_novel_with_no_cover_has_the_caption_itself(world, post):
    novel = add_novel(world, cover=False)

    [[text]] = await post(target(type="novel"))

    assert text["text"].endswith(f"novel/show.php?id={novel.id}")


async def test_one_target_feeds_telepost_and_a_channel_and_only_that_gets_the_cover(world, post):
    novel, both = add_novel(world), {"targets": ["telepost", "bot"]}

    posts = await post(
        target(type="novel", delivery=both), routes={"telepost": world.receiver.route()}
    )

    [submission] = world.receiver.submissions
    assert world.reviewed == [novel.id]
    assert [part.filename for part in submission.parts if part.filename] == files(posts[1], "name")
    confirmed = [each.delivery for each in world.log.events(DeliveryConfirmed)]
    assert sorted(each.route for each in confirmed if each.lane == "work") == ["bot", "telepost"]


@pytest.mark.outside_data
async def test_every_request_agrees_with_the_bot_apis_description(world, post, telegram):
    api = json.loads((OUTSIDE_DATA / "telegram/api.json").read_text("utf-8"))
    world.add(pages=11, **TINY), world.add(x_restrict=1, pages=11, **TINY), add_novel(world)
    world.pixiv.add_ugoira(tags=[TAG], x_restrict=1, **TINY)
    telegram.answer(refusal("Too Many Requests", 429, retry_after=1))

    await post(
        *(target(limit=3, r18=True), target(id="novels", type="novel")),
        chatId=str(SUPERGROUP_ID),
        threadId=TOPIC_ID,
        originals=True,
    )

    def fits(value, kind):
        if kind.startswith("Array of "):
            return isinstance(value, list) and all(fits(each, kind[9:]) for each in value)
        if plain := {"Integer": int, "String": str, "Boolean": bool, "InputFile": File}.get(kind):
            return type(value) is plain
        if not (isinstance(value, dict) and agrees(value, api["types"][kind]["fields"])):
            return False
        [described] = [each for each in api["types"][kind]["fields"] if each["name"] == "type"]
        return value["type"] in described["description"]

    def agrees(given, fields):
        types = {field["name"]: field["types"] for field in fields}
        return {field["name"] for field in fields if field["required"]} <= given.keys() and all(
            any(fits(value, kind) for kind in types.get(name, ())) for name, value in given.items()
        )

    def parsed(name, value):
        return value if isinstance(value, File) or name == "caption" else json.loads(value)

    for method, params in telegram.calls:
        attached = [name for name in params if f'"attach://{name}"' in params.get("media", "")]
        given = {
            name: parsed(name, value) for name, value in params.items() if name not in attached
        }
        assert agrees(given, api["methods"][method].get("fields", [])), (method, given)
    assert {method for method, _ in telegram.calls} == {
        *("getMe", "getChat", "getChatMember"),
        *("sendPhoto", "sendMediaGroup", "sendAnimation", "sendDocument"),
    }
    assert not agrees(
        {"chat_id": 1, "document": "", "has_spoiler": True},
        api["methods"]["sendDocument"]["fields"],
    )
