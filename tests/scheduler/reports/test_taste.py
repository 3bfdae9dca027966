"""What has been learnt, in the report and in words."""

import pytest
from msgspec.structs import replace

from pixrelay_scheduler.admin.backup.format import from_line
from pixrelay_scheduler.reports.taste import read_taste
from pixrelay_scheduler.reports.taste_words import BORROWED, forecast, judgement, sureness
from pixrelay_scheduler.selection.taste import TrackRecord
from pixrelay_shared.events.scan import Chance, ChanceTerm, Crowding
from tests.audit.recordings import RECORDINGS
from tests.support.api import api_client
from tests.support.verdicts import (
    DISLIKED,
    LIKED,
    ON,
    append_verdicts,
    followed,
    give_verdicts,
    outcome,
)
from tests.support.world import TAG, target

WATERCOLOUR = ChanceTerm("tag", "水彩", 0.6, 9, 10)


async def taste(world, **filters):
    return await read_taste(world.history, world.runtime.config, world.clock, **filters)


@pytest.mark.parametrize(
    ("chance", "words"),
    [
        (Chance(0.78, (WATERCOLOUR,)), "78% likely: 水彩 was published 9 times in 10"),
        (Chance(1, (replace(WATERCOLOUR, effect=0.01),)), "99% likely: nothing in it stands out"),
        (
            Chance(0.4, (ChanceTerm("artist", "Lin", -0.7, 1, 8), WATERCOLOUR)),
            "40% likely: works by Lin were published 1 time in 8; "
            "in its favour, 水彩 was published 9 times in 10",
        ),
        (
            Chance(
                0.6, (ChanceTerm("popularity", "high", 0.3, 0, 0),), Crowding("tag", "猫", 7, 9)
            ),
            "60% likely: popular works were expected to do better. "
            "For variety it was held back: 7 of the last 9 have 猫",
        ),
        (
            Chance(0.5, (replace(WATERCOLOUR, name="a\u202e"),), Crowding("artist", "b\n", 3, 9)),
            "50% likely: a\\u202e was published 9 times in 10. "
            "For variety it was held back: 3 of the last 9 are by b\\n",
        ),
    ],
)
def test_a_chance_is_said_with_its_reasons(chance, words):
    assert forecast(chance) == words


@pytest.mark.parametrize(
    ("forecasts", "ordered", "by_popularity", "words"),
    [
        (49, 0.9, 0.5, "too early"),
        (50, 0.7, 0.6, "done better"),
        (50, 0.5, 0.6, "done worse"),
        (50, 0.5, 0.3, "no better"),
        (50, None, None, "nothing to tell apart"),
    ],
)
def test_only_a_clear_lead_over_popularity_and_luck_is_praised(
    forecasts, ordered, by_popularity, words
):
    shares = {"ordered": ordered, "ordered_by_popularity": by_popularity}
    record = TrackRecord(
        forecasts=forecasts, published=0, error=0, baseline_error=0, bands=(), **shares
    )

    assert words in judgement(record)


async def test_the_verdicts_of_the_first_release_count(world):
    for record in map(from_line, (RECORDINGS / "0.1.0.jsonl").read_bytes().splitlines()):
        world.log.append_raw(record.subject, record.raw)
    await world.start(routes=followed(world))

    [route] = (await taste(world)).routes

    assert (route.route, route.learnt.verdicts, route.learnt.published) == ("bot", 1, 1)


async def test_a_refetch_counts_as_a_refusal_and_an_undecided_review_as_nothing(world):
    verdicts = ("published", "rejected", "refetched", "expired", "given_up")
    now = world.clock.now()
    await append_verdicts(world.log, [outcome(n, LIKED, v, now) for n, v in enumerate(verdicts)])
    await world.start(routes=followed(world))

    [route] = (await taste(world)).routes

    assert (route.learnt.verdicts, route.learnt.published) == (3, 1)


async def test_it_goes_by_todays_names_and_says_who_uses_it_and_who_borrows(world):
    await world.start(routes=followed(world))
    await give_verdicts(world)
    renamed = {"delivery": {"target": "renamed"}}
    targets = target(**renamed), target(id="new", learnFromReviews=ON, **renamed)
    await world.start(*targets, routes={"renamed": followed(world)["bot"]})

    [route] = (await taste(world)).routes
    [borrowed] = (await taste(world, target="new", route="bot")).routes
    mistyped = await taste(world, target="nwe")

    assert (route.route, route.used_by, route.track_record.forecasts) == ("renamed", ["new"], 20)
    assert (borrowed.judgement, borrowed.learnt.liked[0].name) == (BORROWED, LIKED)
    assert (mistyped.routes, len(mistyped.warnings)) == ([], 1)


async def test_a_prior_is_not_passed_off_as_a_sure_lesson(world):
    await give_verdicts(world)  # all the works have the same bookmark rate
    await world.start(routes=followed(world))

    [route] = (await taste(world)).routes

    [rate] = [each for each in route.learnt.measures if each.kind == "bookmark_rate"]
    assert (rate.certainty > 0.95, sureness(rate)) == (True, "mostly assumed")
    assert sureness(route.learnt.disliked[0]) == "sure (99%)"


async def test_the_api_and_the_pages_say_it_and_keep_a_tag_as_text(world):
    liked = "<b>sky</b>"
    world.env["PIXRELAY_READ_TOKEN"] = "read-token"
    await give_verdicts(world, liked=liked)
    work = world.add(tags=[TAG, liked], bookmarks=300, views=3000)
    await world.start(routes=followed(world), learnFromReviews=ON)
    slot_id = (await world.run()).slot_id

    async with api_client(world, "read-token") as client:
        [route] = (await client.get("/api/v1/taste?limit=1")).json()["routes"]
        paths = ("taste", f"slot?id={slot_id}", f"work?id={work.id}")
        page, *others = [(await client.get(f"/dashboard/{path}")).text for path in paths]

    lessons = (*route["learnt"]["liked"], *route["learnt"]["disliked"])
    assert [each["name"] for each in lessons] == [liked, DISLIKED]
    assert "&lt;b&gt;sky&lt;/b&gt;" in page
    assert "It orders the candidates of art." in page
    for each in others:
        assert "% likely: &lt;b&gt;sky&lt;/b&gt; was published 10 times in 10" in each
