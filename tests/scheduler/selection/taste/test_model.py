"""The fold over verdicts, its rankings, and what it says of itself."""

import math
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pixrelay_scheduler.selection.taste import Features, Taste, Verdict, features_of
from pixrelay_shared.events.scan import Crowding
from pixrelay_shared.events.values import WorkSummary
from tests.support.channels import START


def work(*tags, bookmarks=100, **details):
    return Features(**{"tags": tags, "bookmarks": bookmarks, "views": 10 * bookmarks} | details)


def teach(taste, *turns, times=10, target_id="art", route="bot", at=START):
    """Each turn is a work and its outcome."""
    for each, outcome in turns * times:
        taste.learn(Verdict(work=each, outcome=outcome, target_id=target_id, route=route, at=at))
    return taste


def taught(liked, disliked, taste=None, **options):
    return teach(taste or Taste(), (liked, "published"), (disliked, "rejected"), **options)


def rank(taste, *works, target_id="art", routes=("bot",), now=START):
    return taste.rank(works, target_id=target_id, routes=routes, now=now)


def order(taste, *works, **options):
    return [each.index for each in rank(taste, *works, **options)]


def chance(taste, one, **options):
    return rank(taste, one, **options)[0].chance


WATER, PHOTO = work("水彩"), work("写真")


def test_a_summary_gives_normalised_tags_and_an_age():
    summary = WorkSummary(
        id=1, type="novel", tags=("ＢＬＵＥ", "blue ", " ", "空"), created=START, bookmarks=-1
    )

    features = features_of(summary, START + timedelta(days=2))

    assert features == Features(tags=("blue", "空"), age_hours=48)
    assert features_of(summary, START - timedelta(days=1)).age_hours == 0
    assert features_of(replace(summary, created=None), START).age_hours is None


def test_with_no_verdicts_on_its_routes_it_ranks_by_popularity():
    taste = taught(WATER, PHOTO, route="another")
    works = work("水彩", bookmarks=5), work("写真", views=10**5), PHOTO, work(bookmarks=60, boost=2)

    assert order(taste, *works) == [1, 3, 2, 0]


@pytest.mark.parametrize("outcome", ["rejected", "refetched"])
def test_a_refused_tag_loses_although_it_is_more_popular(outcome):
    taste = teach(Taste(), (WATER, "published"), (PHOTO, outcome), times=3)

    assert order(taste, work("写真", bookmarks=1000), WATER) == [1, 0]


@pytest.mark.parametrize(
    ("kind", "liked", "disliked"),
    [
        ("artist", work(artist_id=1), work(artist_id=2)),
        ("pages", work(pages=1), work(pages=30)),
        ("age", Features(age_hours=900), Features(age_hours=2)),
        ("bookmark_rate", work(views=5000), work(views=300)),
        ("popularity", Features(bookmarks=10), Features(bookmarks=1000)),
    ],
)
def test_each_trait_is_learnt_and_named(kind, liked, disliked):
    taste = taught(liked, disliked, times=30)

    first, second = rank(taste, disliked, liked)

    assert first.index == 1
    assert first.chance > 0.7 > 0.3 > second.chance
    assert (first.terms[0].kind, first.terms[0].published, first.terms[0].reviewed) == (
        kind,
        20,
        20,
    )


def test_a_term_counts_the_last_twenty_verdicts():
    taste = teach(Taste(), (WATER, "published"), times=9)
    teach(taste, (WATER, "rejected"), times=1)
    [term] = rank(taste, WATER)[0].terms
    assert (term.name, term.published, term.reviewed) == ("水彩", 9, 10)

    teach(taste, (WATER, "rejected"), times=15)

    [term] = rank(taste, WATER)[0].terms
    assert (term.published, term.reviewed) == (4, 20)


def test_a_young_work_needs_fewer_bookmarks():
    young, old = work(bookmarks=100, age_hours=3), work(bookmarks=1000, age_hours=300)
    taste = teach(taught(young, old), (young, "rejected"), (old, "published"))

    assert order(taste, old, replace(young, bookmarks=500, views=5000)) == [1, 0]


