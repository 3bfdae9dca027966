"""The fold over verdicts, and the questions that it answers."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from datetime import datetime
from statistics import NormalDist, fmean

from msgspec import Struct

from pixrelay_scheduler.selection.taste.features import Features, Verdict
from pixrelay_scheduler.selection.taste.results import Kind, Learnt, Lesson, Ranked, Term
from pixrelay_scheduler.selection.taste.track_record import Forecast, TrackRecord, track_record

HALF_LIFE_DAYS = 90.0
_NORMAL = NormalDist()
_Key = tuple[Kind | None, str]


class _Weight(Struct):
    mean: float
    variance: float
    name: str = ""
    verdicts: tuple[bool, ...] = ()


class _Route:
    def __init__(self) -> None:
        self.weights: dict[_Key, _Weight] = {("popularity", ""): _Weight(0.25, 0.1, "high")}
        self.counts: Counter[tuple[str, bool]] = Counter()
        self.forecasts: deque[Forecast] = deque(maxlen=1000)
        self.centre = 0.0

    def inputs(self, work: Features) -> dict[_Key, float]:
        found: dict[_Key, float] = {("tag", tag): 1.0 for tag in work.tags}
        if work.artist_id:
            found["artist", str(work.artist_id)] = 1.0
        found["popularity", ""] = (math.log1p(work.popularity * work.boost) - self.centre) / 1.5
        return found | {(None, ""): 1.0}

    def score(self, work: Features) -> float:
        inputs = self.inputs(work).items()
        return sum(self.weights[key].mean * x for key, x in inputs if key in self.weights)


class Taste:
    """The tastes of every route's reviewers. Only `learn` changes it."""

    def __init__(self, *, half_life_days: float = HALF_LIFE_DAYS) -> None:
        self._routes: dict[str, _Route] = {}

    def learn(self, verdict: Verdict) -> None:
        """Take in the next verdict. The same verdicts in the same order give the same model."""
        route, work = self._routes.setdefault(verdict.route, _Route()), verdict.work
        is_published, seen = verdict.outcome == "published", route.counts.total()
        route.centre += (math.log1p(work.popularity) - route.centre) / (seen + 1)
        inputs, sign = route.inputs(work), 1 if is_published else -1
        for key in inputs:
            name = work.artist if key[0] == "artist" else key[1]
            route.weights.setdefault(key, _Weight(0, 0.2, name))
        spread = math.sqrt(1 + sum(route.weights[k].variance * x * x for k, x in inputs.items()))
        t = max(sign * route.score(work) / spread, -6)
        baseline = (sum(each.is_published for each in route.forecasts) + 1) / (min(seen, 1000) + 2)
        chance = _NORMAL.cdf(sign * t)
        route.forecasts.append(
            Forecast(verdict.target_id, chance, baseline, work.popularity, is_published)
        )
        route.counts[verdict.target_id, is_published] += 1
        v = _NORMAL.pdf(t) / _NORMAL.cdf(t)
        for key, x in inputs.items():
            weight = route.weights[key]
            share = x * weight.variance / spread
            weight.mean += sign * share * v
            weight.variance -= share * share * v * (v + t)
            weight.verdicts = (*weight.verdicts[-19:], is_published)

    def verdicts(self, routes: Sequence[str]) -> int:
        """Count the verdicts on these routes. With none, `rank` orders by popularity."""
        return sum(self._routes[name].counts.total() for name in routes if name in self._routes)

    def reviewed_targets(self) -> list[tuple[str, str]]:
        """List each route and target that has a verdict."""
        return sorted({(name, key[0]) for name, own in self._routes.items() for key in own.counts})

    def rank(
        self, works: Sequence[Features], *, target_id: str, routes: Sequence[str], now: datetime
    ) -> list[Ranked]:
        """Order a target's usable candidates, the one to try first at the front.

        A work's chance is the mean over the routes that have verdicts. Ties keep their order.
        """
        known = [self._routes[name] for name in routes if name in self._routes]
        if not known:
            order = sorted(range(len(works)), key=lambda n: -works[n].popularity * works[n].boost)
            return [Ranked(index, 0.5) for index in order]
        ranked = []
        for index, work in enumerate(works):
            terms = [
                Term(key[0], own.name, own.mean * x, sum(own.verdicts), len(own.verdicts))
                for key, x in known[0].inputs(work).items()
                if key[0] and (own := known[0].weights.get(key))
            ]
            terms.sort(key=lambda term: -abs(term.effect))
            chance = fmean(_NORMAL.cdf(route.score(work)) for route in known)
            ranked.append(Ranked(index, chance, tuple(terms[:3])))
        return sorted(ranked, key=lambda each: -each.chance)

    def learnt(
        self, route: str, target_id: str | None = None, *, now: datetime, most: int = 10
    ) -> Learnt:
        """Say what is believed of a route or one of its targets, with `most` likes and dislikes."""
        own = self._routes.get(route) or _Route()
        usual = own.weights[None, ""].mean if own.counts else 0
        lessons = [
            Lesson(
                kind=kind,
                name=weight.name,
                artist_id=int(key) if kind == "artist" else 0,
                chance=_NORMAL.cdf(usual + weight.mean),
                effect=weight.mean,
                certainty=_NORMAL.cdf(abs(weight.mean) / math.sqrt(weight.variance)),
                published=sum(weight.verdicts),
                reviewed=len(weight.verdicts),
            )
            for (kind, key), weight in own.weights.items()
            if kind and weight.verdicts
        ]
        named = sorted(lessons[1:], key=lambda each: -each.certainty)
        counts = [(key[1], n) for key, n in own.counts.items() if target_id in (None, key[0])]
        return Learnt(
            verdicts=sum(n for _, n in counts),
            published=sum(n for is_published, n in counts if is_published),
            usual_chance=_NORMAL.cdf(usual),
            measures=tuple(lessons[:1]),
            liked=tuple(each for each in named if each.effect > 0)[:most],
            disliked=tuple(each for each in named if each.effect < 0)[:most],
        )

    def track_record(self, route: str, target_id: str | None = None) -> TrackRecord | None:
        """Judge the route's last 1,000 forecasts, or those of them that were for one target."""
        forecasts = self._routes[route].forecasts if route in self._routes else ()
        return track_record([each for each in forecasts if target_id in (None, each.target_id)])
