"""How good the learnt ranking is: on synthetic channels, and on film ratings if they are given.

python -m benchmarks.ranking [MOVIELENS_FOLDER [even|odd]]

Tune on the odd users only. The even ones are for the figures that are reported.
"""

import sys
from pathlib import Path
from statistics import fmean

from benchmarks import ranking_films
from tests.support import channels
from tests.support.channels import OTHER_STYLE, STAR, STYLE, Team, rejected, run, share_with

SEEDS = range(100, 105)  # the model was tuned on others
DAYS = 100
TEAMS = {
    "have mild likings": lambda seed: Team(seed),
    "refuse a tag": lambda seed: Team(seed, {STYLE: -3}),
    "love a tag": lambda seed: Team(seed, {STYLE: 3}),
    "love an artist": lambda seed: Team(seed, {STAR: 3}),
    "go by fame, not quality": lambda seed: Team(seed, quality=0, fame=0.5),
    "decide at random": lambda seed: Team(seed, quality=0, whims=0),
}
HOW_TO_GET_IT = """\
Download ml-latest-small from https://grouplens.org/datasets/movielens/ (it is for
non-commercial use), unpack it, and run: python -m benchmarks.ranking FOLDER"""


def runs(team, **options):
    return [run([TEAMS[team](seed)] * DAYS, **options) for seed in SEEDS]


def row(title, each_run):
    figures = (
        fmean(rejected(sent[:100]) for sent in each_run),
        fmean(rejected(sent[200:]) for sent in each_run),
        fmean(channels.top_artist_share(sent[200:]) for sent in each_run),
        fmean(channels.top_tag_share(sent[200:]) for sent in each_run),
    )
    print(f"  {title:<30}" + "".join(f"{each:>12.0%}" for each in figures), flush=True)


def synthetic():
    print(f"Synthetic channels: {len(SEEDS)} of each kind, 4 picks among 60 works on {DAYS} days")
    print(f"{'rejected':>44}{'rejected':>12}{'top artist':>12}{'top tag':>12}")
    print(f"{'1-100':>44}" + f"{'201-400':>12}" * 3)
    for team in TEAMS:
        print(f"Reviewers who {team}")
        row("by popularity", runs(team, order="popular"))
        row("learnt", runs(team))
        if team.startswith("love"):
            row("learnt, without the guard", runs(team, order="greedy"))
        if team == "refuse a tag":
            row("learnt, counts 100 times less", runs(team, scale=0.01))
            row("learnt, counts 100 times more", runs(team, scale=100))


def drift():
    print("After 360 picks, reviewers swap the tag they love for the one they refuse")
    before, after = {STYLE: 1.5, OTHER_STYLE: -3}, {STYLE: -3, OTHER_STYLE: 1.5}
    each_run = [run([Team(n, {**before})] * 90 + [Team(n, {**after})] * 50) for n in SEEDS]
    starts = range(-40, 200, 40)
    print(f"  {'40 picks from':<14}" + "".join(f"{start:>+6}" for start in starts))
    for title, tag in (("the old tag", STYLE), ("the new tag", OTHER_STYLE)):
        shares = (fmean(share_with(tag, sent[360 + n :][:40]) for sent in each_run) for n in starts)
        print(f"  {title:<14}" + "".join(f"{share:>6.0%}" for share in shares))


def main(folder=None, users="even", *others):
    if others or users not in ("even", "odd"):
        sys.exit(__doc__)
    if folder is None:
        print(f"The part on film ratings needs their folder, and is left out.\n{HOW_TO_GET_IT}\n")
    elif missing := [name for name in ranking_films.FILES if not Path(folder, name).is_file()]:
        sys.exit(f"{folder} has no {' and no '.join(missing)}.\n{HOW_TO_GET_IT}")
    else:
        ranking_films.report(Path(folder), users)
    synthetic()
    drift()


if __name__ == "__main__":
    main(*sys.argv[1:])
