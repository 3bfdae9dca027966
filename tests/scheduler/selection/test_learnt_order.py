"""Scans that order their candidates by what reviewers have published."""

import asyncio
from datetime import timedelta

import pytest

from pixrelay_scheduler.projection.database import Database
from pixrelay_scheduler.projection.projector import Projector
from pixrelay_scheduler.selection.learning import Learner
from pixrelay_shared.background import cancel
from pixrelay_shared.events.scan import CandidatesScanned
from tests.support.ports import free_port
from tests.support.verdicts import DISLIKED, LIKED, ON, followed, give_verdicts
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


async def test_with_postgres_away_the_usual_order_delivers_and_is_recorded(world):
    newest, _ = world.add(tags=[TAG, DISLIKED]), world.add(tags=[TAG, LIKED], bookmarks=900)
    await give_verdicts(world)
    world.projector = Projector(Database(f"postgresql://127.0.0.1:{free_port()}/x", "x"), world.log)
    await start(world)

    outcome = await world.run()

    assert (world.reviewed, outcome.business_status) == ([newest.id], "success")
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
    assert picked[:20].count(LIKED) >= 14
    assert picked[-20:].count(DISLIKED) >= 14

    learner, [config] = Learner(), world.runtime.config.targets
    for scan in world.log.events(CandidatesScanned):
        for record in world.log.records[: scan.ranking.through]:
            learner.read(record.seq, record.event)
        usual = sorted(scan.candidates, key=lambda each: each.usual_place)
        seen = [(each.work, scan.ranking.at) for each in usual if each.chance]
        again = learner.rank(seen, scan.target_id, config, scan.ranking.at)
        assert again == [(c.work, c.chance) for c in scan.candidates if c.chance]
