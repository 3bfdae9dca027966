"""Synthetic channels for the learnt ranking: works like Pixiv's, and reviewers with a known taste.

Artists and tags have long tails, counts grow with a work's age, and verdicts come up to three days
late. The numbers are invented: none is fitted to Pixiv.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from random import Random

from pixrelay_scheduler.selection.taste import Features, Taste, Verdict

START = datetime(2026, 1, 1, tzinfo=UTC)
SEARCHED = "風景"  # every work has it
STAR = 1  # the artist who posts most
STYLE = "水彩"  # on a quarter of the works
OTHER_STYLE = "油彩"  # on another quarter


def long_tail(size, offset):
    return list(accumulate(1 / (rank + offset) for rank in range(size)))


class Supply:
    """Makes works. An artist has a following, a level of skill and some habitual tags."""

    def __init__(self, seed, *, artists=2000, tags=5000, scale=1.0):
        self._seed, self._scale, self._dice = seed, scale, Random(f"works {seed}")
        self._artist_odds, self._tag_odds = long_tail(artists, 4), long_tail(tags, 5)
        self._artists = {}

    def _draw(self, dice, odds, count):
        return dice.choices(range(1, len(odds) + 1), cum_weights=odds, k=count)

    def work(self):
        """A work, and its quality, which shows only through its counts."""
        dice = self._dice
        (artist,) = self._draw(dice, self._artist_odds, 1)
        if artist not in self._artists:
            own = Random(f"artist {self._seed} {artist}")
            fame, skill = (0, 0) if artist == STAR else (own.gauss(0, 1), own.gauss(0, 0.7))
            self._artists[artist] = fame, skill, self._draw(own, self._tag_odds, 3)
        fame, skill, habits = self._artists[artist]
        quality, age = skill + dice.gauss(0, 0.7), dice.uniform(2, 72)
        reach = math.exp(8 + fame + 0.4 * quality + dice.gauss(0, 0.5)) * age / (age + 24)
        views = 1 + int(reach * self._scale)
        rate = 1 / (1 + math.exp(2.2 - 0.3 * quality - dice.gauss(0, 0.4)))
        numbers = habits + self._draw(dice, self._tag_odds, dice.randint(1, 5))
        style = dice.choice([[STYLE], [OTHER_STYLE], [], []])
        features = Features(
            tags=tuple(dict.fromkeys([SEARCHED, *style, *(f"タグ{n}" for n in numbers)])),
            artist_id=artist,
            artist=f"artist {artist}",
            bookmarks=int(views * rate + dice.random()),
            views=views,
            age_hours=age,
            pages=dice.choice([1, 1, 1, 2, 4, 12]),
        )
        return features, quality


@dataclass
class Team:
    """Reviewers who publish a work if the sum of their likings, and some noise, is above zero."""

    seed: int
    likes: dict = field(default_factory=dict)
    """By tag or artist's id. The others get a small liking at random."""
    quality: float = 0.5
    fame: float = 0.0
    whims: float = 1.0

    def _liking(self, mark):
        if mark not in self.likes:
            spread = 0.2 if isinstance(mark, str) else 0.4
            whim = Random(f"liking {self.seed} {mark}").gauss(0, spread * self.whims)
            self.likes[mark] = 0 if mark == SEARCHED else whim
        return self.likes[mark]

    def publishes(self, work, quality, dice):
        score = sum(map(self._liking, (work.artist_id, *work.tags))) + self.quality * quality
        if self.fame:
            score += self.fame * (math.log1p(work.bookmarks) - 7)
        return score - 0.3 + dice.gauss(0, 1) > 0


def run(teams, *, order="learnt", per_day=4, offered=60, scale=1.0):
    """Pick works for a day with each of `teams`, and return each with whether it was published.

    The order is `learnt`, `popular`, or `greedy`, which is by chance with no care for variety.
    """
    seed = teams[0].seed
    supply, dice, taste = Supply(seed, scale=scale), Random(seed), Taste()
    waiting, sent = [], []
    for day, team in enumerate(teams):
        now = START + timedelta(days=day)
        for verdict in sorted((each for each in waiting if each.at <= now), key=lambda v: v.at):
            taste.learn(verdict)
        waiting = [each for each in waiting if each.at > now]
        works, qualities = zip(*(supply.work() for _ in range(offered)), strict=True)
        routes = [] if order == "popular" else ["bot"]
        ranking = taste.rank(works, target_id="daily", routes=routes, now=now)
        if order == "greedy":
            ranking.sort(key=lambda each: -each.chance)
        for pick in ranking[:per_day]:
            work = works[pick.index]
            is_published = team.publishes(work, qualities[pick.index], dice)
            outcome = "published" if is_published else "rejected"
            at = now + timedelta(hours=dice.uniform(1, 72))
            waiting.append(
                Verdict(work=work, outcome=outcome, target_id="daily", route="bot", at=at)
            )
            sent.append((work, is_published))
    return sent


def rejected(sent):
    return sum(not is_published for _, is_published in sent) / len(sent)


def share_with(tag, sent):
    return sum(tag in work.tags for work, _ in sent) / len(sent)


def top_artist_share(sent):
    return max(Counter(work.artist_id for work, _ in sent).values()) / len(sent)


def top_tag_share(sent):
    counts = Counter(tag for work, _ in sent for tag in work.tags if tag != SEARCHED)
    return max(counts.values()) / len(sent)
