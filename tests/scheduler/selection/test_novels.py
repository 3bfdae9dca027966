"""Which novel a target picks, and what that costs."""

from datetime import timedelta

import pytest

from pixrelay.simulator import Fault
from pixrelay_shared.events.slot import FallbackAdvanced, WorkLocked
from tests.scheduler.media.novels.steps import (
    ONE_STAGE,
    add,
    candidate_of,
    novels,
    parcel_of,
    texts_read,
)
from tests.scheduler.media.novels.texts import CHINESE, ENGLISH, JAPANESE, KOREAN
from tests.support.world import TAG

DAY = 86400
SHORT = "雨停了。"


def chinese_topic(**keys):
    sparing = {"relatedTags": "when_seed_insufficient"}
    usual = {"mode": "topic", "topic": TAG, "tag": None, "topicDiscovery": sparing}
    return novels(**usual | {"languageFilter": "chinese"} | keys)


@pytest.mark.parametrize(
    ("keys", "passing"),
    [
        ({}, [CHINESE, JAPANESE, KOREAN, ENGLISH, SHORT]),
        ({"languageFilter": "chinese"}, [CHINESE, SHORT]),
        ({"languageFilter": "chinese", "strictLanguageFilter": True}, [CHINESE]),
        ({"languageFilter": "non-chinese"}, [JAPANESE, KOREAN, ENGLISH, SHORT]),
    ],
)
async def test_the_language_filter_decides_before_the_lock(world, keys, passing):
    works = {text: add(world, text).id for text in (CHINESE, JAPANESE, KOREAN, ENGLISH, SHORT)}
    await world.start(novels(limit=5, **keys))

    await world.run()

    assert sorted(world.reviewed) == [works[text] for text in passing]
    assert len(world.log.events(WorkLocked)) == len(passing)


async def test_without_detection_every_language_is_unknown(world):
    work = add(world, JAPANESE)
    blind = {"languageFilter": "chinese", "detectLanguage": False}
    await world.start(novels(**blind, strictLanguageFilter=True))
    await world.run()
    assert "detectLanguage is off" in candidate_of(world, work).why
    assert texts_read(world) == []

    world.configure(novels(**blind))
    await world.run()

    assert world.reviewed == [work.id]
    assert parcel_of(world).variables["language"] == ""
    assert b"Detected Language" not in world.receiver.submissions[0].files[0].content


async def test_a_saved_language_spares_the_request_for_seven_days(world):
    work = add(world, JAPANESE)
    await world.start(novels(languageFilter="chinese"))
    await world.run()
    work.text = CHINESE

    world.clock.advance(6 * DAY)
    await world.restart()
    outcome = await world.run()
    assert (texts_read(world), outcome.targets[0].status) == ([work.id], "no_candidate")
    assert candidate_of(world, work).rule == "languageFilter"

    world.clock.advance(DAY)
    await world.run()
    assert world.reviewed == [work.id]


@pytest.mark.parametrize(("others", "is_found"), [(19, True), (20, False)])
async def test_the_language_candidate_limit_is_tried_in_full(world, others, is_found):
    for _ in range(others):
        add(world, JAPANESE, days_ago=1, bookmarks=500)
    wanted = add(world, days_ago=1, bookmarks=1)
    await world.start(chinese_topic(), download=ONE_STAGE)

    await world.run()
    assert len(texts_read(world)) == 20
    assert world.reviewed == ([wanted.id] if is_found else [])

    await world.run()  # the novels that are known to fail now take up no place
    assert len(texts_read(world)) == others + 1
    assert world.reviewed == [wanted.id]