def test_a_few_views_prove_no_bookmark_rate_and_none_rank_last():
    taste = taught(work(bookmarks=1000), work(bookmarks=1000))

    assert order(taste, Features(), work(bookmarks=4, views=5), work(bookmarks=900)) == [2, 1, 0]


def test_a_verdict_without_counts_teaches_only_its_tags():
    taste = taught(Features(tags=("水彩",)), Features(tags=("写真",)))

    assert taste.learnt("bot", now=START).measures == ()
    assert order(taste, PHOTO, WATER, work("水彩", bookmarks=200)) == [2, 1, 0]


def test_old_verdicts_fade():
    taste = taught(WATER, PHOTO)

    chances = [chance(taste, PHOTO, now=START + timedelta(days=n)) for n in (0, 60, 120, 900)]

    assert chances == sorted(chances)
    assert chances[0] < 0.2
    assert chances[-1] == pytest.approx(0.5, abs=0.01)


def test_a_new_target_borrows_from_its_route_on_a_scale_of_its_own():
    taste = taught(work("水彩", bookmarks=9000), work("写真", bookmarks=9000))
    works = work("写真", bookmarks=30), work("水彩", bookmarks=10), work("水彩", bookmarks=20)

    ranking = rank(taste, *works, target_id="new")

    assert [each.index for each in ranking] == [2, 1, 0]
    assert ranking[0].chance > 0.6 > 0.3 > ranking[2].chance


def test_two_targets_of_a_route_may_disagree():
    taste = Taste()
    for _ in range(30):
        taught(WATER, PHOTO, taste, times=1)
        taught(PHOTO, WATER, taste, times=1, target_id="photos")

    assert chance(taste, WATER) > 0.7 > 0.3 > chance(taste, PHOTO)
    assert chance(taste, WATER, target_id="photos") < 0.3
    assert [each.name for each in taste.learnt("bot", "photos", now=START).liked] == ["写真"]


def test_two_routes_give_the_mean_chance():
    taste = taught(PHOTO, WATER, taught(WATER, PHOTO), times=3, route="other")

    one, other = (chance(taste, WATER, routes=[name]) for name in ("bot", "other"))

    assert chance(taste, WATER, routes=["bot", "other", "new"]) == (one + other) / 2


def test_an_artist_yields_after_three_places():
    star = work(artist_id=1, artist="Aoi")
    taste = teach(taught(star, work(artist_id=2)), (WATER, "published"), (WATER, "rejected"))
    others = [work(artist_id=10 + n) for n in range(95)]

    ranking = rank(taste, *[star] * 5, *others)

    assert [each.index for each in ranking[:6]] == [0, 1, 2, 3, 5, 6]
    [held] = [each for each in ranking if each.index == 4]
    assert held.held_back == Crowding("artist", "Aoi", 4, 20)
    assert held.chance == ranking[0].chance


def test_a_crowded_tag_yields_to_a_fair_work_but_not_to_a_refused_one():
    taste = teach(taught(work("空"), PHOTO), (WATER, "published"), times=20)

    assert order(taste, WATER, work("空"))[0] == 1
    assert order(taste, WATER, PHOTO)[0] == 0


@pytest.mark.parametrize(("refused", "days", "first"), [(2, 0, 1), (3, 0, 0), (3, 61, 1)])
@pytest.mark.parametrize(
    "other", [work("風景", "写真"), work("風景", artist_id=7)], ids=["tag", "artist"]
)
def test_variety_stops_trying_what_was_refused_three_times_until_that_fades(
    other, refused, days, first
):
    liked = work("風景", "水彩")
    taste = teach(Taste(), (liked, "published"), times=20)
    teach(taste, (other, "rejected"), times=refused)
    tempting = replace(other, views=600)

    ranking = rank(taste, liked, tempting, tempting, now=START + timedelta(days=days))

    chances = {each.index: each.chance for each in ranking}
    assert chances[0] / 2 < chances[1] < chances[0]
    assert ranking[0].index == first


