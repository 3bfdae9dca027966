import pytest

from tests.shared.config.builders import delivering, search

ON, OFF = {"learnFromReviews": {"enabled": True}}, {"learnFromReviews": {"enabled": False}}
FOLLOWED = {"url": "http://telepost.invalid/api/v1/submissions", "followReviews": {"enabled": True}}
FEED = {"id": "new", "tag": None, "mode": "following"}


@pytest.mark.parametrize(
    ("top", "own", "learns"),
    [
        ({}, {}, False),
        (ON, {}, True),
        ({"targetDefaults": ON}, {}, True),
        ({}, ON, True),
        (ON, OFF, False),
        (ON | {"targetDefaults": OFF}, {}, False),
        (OFF | {"targetDefaults": OFF}, ON, True),
        (ON, FEED, False),
    ],
)
def test_the_nearest_switch_decides(load, top, own, learns):
    config = load(delivering(FOLLOWED, own) | top).config

    assert config.learns(config.targets[0]) is learns


@pytest.mark.parametrize(
    ("config", "path", "words"),
    [
        (delivering() | ON, "learnFromReviews.enabled", "needs followReviews"),
        (delivering(target=ON), "targets[0].learnFromReviews.enabled", "needs followReviews"),
        ({"targets": [search(**ON)]}, "targets[0].learnFromReviews.enabled", "only downloads"),
        (delivering(FOLLOWED, FEED | ON), "targets[0].learnFromReviews", "is ignored"),
        (delivering(FOLLOWED, FEED) | ON, "learnFromReviews.enabled", "applies to no target"),
    ],
)
def test_a_switch_that_can_learn_nothing_draws_one_warning(warnings, config, path, words):
    [(where, message)] = warnings(config).items()

    assert where == path
    assert words in message


def test_with_followed_reviews_there_is_no_warning(warnings):
    assert warnings(delivering(FOLLOWED) | ON) == {}
