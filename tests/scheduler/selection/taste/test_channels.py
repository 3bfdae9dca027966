"""The model's picks over months, on synthetic channels whose verdicts come late."""

import pytest

from tests.support.channels import (
    OTHER_STYLE,
    STAR,
    STYLE,
    Team,
    run,
    share_with,
    top_artist_share,
    top_tag_share,
)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_a_refused_tag_is_avoided_whatever_the_scale_of_counts(scale):
    sent = run([Team(0, {STYLE: -3})] * 50, scale=scale)

    assert share_with(STYLE, sent[100:]) < 0.08  # a quarter of the works have it


def test_the_picks_follow_when_the_taste_changes():
    before, after = Team(0, {STYLE: 1.5, OTHER_STYLE: -3}), Team(0, {STYLE: -3, OTHER_STYLE: 1.5})

    sent = run([before] * 60 + [after] * 60)

    assert share_with(STYLE, sent[160:240]) > 0.45
    assert share_with(OTHER_STYLE, sent[160:240]) < 0.05
    assert share_with(STYLE, sent[400:]) < 0.05
    assert share_with(OTHER_STYLE, sent[400:]) > 0.45


@pytest.mark.parametrize(
    ("loved", "share", "most"), [(STAR, top_artist_share, 0.25), (STYLE, top_tag_share, 0.8)]
)
def test_a_channel_does_not_narrow_to_what_its_reviewers_love(loved, share, most):
    days = [Team(0, {loved: 3}, quality=0)] * 80

    guarded, greedy = run(days, per_day=2), run(days, per_day=2, order="greedy")

    assert share(guarded[80:]) <= most < share(greedy[80:])