def test_a_tag_that_every_candidate_has_holds_nothing_back():
    taste = taught(work("風景", "水彩"), work("風景", "写真"))

    ranking = rank(taste, work("風景", "写真"), work("風景"), work("風景", "水彩"))

    assert [(each.index, each.held_back) for each in ranking] == [(2, None), (1, None), (0, None)]


def test_it_forgets_rare_names_before_a_refused_tag():
    taste = taught(WATER, PHOTO, Taste(most_weights=400))

    for n in range(1000):
        outcome = "published" if n % 2 else "rejected"
        teach(taste, (work(f"tag {n}", artist_id=n + 1), outcome), times=1)
        assert taste.weights <= 500

    assert [each.name for each in taste.learnt("bot", now=START, most=1).disliked] == ["写真"]


def test_it_says_what_it_has_learnt_and_grows_surer():
    early, late = (taught(WATER, PHOTO, times=n).learnt("bot", now=START) for n in (1, 15))

    [liked], [disliked] = late.liked, late.disliked
    assert (late.verdicts, late.published) == (30, 15)
    assert (liked.name, liked.published, liked.reviewed, disliked.name) == ("水彩", 15, 15, "写真")
    assert liked.chance > late.usual_chance > disliked.chance
    assert early.disliked[0].certainty < 0.8 < 0.95 < disliked.certainty


def test_a_forecast_is_made_before_its_verdict_is_learnt():
    taste = taught(WATER, PHOTO, times=3)
    forecast = chance(taste, PHOTO)
    before = taste.track_record("bot")

    teach(taste, (PHOTO, "published"), times=1)

    added = taste.track_record("bot").error * 7 - before.error * 6
    assert added == pytest.approx((1 - forecast) ** 2)


def test_the_track_record_sets_it_beside_plain_baselines():
    taste = taught(WATER, work("写真", bookmarks=500), times=50)

    record = taste.track_record("bot", "art")

    assert (record.forecasts, record.published, record.ordered_by_popularity) == (100, 50, 0)
    assert record.ordered > 0.95
    assert record.error < 0.1 < 0.25 < record.baseline_error
    assert record.bands[0].published == 0
    assert record.bands[-1].published == record.bands[-1].forecasts > 30
    assert taste.track_record("bot", "another") is taste.track_record("another") is None


COUNTS = st.sampled_from([0, 1, 50, 10**4, 2**63])
WORKS = st.builds(
    Features,
    tags=st.lists(st.sampled_from("abcde"), unique=True).map(tuple),
    artist_id=st.integers(0, 3),
    bookmarks=COUNTS,
    views=COUNTS,
    age_hours=st.none() | st.floats(0, 10**7),
    pages=st.none() | st.integers(1, 200),
)
TIMES = st.integers(-(10**4), 10**4).map(lambda days: START + timedelta(days=days))
VERDICTS = st.builds(
    Verdict, work=WORKS, target_id=st.sampled_from(["art", "new"]), route=st.just("bot"), at=TIMES
)


@settings(max_examples=50, deadline=None)
@given(st.lists(VERDICTS, max_size=8), st.lists(WORKS, max_size=5), TIMES)
def test_any_history_only_reorders_and_questions_change_nothing(verdicts, works, now):
    asked, unasked = Taste(), Taste()
    for verdict in verdicts * 5:
        rank(asked, *works, now=verdict.at)
        asked.learnt("bot", now=now)
        asked.learn(verdict)
        unasked.learn(verdict)

    ranking = rank(asked, *works, now=now)

    assert ranking == rank(unasked, *works, now=now)
    assert sorted(each.index for each in ranking) == list(range(len(works)))
    assert all(0 <= each.chance <= 1 for each in ranking)
    assert all(math.isfinite(term.effect) for each in ranking for term in each.terms)
