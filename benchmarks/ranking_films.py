"""Replays the learnt ranking on film ratings, which stand in for verdicts on Pixiv works.

The data is GroupLens's: Harper and Konstan, "The MovieLens Datasets", 2015.
"""

import csv
from collections import Counter, defaultdict
from datetime import timedelta
from random import Random
from statistics import fmean

from benchmarks.rig import met_or_missed
from pixrelay_scheduler.selection.taste import Features, Taste, Verdict
from tests.support.channels import START

ROUNDS, OFFERED, SEEDS, ROUNDS_PER_DAY = 150, 20, range(3), 5
WINDOWS = {"1-100": slice(0, 100), "51-150": slice(50, 150)}
FILES = ("movies.csv", "ratings.csv")


def read_teams(folder):
    """Each person with 200 ratings is a team: a list of works, each with whether it is accepted."""
    with (folder / "movies.csv").open(encoding="utf-8-sig", newline="") as file:
        tags = {
            row["movieId"]: (*row["genres"].split("|"), f"{row['title'].strip()[-5:-2]}0s")
            for row in csv.DictReader(file)
        }
    ratings, views, likes = defaultdict(list), Counter(), Counter()
    with (folder / "ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            film, liked = row["movieId"], float(row["rating"]) >= 4
            ratings[int(row["userId"])].append((film, liked))
            views[film] += 1
            likes[film] += liked
    return {
        user: [  # the team's own rating is not in the counts
            (Features(tags=tags[film], bookmarks=likes[film] - liked, views=views[film] - 1), liked)
            for film, liked in own
        ]
        for user, own in ratings.items()
        if len(own) >= 200
    }


def refusing_a_tag(team):
    """The team also rejects the tag that is nearest to 30% of its works."""
    counts = Counter(tag for work, _ in team for tag in work.tags)
    tag = min(sorted(counts), key=lambda each: abs(counts[each] - 0.3 * len(team)))
    return [(work, liked and tag not in work.tags) for work, liked in team]


def bookmark_rate(work):
    return (work.bookmarks + 2.5) / (work.views + 5)


def replay(team, seed, order):
    """Each round offers works that were not picked before. Only the pick's verdict is learnt."""
    taste, dice, picked, rejected = Taste(), Random(seed), set(), []
    for number in range(ROUNDS):
        now = START + timedelta(days=number / ROUNDS_PER_DAY)
        drawn = dice.sample(range(len(team)), OFFERED + number)
        offer = [index for index in drawn if index not in picked][:OFFERED]
        works = [team[index][0] for index in offer]
        if order == "rate":
            pick = offer[works.index(max(works, key=bookmark_rate))]
        else:  # with no verdicts, the model ranks by popularity
            pick = offer[taste.rank(works, target_id="films", routes=["team"], now=now)[0].index]
        picked.add(pick)
        work, liked = team[pick]
        rejected.append(not liked)
        if order == "learnt":
            outcome = "published" if liked else "rejected"
            taste.learn(
                Verdict(work=work, outcome=outcome, target_id="films", route="team", at=now)
            )
    return rejected


def rejections(teams, order):
    """By window, each team's rejections as a mean over the seeds."""
    runs = [[replay(team, f"{user}/{n}", order) for n in SEEDS] for user, team in teams.items()]
    return {
        name: [fmean(sum(each[window]) for each in own) for own in runs]
        for name, window in WINDOWS.items()
    }


def compare(title, teams, fewer):
    """The bookmark rate alone shows how much of the gain needs no learning."""
    popular, by_rate, learnt = (rejections(teams, each) for each in ("popular", "rate", "learnt"))
    print(f"{title}, {len(teams)} teams: rejections in 100 picks, by popularity and learnt")
    for name in WINDOWS:
        before, after = fmean(popular[name]), fmean(learnt[name])
        gain = 1 - after / before
        target = f"target {fewer:.0%}: {met_or_missed(gain >= fewer)}"
        print(f"  rounds {name}: {before:.1f} and {after:.1f}, {gain:.1%} fewer ({target})")
        worse = fmean(new > old for old, new in zip(popular[name], learnt[name], strict=True))
        print(f"    teams worse off: {worse:.1%} (15% at most: {met_or_missed(worse <= 0.15)})")
        print(f"    by the bookmark rate alone: {fmean(by_rate[name]):.1f}", flush=True)


def report(folder, users):
    remainder = {"even": 0, "odd": 1}[users]
    teams = {user: team for user, team in read_teams(folder).items() if user % 2 == remainder}
    refusing = {user: refusing_a_tag(team) for user, team in teams.items()}
    compare(f"Film ratings by the {users} users", teams, 0.15)
    compare("The same with one tag refused", refusing, 0.30)
