"""Puts a work's numbers on the scale of the works that its target has had reviewed.

One setting then suits a ranking with 10,000 bookmarks a work and a novel tag with 10.
"""

import math

from msgspec import Struct

from pixrelay_scheduler.selection.scoring import popularity
from pixrelay_scheduler.selection.taste.features import Features
from pixrelay_scheduler.selection.taste.results import Measure

_MEMORY = 200  # works
_GUESS_WORTH = 20  # the works that a first guess at a spread or a slope counts for
_FURTHEST = 4.0  # standard deviations
_GROWTH = 0.5  # the first guess: popularity grows with the square root of age

# Three bookmarks in five views prove little. So every work is given some more views, at a
# bookmark rate somewhat below the usual one.
_ADDED_VIEWS = 2
_ADDED_SHARE = 0.05  # of the usual number of views
_DOUBT = 0.5  # in log odds


class _Scale(Struct):
    """The running mean and variance of a number."""

    guessed_variance: float = 1.0
    count: int = 0
    mean: float = 0.0
    variance: float = 0.0
    per_deviation: float = 0.0

    def add(self, value: float) -> None:
        self.count = min(self.count + 1, _MEMORY)
        gap = value - self.mean
        self.mean += gap / self.count
        self.variance += (gap * (value - self.mean) - self.variance) / self.count
        self.per_deviation = 1 / math.sqrt(self.blend(self.variance, self.guessed_variance))

    def blend(self, seen: float, guessed: float) -> float:
        return (seen * self.count + guessed * _GUESS_WORTH) / (self.count + _GUESS_WORTH)


class Scales:
    """One target's scales. All are of logarithms, so only ratios matter."""

    def __init__(self) -> None:
        self._ages, self._rates, self._views = _Scale(), _Scale(0.5), _Scale()
        self._scales: dict[Measure, _Scale] = {
            "popularity": _Scale(2.25),
            "bookmark_rate": self._rates,
            "age": self._ages,
            "pages": _Scale(),
        }
        self._raw_popularity = _Scale()
        self._covariance = 0.0  # of that and age
        self._growth = 0.0  # its slope against age
        self._added_views, self._added_rate = float(_ADDED_VIEWS), 0.5

    def add(self, work: Features) -> None:
        values, ages = self._values(work), self._ages
        if "age" in values and "popularity" in values:
            own, raw = math.log1p(popularity(work)), self._raw_popularity
            raw.add(own)
            product = (values["age"] - ages.mean) * (own - raw.mean)
            self._covariance += (product - self._covariance) / raw.count
        for measure, value in values.items():
            self._scales[measure].add(value)
        if "age" in values:
            slope = ages.blend(self._covariance, _GROWTH) * ages.per_deviation**2
            self._growth = min(max(slope, 0), 1)
        if work.views:
            self._views.add(math.log(work.views))
            self._added_views = _ADDED_VIEWS + _ADDED_SHARE * math.exp(self._views.mean)
            self._added_rate = 1 / (1 + math.exp(min(max(_DOUBT - self._rates.mean, -10), 10)))

    def measure(self, work: Features, *, is_counted: bool = False) -> list[tuple[Measure, float]]:
        """Return each number that is known of the work, in standard deviations from the usual.

        An outlier is drawn in, but keeps its order. With `is_counted`, no bookmarks and no views
        mean just that, and not that they are unknown.
        """
        measures = []
        for name, value in self._values(work, is_counted).items():
            scale = self._scales[name]
            distance = (value - scale.mean) * scale.per_deviation
            measures.append((name, _FURTHEST * math.tanh(distance / _FURTHEST)))
        return measures

    def _values(self, work: Features, is_counted: bool = False) -> dict[Measure, float]:
        values: dict[Measure, float] = {}
        head_start = 0.0  # what the work's popularity owes to its age
        if work.age_hours is not None:
            values["age"] = age = math.log1p(work.age_hours)
            head_start = self._growth * (age - self._ages.mean)
        if work.bookmarks or work.views or is_counted:
            values["popularity"] = math.log1p(popularity(work) * work.boost) - head_start
        if work.views or (is_counted and not work.bookmarks):
            bookmarks, added = min(work.bookmarks, work.views), self._added_views
            others = work.views - bookmarks + added * (1 - self._added_rate)
            values["bookmark_rate"] = math.log((bookmarks + added * self._added_rate) / others)
        if work.pages:
            values["pages"] = math.log(work.pages)
        return values