async def test_a_warm_chinese_topic_costs_at_most_three_requests(world):
    for n in range(200):
        tags = [TAG, f"空{n % 11}", f"空{(n + 1) % 11}"]
        add(world, CHINESE if n % 2 else JAPANESE, days_ago=1, tags=tags, bookmarks=200 - n)
    await world.start(chinese_topic(languageFilter=None))
    await world.run()
    world.configure(chinese_topic(strictLanguageFilter=True))
    before = len(world.pixiv.api_requests)

    outcome = await world.run()

    assert world.pixiv.find(world.reviewed[1], novel=True).text == CHINESE
    assert outcome.pixiv_requests == len(world.pixiv.api_requests) - before <= 3


async def test_lookback_goes_on_until_the_limit_is_filled(world):
    add(world, JAPANESE, days_ago=1)
    works = [add(world, days_ago=days) for days in (1, 3, 4)]
    await world.start(chinese_topic(limit=2, noMatchPolicy={"lookbackDays": 5}))

    await world.run()

    assert sorted(world.reviewed) == [works[0].id, works[1].id]
    assert works[2].id not in texts_read(world)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        (Fault.raw("<html></html>", content_type="text/html"), "`novel:`"),
        (Fault.raw('novel: {"text": " \\n"},', content_type="text/html"), "empty"),
        (Fault.status(404), "the novel exists"),
    ],
)
async def test_a_novel_without_a_text_fails_alone_and_once_a_pass(world, fault, why):
    broken = add(world)
    world.pixiv.inject(fault, path="/webview/", query={"id": broken.id}, count=None)
    world.pixiv.inject(fault, path=f"/ajax/novel/{broken.id}", count=None)
    await world.start(novels())

    await world.run()
    assert not world.log.events(FallbackAdvanced)
    assert texts_read(world) == [broken.id] * 3
    assert candidate_of(world, broken).fate == "unavailable"
    assert why in candidate_of(world, broken).why
    assert (world.log.events(WorkLocked), await world.files.entries()) == ([], [])

    sound = add(world, days_ago=1)
    await world.run()
    assert texts_read(world) == [broken.id] * 4 + [sound.id]
    assert world.reviewed == [sound.id]


async def test_a_series_is_sent_in_its_order_across_pages(world):
    start = world.clock.now() - timedelta(days=40)
    parts = [add(world, series="灯塔", created=start + timedelta(days=n)) for n in range(33)]
    series = novels(tag=None, seriesId=parts[0].series_id)
    await world.start(series | {"limit": 29})
    await world.run()
    world.configure(series | {"limit": 2})

    outcome = await world.run()

    assert world.reviewed == texts_read(world) == [part.id for part in parts[:31]]
    assert outcome.pixiv_requests == 2 + 2  # pages and texts
    assert parcel_of(world).variables["displayTitle"] == f"《灯塔》 {parts[0].title}"
    label = f"Download Tag: series-{parts[0].series_id}\n"
    assert label in world.receiver.submissions[0].files[0].content.decode()


async def test_a_named_novel_is_sent_once(world):
    add(world)
    work = add(world)
    await world.start(novels(tag=None, novelId=work.id))

    outcomes = [await world.run(), await world.run()]

    assert world.reviewed == [work.id]
    assert [outcome.pixiv_requests for outcome in outcomes] == [2, 0]


async def test_a_user_gives_their_newest_novels(world):
    works = [add(world, author_id=author) for author in (8, 7, 7, 7)]
    await world.start(novels(tag=None, userId=7, limit=2))

    await world.run()

    assert world.reviewed == [works[1].id, works[2].id]


@pytest.mark.parametrize("mode", ["day", "week_rookie"])
async def test_a_ranking_gives_its_best_novel_in_the_language(world, mode):
    for _ in range(8):
        add(world, JAPANESE, days_ago=2, bookmarks=900)
    add(world, days_ago=2, bookmarks=10)
    best = add(world, days_ago=2, bookmarks=20)
    ranking = novels(tag=None, mode="ranking", rankingMode=mode, languageFilter="chinese")
    await world.start(ranking, download=ONE_STAGE)

    await world.run()

    assert world.reviewed == [best.id]
