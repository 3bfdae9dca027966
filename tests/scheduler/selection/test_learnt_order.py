"""Scans that order their candidates by what reviewers have published."""

import asyncio
from copy import deepcopy
from datetime import timedelta

import pytest

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_shared.background import cancel
from pixrelay_shared.events.scan import CandidatesScanned
from pixrelay_shared.events.slot import SlotOpened
from tests.support.ports import free_port
from tests.support.verdicts import (
    DISLIKED,
    LIKED,
    ON,
    append_verdicts,
    followed,
    give_verdicts,
    outcome,
)
from tests.support.waiting import eventually
from tests.support.world import TAG, target

TOPIC = {"mode": "topic", "tag": None, "topic": TAG, "topicDiscovery": {"relatedTags": "never"}}
RANKING = {"mode": "ranking", "filterTag": TAG, "rankingDate": "YESTERDAY"}


def add(world, tag, bookmarks, **details):
    yesterday = world.clock.now() - timedelta(days=1)
    usual = {"tags": [TAG, tag], "bookmarks": bookmarks, "views": 10 * bookmarks}
    return world.add(**usual | {"created": yesterday} | details).id


def last_scan(world):
    return world.log.events(CandidatesScanned)[-1]


async def start(world, *targets, **keys):
    await world.start(*targets, **{"routes": followed(world), "learnFromReviews": ON} | keys)


async def test_with_no_verdicts_the_most_popular_work_is_first(world):
    ids = [world.add(bookmarks=bookmarks).id for bookmarks in (5, 900, 40)]
    await start(world)

    await world.run()

    scan = last_scan(world)
    assert world.reviewed == [ids[1]]
    assert [(each.usual_place, each.chance) for each in scan.candidates] == [
        (2, None),
        (3, None),
        (1, None),
    ]
    assert (scan.ranking.verdicts, scan.ranking.fault) == (0, "")


@pytest.mark.parametrize(
    "source",
    [{}, {"sort": "popular_desc"}, TOPIC, RANKING],
    ids=["search", "popular", "topic", "ranking"],
)
async def test_a_liked_work_beyond_the_usual_window_wins_and_costs_no_request(world, source):
    for n in range(24):
        add(world, DISLIKED, 400 - n)
    liked = add(world, LIKED, 200, created=world.clock.now() - timedelta(days=1, minutes=1))
    await give_verdicts(world)
    await start(world, target(**source), learnFromReviews={})
    usual = await world.run()
    assert last_scan(world).ranking is None

    await start(world, target(**source))
    learnt = await world.run()

    assert world.reviewed[0] != liked
    assert (world.reviewed[1], learnt.pixiv_requests) == (liked, usual.pixiv_requests)


async def test_filters_blocks_and_duplicates_stand(world):
    sent, other = add(world, LIKED, 300), add(world, DISLIKED, 300)
    few, blocked = add(world, LIKED, 50), add(world, LIKED, 900, author_id=77)
    await give_verdicts(world)
    await start(world, target(minBookmarks=100), blocklist={"artists": [77]})

    await world.run()
    await world.run()

    assert world.reviewed == [sent, other]
    fates = {c.work.id: c.rule or c.fate for c in last_scan(world).candidates}
    assert fates == {
        sent: "duplicate",
        other: "picked",
        few: "minBookmarks",
        blocked: "blocklist.artists",
    }


async def test_works_that_were_reviewed_long_ago_hold_no_work_of_their_artist_back(world):
    for _ in range(10):
        add(world, LIKED, 900, author_id=7)
    await start(world, target(limit=10))
    await world.run()
    for review in world.receiver.reviews:
        review["status"] = "published"
    await world.consumers.settle(reviews=True)
    await give_verdicts(world)
    best = add(world, LIKED, 500, author_id=7)
    for artist in range(100, 119):
        add(world, LIKED, 400, author_id=artist)
    await start(world)

    await world.run()

    assert world.reviewed[10:] == [best]


async def test_the_topics_own_tag_stays_ahead_with_a_seed_tier(world):
    own, related = add(world, DISLIKED, 300), add(world, LIKED, 300, tags=[LIKED])
    await give_verdicts(world)
    profile = {"primary": [TAG], "related": [LIKED]}
    tiered = {"topicProfile": profile, "topicDiscovery": {"seedTier": "on"}}
    await start(world, target(**TOPIC | tiered))

    await world.run()

    first, second = last_scan(world).candidates
    assert (first.work.id, second.work.id) == (own, related)
    assert first.chance.value < second.chance.value


async def test_the_reserve_is_drawn_by_chance_at_one_request(world):
    ids = [add(world, DISLIKED, 400), add(world, DISLIKED, 300), add(world, LIKED, 200)]
    profile = {"primary": [TAG], "inventory": {"enabled": True}}
    await start(world, target(**TOPIC, topicProfile=profile))
    await world.run()
    await give_verdicts(world)
    world.clock.advance(86400)

    await world.run()

    details = [each for each in world.pixiv.requests if each.path.endswith("/detail")]
    assert (world.reviewed, len(details)) == ([ids[0], ids[2]], 1)
    assert (last_scan(world).source, last_scan(world).ranking.verdicts) == ("the reserve", 20)


@pytest.mark.parametrize(
    "keys",
    [
        {"tag": None, "userId": 7, "limit": 2},
        {"tag": None, "mode": "artists", "userIds": [7], "startDate": "LAST_7_DAYS"},
        {"random": True},
        {"learnFromReviews": {"enabled": False}},
    ],
    ids=["user", "feed", "random", "exempt"],
)
async def test_a_list_a_lottery_and_an_exempt_target_keep_their_order(world, keys):
    add(world, DISLIKED, 300, author_id=7), add(world, LIKED, 300, author_id=7)
    await give_verdicts(world)
    await start(world, target(**keys))

    await world.run()

    scan = last_scan(world)
    assert (scan.ranking, {each.usual_place for each in scan.candidates}) == (None, {0})


