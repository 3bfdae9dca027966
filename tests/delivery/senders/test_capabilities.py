import json
from itertools import pairwise

import pytest

from pixrelay_shared.deliveries import actions
from pixrelay_shared.events.delivery import AttemptStarted
from pixrelay_shared.events.values import MediaAsset

LINK = "https://www.pixiv.net/artworks/101"
TITLE = "空" * 50


def pages(count):
    return {f"{n}.png": b"page" for n in range(count)}


@pytest.fixture
def message(start, receiver):
    async def message(files, **capabilities):
        bench = await start(receiver.webhook(capabilities=capabilities))
        await bench.work(files, variables={"title": TITLE})
        await bench.run()
        return receiver.hooks[-1].json["message"]

    return message


async def test_a_long_text_is_split_into_parts_that_each_fit(message):
    sent = await message(pages(1), maxTextLength=99, maxCaptionLength=40)

    assert [part.get("text") for part in sent["parts"]] == [TITLE[:40], TITLE[40:], LINK, None]
    assert (sent["text"], sent["dropped"]) == (TITLE[:40], [])


@pytest.mark.parametrize(
    ("room", "text"), [(40, f"空空空空…\n{LINK}"), (len(LINK), LINK), (3, "空空…")]
)
async def test_truncating_spares_the_link_while_it_can(message, room, text):
    sent = await message(pages(1), maxTextLength=room, truncatePolicy="truncate")

    assert (sent["text"], sent["dropped"]) == (text, [{"kind": "text", "reason": "truncated"}])


async def test_a_text_without_media_is_no_caption(message):
    sent = await message(pages(1), maxCaptionLength=10, image=False)

    assert (sent["text"], sent["media"]) == (f"{TITLE}\n{LINK}", [])


@pytest.mark.parametrize(
    ("capabilities", "albums"),
    [
        ({}, [0] * 5),
        ({"albumMax": 2}, [0, 0, 1, 1, None]),
        ({"albumMin": 6}, [None] * 5),
        ({"album": False}, [None] * 5),
    ],
)
async def test_pictures_are_grouped_into_albums(message, capabilities, albums):
    sent = await message(pages(5) | {"notes.txt": b"text"}, **capabilities)

    _, *pictures, file = sent["parts"]
    assert [part.get("album") for part in pictures] == albums
    assert [part["kind"] for part in pictures] == [
        "image" if n is None else "album" for n in albums
    ]
    assert file["kind"] == "file"


async def test_whatever_is_left_out_is_listed(message):
    files = {"a.zip": b"zip", "big.png": b"large"} | pages(3)

    sent = await message(
        files, text=False, file=False, maxUploadBytes=4, maxAttachmentsPerMessage=2
    )

    assert [item["path"][-5:] for item in sent["media"]] == ["0.png", "1.png"]
    assert [part["kind"] for part in sent["parts"]] == ["album", "album"]
    assert sent["dropped"] == [
        {"kind": "text", "reason": "unsupported"},
        {"kind": "file", "reason": "unsupported", "name": "a.zip"},
        {"kind": "image", "reason": "too_large", "name": "big.png"},
        {"kind": "image", "reason": "too_many", "name": "2.png"},
    ]


@pytest.mark.parametrize(
    ("kind", "capabilities", "named"),
    [
        ("webhook", {"maxTextLength": 10, "truncatePolicy": "error"}, "the route takes 10"),
        ("webhook", {"text": False, "file": False}, "nothing of it"),
        ("route", {"maxUploadBytes": 1}, "maxUploadBytes"),
    ],
)
async def test_what_cannot_be_made_to_fit_is_a_dead_letter_and_is_not_sent(
    start, receiver, kind, capabilities, named
):
    bench = await start(getattr(receiver, kind)(capabilities=capabilities))
    delivery = await bench.work()

    await bench.run()

    assert named in (await bench.last(delivery)).failure.detail
    assert receiver.requests == []


async def test_a_form_loses_a_page_together_with_its_preview_and_its_asset(start, receiver):
    limits = {"maxUploadBytes": 4, "maxAttachmentsPerMessage": 2}
    bench = await start(receiver.route(capabilities=limits))
    files = {"big.png": b"large"} | pages(3)
    await bench.work(
        files,
        previews={f"small-{name}": b"s" for name in files},
        media_assets=tuple(MediaAsset(asset_id=name, source_url=LINK) for name in files),
    )

    await bench.run()

    [sent] = receiver.submissions
    assets = json.loads(sent.fields["media_assets"])
    assert [part.filename for part in sent.files] == ["0.png", "1.png"]
    assert [part.filename for part in sent.previews] == ["small-0.png", "small-1.png"]
    assert [asset["asset_id"] for asset in assets] == ["0.png", "1.png"]


@pytest.mark.parametrize("kind", ["webhook", "route"])
async def test_works_keep_their_distance_and_their_order(start, receiver, kind):
    bench = await start(getattr(receiver, kind)(capabilities={"minSendIntervalMs": 45_000}))
    first, discarded, *rest = [await bench.work() for _ in range(5)]
    await bench.run(1)
    await actions.discard(bench.log, discarded, "not wanted", bench.clock.now())

    await bench.run(200)

    attempts = bench.log.events(AttemptStarted)
    assert [attempt.delivery for attempt in attempts] == [first, *rest]
    assert all(45 <= (b.at - a.at).total_seconds() <= 75 for a, b in pairwise(attempts))


async def test_the_distance_outlasts_a_restart(start, receiver):
    bench = await start(receiver.route(capabilities={"minSendIntervalMs": 45_000}))
    await bench.work()
    await bench.run()
    await bench.restart()

    await bench.work()
    await bench.run(60)

    first, second = bench.log.events(AttemptStarted)
    assert (second.at - first.at).total_seconds() == 45


async def test_notices_are_not_paced(start, receiver):
    bench = await start(receiver.route(capabilities={"minSendIntervalMs": 60_000}))
    for _ in range(2):
        await bench.notice()

    await bench.run()

    assert len(receiver.notices) == 2
