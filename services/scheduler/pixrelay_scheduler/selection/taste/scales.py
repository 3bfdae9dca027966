"""Puts a work's numbers on the scale of the works that its target has had reviewed.

One setting then suits a ranking with 10,000 bookmarks a work and a novel tag with 10.
"""

import math

from msgspec import Struct

from pixrelay_scheduler.selection.taste.features import Features
from pixrelay_scheduler.selection.taste.results import Measure

_MEMORY = 200  # works
_GUESS_WORTH = 20  # the works that a first guess at a spread or a slope counts for
_FURTHEST = 4.0  # standard deviations
_GROWTH = 0.5  # the first guess: popularity grows with the square root of age
_SMOOTHING = 0.05
_LEAST_VIEWS = 2
_DOUBT = 0.5


class _Scale(Struct):
    """The running mean and variance of a number."""

    guessed_variance: float
    count: int = 0
    mean: float = 0.0
    variance: float = 0.0

    def add(self, value: float) -> None:
        self.count = min(self.count + 1, _MEMORY)
        gap = value - self.mean
        self.mean += gap / self.count
        self.variance += (gap * (value - self.mean) - self.variance) / self.count

    def blend(self, seen: float, guessed: float) -> float:
        return (seen * self.count + guessed * _GUESS_WORTH) / (self.count + _GUESS_WORTH)

    def standardise(self, value: float) -> float:
        """Return the distance from the mean. An outlier is drawn in, but keeps its order."""
        if not self.count:
            return 0.0
        distance = (value - self.mean) / math.sqrt(self.blend(self.variance, self.guessed_variance))
        return _FURTHEST * math.tanh(distance / _FURTHEST)


class Scales:
    """One target's scales. All are of logarithms, so only ratios matter."""

    def __init__(self) -> None:
        self._scales: dict[Measure, _Scale] = {
            "popularity": _Scale(2.25),
            "bookmark_rate": _Scale(0.5),
            "age": _Scale(1.0),
            "pages": _Scale(1.0),
        }
        self._views = _Scale(1.0)
        self._aged_popularity = _Scale(1.0)
        self._covariance = 0.0  # of popularity and age

    def add(self, work: Features) -> None:
        values, age = self._values(work), self._scales["age"]
        if work.views:
            self._views.add(math.log(work.views))
        if "age" in values and "popularity" in values:
            popularity, aged = math.log1p(work.popularity), self._aged_popularity
            aged.add(popularity)
            product = (values["age"] - age.mean) * (popularity - aged.mean)
            self._covariance += (product - self._covariance) / aged.count
        for measure, value in values.items():
            self._scales[measure].add(value)

    def measure(self, work: Features, *, is_counted: bool = False) -> list[tuple[Measure, float]]:
        """Return each number that is known of the work, in standard deviations from the usual.

        With `is_counted`, no bookmarks and no views mean just that, and not that they are unknown.
        """
        values = self._values(work, is_counted).items()
        return [(name, self._scales[name].standardise(value)) for name, value in values]

    def _values(self, work: Features, is_counted: bool = False) -> dict[Measure, float]:
        values: dict[Measure, float] = {}
        head_start = 0.0
        if work.age_hours is not None:
            values["age"] = math.log1p(work.age_hours)
            head_start = self._head_start(values["age"])
        if work.popularity or is_counted:
            values["popularity"] = math.log1p(work.popularity * work.boost) - head_start
        if work.views or (is_counted and not work.bookmarks):
            values["bookmark_rate"] = self._log_odds(min(work.bookmarks, work.views), work.views)
        if work.pages:
            values["pages"] = math.log(work.pages)
        return values

    def _head_start(self, age: float) -> float:
        """Return how much more popular than usual a work is for being this old."""
        ages = self._scales["age"]
        if not ages.count:
            return 0.0
        slope = ages.blend(self._covariance, _GROWTH) / ages.blend(ages.variance, 1)
        return min(max(slope, 0), 1) * (age - ages.mean)

    def _log_odds(self, bookmarks: int, views: int) -> float:
        """Return the odds that a viewer bookmarks the work.

        Three bookmarks in five views prove little. So every work is given some more views, a
        twentieth of the usual number, at a rate somewhat below the usual one.
        """
        rates = self._scales["bookmark_rate"]
        rate = 1 / (1 + math.exp(min(_DOUBT - rates.mean, 10))) if rates.count else 0.5
        added = _LEAST_VIEWS + _SMOOTHING * math.exp(self._views.mean)
        return math.log((bookmarks + added * rate) / (views - bookmarks + added * (1 - rate)))