async def test_a_renamed_route_and_a_new_target_keep_what_was_learnt(world):
    add(world, DISLIKED, 400)
    liked = add(world, LIKED, 200)
    await start(world)
    await give_verdicts(world)
    new = target(id="new", sort="popular_desc", delivery={"target": "renamed"})
    await start(world, new, routes={"renamed": followed(world)["bot"]})

    await world.run()

    assert (world.reviewed, last_scan(world).ranking.verdicts) == ([liked], 20)


@pytest.mark.parametrize(
    ("stages", "verdicts"),
    [
        ([{"main": "bot"}, {"main": None, "bot": None}], 20),
        ([{"bot": None, "main": "bot"}], 20),
        ([{"bot": None, "main": None}], 0),
    ],
    ids=["the old name returns", "a second route with renamedFrom", "an independent one"],
)
async def test_a_taste_goes_where_its_routes_history_goes(world, stages, verdicts):
    add(world, LIKED, 200)
    await start(world)
    await give_verdicts(world)
    for stage in stages:
        routes = {
            name: followed(world)["bot"] | ({"renamedFrom": former} if former else {})
            for name, former in stage.items()
        }
        await start(world, target(delivery={"target": "main"}), routes=routes)
    later = outcome(50, LIKED, "published", world.clock.now(), route="main")
    await append_verdicts(world.log, [later])

    await world.run()

    assert last_scan(world).ranking.verdicts == verdicts + 1
    assert (await world.history.learner()).taste.verdicts(["bot"]) == 20


async def test_a_route_that_is_joined_to_an_older_one_keeps_the_better_taught_taste(world):
    add(world, LIKED, 200)
    main, route = target(delivery={"target": "main"}), followed(world)["bot"]
    await start(world, main, routes={"bot": route, "main": route})
    await append_verdicts(world.log, [outcome(50, LIKED, "published", world.clock.now())])
    await give_verdicts(world, route="main")
    await start(world, main, routes={"main": route | {"renamedFrom": "bot"}})

    await world.run()

    assert last_scan(world).ranking.verdicts == 20


async def test_a_slot_keeps_the_taste_before_the_model_has_read_of_a_rename(world):
    await start(world)
    await give_verdicts(world)
    learner = deepcopy(await world.history.learner())
    await start(world, target(delivery={"target": "main"}), routes={"main": followed(world)["bot"]})

    await world.run()

    [plan] = world.log.events(SlotOpened)[-1].cells
    assert learner.verdicts(plan) == 20


async def test_with_postgres_away_the_usual_order_delivers_and_is_recorded(world):
    newest, _ = world.add(tags=[TAG, DISLIKED]), world.add(tags=[TAG, LIKED], bookmarks=900)
    await give_verdicts(world)
    world.projector = Projector(Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log)
    await start(world)

    ended = await world.run()

    assert (world.reviewed, ended.business_status) == ([newest.id], "success")
    assert last_scan(world).ranking.fault.startswith("cannot use PostgreSQL")


async def test_a_scheduler_that_follows_the_log_reads_new_verdicts_without_catching_up(world):
    await start(world)
    following = asyncio.create_task(world.projector.follow())
    try:
        await give_verdicts(world)
        await eventually(lambda: world.projector._keeps_up)
        world.projector.caught_up = None

        async def has_learnt():
            return (await world.history.learner()).taste.verdicts(["bot"]) == 20

        await eventually(has_learnt)
    finally:
        await cancel(following)
    assert not world.projector._keeps_up


async def test_the_picks_follow_a_change_of_taste_and_a_replay_gives_the_same(world):
    """Each day has two works of each tag, and those that the reviewers refuse are more popular."""
    await start(world, target(startDate="TODAY", limit=2))
    picked = []
    for day in range(30):
        wanted, refused = (LIKED, DISLIKED) if day < 10 else (DISLIKED, LIKED)
        tags = {}
        for n, tag in enumerate([refused, wanted] * 2):
            bookmarks = 200 + 37 * day % 200 + 30 * (tag == refused)
            today = {"author_id": 100 + 4 * day + n, "created": world.clock.now()}
            tags[add(world, tag, bookmarks, **today)] = tag
        await world.run()
        for review, id in zip(world.receiver.reviews[-2:], world.reviewed[-2:], strict=True):
            review["status"] = "published" if tags[id] == wanted else "rejected"
            picked.append(tags[id])
        await world.consumers.settle(reviews=True)
        world.clock.advance(86400 - 65)

    assert picked[:2] == [DISLIKED] * 2
    # Popularity would pick none of them, and variety keeps a few places for others.
    assert picked[:20].count(LIKED) >= 17
    assert picked[-20:].count(DISLIKED) >= 14

    learner, [config] = Learner(), world.runtime.config.targets
    [plan] = world.log.events(SlotOpened)[0].cells
    for scan in world.log.events(CandidatesScanned):
        for record in world.log.records[: scan.ranking.through]:
            learner.read(record.seq, record.event)
        usual = sorted(scan.candidates, key=lambda each: each.usual_place)
        seen = [(each.work, scan.ranking.at) for each in usual if each.chance]
        again = learner.rank(seen, plan, config, scan.ranking.at)
        assert again == [(c.work, c.chance) for c in scan.candidates if c.chance]
