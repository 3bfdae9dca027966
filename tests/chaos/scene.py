"""What the run is about: the config, Pixiv's works, and Pixiv's moods."""

import time
from collections import Counter, deque
from datetime import timedelta

from pixrelay.simulator import Fault
from tests.support.chats import TYPES
from tests.support.deployment import schedule, target

BLOCKED_TAG = "sketch"
BLOCKED_ARTIST, _FOLLOWED, _ACCOUNT = 2000, (2001, 2002), 1000
BY_HAND = "by-hand"
"""A target, and a schedule of it that no clock fires."""
_TOPIC = {
    "mode": "topic",
    "tag": None,
    "topic": "meadow",
    "topicDiscovery": {"relatedTags": "never"},
    "topicProfile": {"primary": ["meadow"], "inventory": {"enabled": True}},
}
_FEED = {"tag": None, "startDate": "YESTERDAY"}
_TARGETS = {
    "search": target(),
    "pair": target(limit=2),
    "topic": target(**_TOPIC),
    "artists": target(**_FEED, mode="artists", userIds=list(_FOLLOWED)),
    "following": target(**_FEED, mode="following"),  # the same works, so the two compete
    "bookmarks": target(mode="bookmarks", tag=None, userId=_ACCOUNT),
    "novel": target(type="novel"),
    "scarce": target(tag="comet"),  # mostly empty, so that there are recover buttons to press
    "chats": target(tag="harbour", delivery={"targets": ["telepost", *TYPES]}),
}
_TURNS = [
    ["search", "chats"],
    ["scarce", "search"],
    ["topic", "artists"],
    ["pair", "following"],
    ["novel", "bookmarks"],
    ["topic", "search"],
]
_WITH_A_PAST = ("topic", "artists", "following")  # a reserve or a feed belongs to one target
_LATENCY_S = 0.1
_ERRORS = [
    Fault.status(500),
    Fault.status(503),
    Fault.disconnect(),
    Fault.cut(),
    Fault.raw("<html>", content_type="text/html"),
]


def configure(site, route, chats, subscription, slots):
    """One schedule for each slot. Returns their ids."""
    schedules, targets = [], {BY_HAND: target(BY_HAND, tag="landscape")}
    for n in range(slots):
        # A button works only for a target of one schedule.
        ids = {k: k if k in _WITH_A_PAST else f"{k}-{n}" for k in _TURNS[n % len(_TURNS)]}
        targets |= {id: _TARGETS[kind] | {"id": id} for kind, id in ids.items()}
        schedules.append(schedule(f"s{n}", targetIds=list(ids.values())))
    site.configure(
        route | {"followReviews": {"enabled": True}},
        schedules=[*schedules, schedule(BY_HAND, targetIds=[BY_HAND])],
        targets=[{k: v for k, v in each.items() if v is not None} for each in targets.values()],
        subscriptions=[subscription],
        blocklist={"tags": [BLOCKED_TAG]},
        nearDuplicates={"enabled": True},
        network={"retryDelay": 200},
        download={"retryDelay": 1000},
        delivery={"targets": chats, "outboxRetryBaseMs": 500, "outboxRetryMaxMs": 4000},
        schedulerRuntime={
            "resourceGovernance": {"pixivAccounts": {"default": {"maxConcurrency": 4}}}
        },
    )
    return [each["id"] for each in schedules]


class Artists:
    """They publish as the run goes on, and every search wants the newest work."""

    def __init__(self, pixiv, random, slots):
        self._pixiv, self._random, self._slots = pixiv, random, slots
        self.blocked, self.is_one_blocked = set(), False
        self.followed = []
        pixiv.follow(*_FOLLOWED)
        yesterday = pixiv.now - timedelta(days=1)
        self._topical = [
            pixiv.add_illust(tags=["meadow", "landscape"], created=yesterday, bookmarks=100 + n)
            for n in range(slots // 3 + 2)
        ]

    def publish(self, turn):
        pixiv = self._pixiv
        work = pixiv.add_illust(pages=self._random.choice([1, 1, 2, 3]))
        if "chats" in _TURNS[turn % len(_TURNS)]:
            pixiv.add_illust(tags=["harbour"], pages=self._random.choice([5, 5, 15]))
        if turn % 3 == 2:
            author = self._random.choice(_FOLLOWED)
            self.followed.append(pixiv.add_illust(tags=["portrait"], author_id=author))
        if turn % 6 == 4:
            pixiv.bookmark(work)
        if turn % 3 == 1 and self.is_one_blocked:
            self.blocked.add(pixiv.add_illust(author_id=BLOCKED_ARTIST).id)
        if turn % 4 == 0:
            pixiv.add_illust(page_bytes=1_500_000)  # several chunks in the file store
            pixiv.add_novel()
        if turn % 5 == 0:
            self.blocked.add(pixiv.add_illust(tags=["landscape", BLOCKED_TAG]).id)
        if turn % 7 == 0:
            pixiv.add_illust(page_bytes=work.page())  # a re-upload
        if turn == self._slots * 3 // 4:  # the topic's day is empty now, and its reserve serves
            for each in self._topical:
                each.created -= timedelta(days=2)

    def publish_a_scarce_work(self):
        self._pixiv.add_illust(tags=["comet"])


class Moods:
    """Slows each of Pixiv's answers, so that faults meet runs under way, and spoils some."""

    def __init__(self, pixiv):
        self.served = Counter()
        self._due = {"error": deque(), "cut": deque()}
        pixiv.inject(self._spoiling("error"), count=None)
        pixiv.inject(self._spoiling("cut"), path="/img", count=None)

    def fail(self, random):
        self._due["error"].extend([random.choice(_ERRORS)] * random.randint(1, 4))

    def cut(self, random):
        self._due["cut"].extend([Fault.cut()] * random.randint(1, 3))

    def _spoiling(self, kind):
        def respond(answer):
            time.sleep(_LATENCY_S)
            try:
                fault = self._due[kind].popleft()
            except IndexError:
                return answer()
            self.served[kind] += 1
            return fault.respond(answer)

        return Fault(respond)
