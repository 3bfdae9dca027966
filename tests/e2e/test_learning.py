"""Reviewers in the real TelePost reject one tag, and later slots avoid it."""

import re

from pixrelay_shared.events.outcome import DeliveryOutcome, ReviewOutcome
from tests.support.deployment import target
from tests.support.verdicts import DISLIKED, LIKED, ON
from tests.support.waiting import wait_until

REVIEWED = 6


def test_later_slots_avoid_a_rejected_tag_although_it_is_more_popular(deployment, pixiv, telepost):
    tags = {}

    def post(number):
        for n, tag in enumerate([DISLIKED, LIKED] * (number // 2)):
            bookmarks = 300 + 20 * n + 250 * (tag == DISLIKED)
            details = {"bookmarks": bookmarks, "views": 10 * bookmarks, "size": (32, 32)}
            work = pixiv.add_illust(tags=["landscape", tag], author_id=len(tags) + 1, **details)
            tags[work.id] = tag

    def configure(limit, **keys):
        popular = target(sort="popular_desc", limit=limit)
        deployment.configure(telepost.route(followReviews=ON), targets=[popular], **keys)

    post(REVIEWED)
    configure(REVIEWED)
    deployment.start("delivery")
    deployment.json("run")
    wait_until(lambda: len(telepost.cards()) == len(deployment.events(DeliveryOutcome)) == REVIEWED)
    for sent in deployment.events(DeliveryOutcome):
        action = "approve" if tags[sent.work.id] == LIKED else "reject"
        telepost.press(action, review_id=int(sent.remote_id))
    wait_until(lambda: len(deployment.events(ReviewOutcome)) == REVIEWED)

    post(8)
    configure(1, learnFromReviews=ON)
    slots = [deployment.json("run") for _ in range(2)]

    assert [tags[slot["targets"][0]["works"][0]["id"]] for slot in slots] == [LIKED, LIKED]
    explained = deployment.cli("explain", slots[0]["slot_id"]).stdout
    assert re.search(rf"\d+% likely: {LIKED} was published 3 times in 3", explained), explained
    assert re.search(rf"It overtook .* likely: {DISLIKED} was published 0 times in 3", explained)
