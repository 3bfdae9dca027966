"""The fold over verdicts, and the questions that it answers."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from datetime import datetime
from functools import partial

from pixrelay_scheduler.selection.scoring import popularity
from pixrelay_scheduler.selection.taste.features import Features, Verdict
from pixrelay_scheduler.selection.taste.results import Learnt, Ranked
from pixrelay_scheduler.selection.taste.reviewers import Reviewers
from pixrelay_scheduler.selection.taste.track_record import TrackRecord, track_record
from pixrelay_scheduler.selection.taste.variety import varied

HALF_LIFE_DAYS = 60.0
MOST_WEIGHTS = 30_000
_VERDICTS_PER_TRIM = 50


class Taste:
    """The tastes of every route's reviewers. Only `learn` and `hand_over` change it."""

    def __init__(
        self, *, half_life_days: float = HALF_LIFE_DAYS, most_weights: int = MOST_WEIGHTS
    ) -> None:
        self._half_life_s = half_life_days * 86_400
        self._most_weights = most_weights
        self._routes: dict[str, Reviewers] = {}
        self._verdicts = 0

    def learn(self, verdict: Verdict) -> None:
        """Take in the next verdict. The same verdicts in the same order give the same model."""
        if verdict.route not in self._routes:
            self._routes[verdict.route] = Reviewers()
        time = self._time(verdict.at)
        self._routes[verdict.route].learn(verdict, time)
        self._verdicts += 1
        if self._verdicts % _VERDICTS_PER_TRIM == 0 and self.weights > self._most_weights:
            self._trim(time)

    def hand_over(self, predecessors: Mapping[str, str]) -> None:
        """Give each of these routes a copy of its predecessor's taste, in place of its own."""
        self._routes |= {
            route: deepcopy(self._routes[former]) for route, former in predecessors.items()
        }

    @property
    def weights(self) -> int:
        """The number of weights that are kept for tags and artists."""
        return sum(len(table) for route in self._routes.values() for table in route.tables)

    def verdicts(self, routes: Sequence[str]) -> int:
        """Count the verdicts on these routes. With none, `rank` orders by popularity."""
        return sum(route.verdicts for route in self._known(routes))

    def reviewed_targets(self) -> list[tuple[str, str]]:
        """List each route and target that has a verdict."""
        return sorted((name, each) for name, own in self._routes.items() for each in own.targets)

    def rank(
        self,
        works: Sequence[Features],
        *,
        target_id: str,
        routes: Sequence[str],
        now: datetime,
        with_terms: bool = True,
    ) -> list[Ranked]:
        """Order a target's usable candidates, the one to try first at the front.

        A work's chance is the mean over the routes that have verdicts. Its terms are those of the
        route that knows the target best. Ties go by popularity, and then keep their order.
        """
        popular = sorted(range(len(works)), key=lambda n: -popularity(works[n]) * works[n].boost)
        if not (known := self._known(routes)):
            return [Ranked(index, 0.5) for index in popular]
        known.sort(
            key=lambda own: -own.targets[target_id].verdicts if target_id in own.targets else 0
        )
        works, time = [works[index] for index in popular], self._time(now)
        judged = [
            list(route.judge(works, target_id, time, with_terms=with_terms and route is known[0]))
            for route in known
        ]
        chances, *others = ([chance for chance, _ in own] for own in judged)
        if others:
            chances = [sum(each) / len(known) for each in zip(chances, *others, strict=True)]
        target = known[0].targets.get(target_id)
        recent, is_refused = target.recent if target else (), partial(known[0].refuses, time=time)
        return [
            Ranked(popular[n], chances[n], judged[0][n][1], held_back)
            for n, held_back in varied(works, chances, recent, is_refused)
        ]

    def learnt(
        self, route: str, target_id: str | None = None, *, now: datetime, most: int = 10
    ) -> Learnt:
        """Say what is believed of a route or one of its targets, with `most` likes and dislikes."""
        return self._routes.get(route, Reviewers()).learnt(target_id, self._time(now), most)

    def track_record(self, route: str, target_id: str | None = None) -> TrackRecord | None:
        """Judge the route's last 1,000 forecasts, or those of them that were for one target."""
        forecasts = self._routes[route].forecasts if route in self._routes else ()
        return track_record([each for each in forecasts if target_id in (None, each.target_id)])

    def _known(self, routes: Sequence[str]) -> list[Reviewers]:
        return [self._routes[name] for name in routes if name in self._routes]

    def _time(self, moment: datetime) -> float:
        return moment.timestamp() / self._half_life_s

    def _trim(self, time: float) -> None:
        """Forget the weights with the least evidence left, and keep three quarters of the limit."""
        tables = [table for route in self._routes.values() for table in route.tables]
        evidence = [
            [each.precision * each.kept_at(time) for each in table.values()] for table in tables
        ]
        least = sorted(each for own in evidence for each in own)[-self._most_weights * 3 // 4 - 1]
        for table, own in zip(tables, evidence, strict=True):
            for key, left in zip(list(table), own, strict=True):
                if left <= least:
                    del table[key]
