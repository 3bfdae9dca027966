"""Compares forecasts with the verdicts that followed them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from statistics import fmean

from msgspec import Struct

_BANDS = 5


class Forecast(Struct, frozen=True, gc=False):
    """The chance that the model gave a work just before it learnt the verdict."""

    target_id: str
    chance: float
    baseline: float
    popularity: float
    is_published: bool


class Band(Struct, frozen=True, kw_only=True):
    """The forecasts from `low` up to `high`, and how many of those works were published."""

    low: float
    high: float
    forecasts: int
    mean_chance: float
    published: int


class TrackRecord(Struct, frozen=True, kw_only=True):
    """How the latest forecasts have fared."""

    forecasts: int
    published: int
    error: float
    """The mean squared error, or Brier score: 0 is perfect, and always saying 50% gives 0.25."""
    baseline_error: float
    """The same for forecasting the target's recent share of published works, whatever the work."""
    ordered: float | None
    """How often a published work had a higher chance than an unpublished one. Luck gives 0.5."""
    ordered_by_popularity: float | None
    """How often it was the more popular. Both are None until there are works of both kinds."""
    bands: tuple[Band, ...]


def track_record(forecasts: Sequence[Forecast]) -> TrackRecord | None:
    if not forecasts:
        return None
    bands: dict[int, list[Forecast]] = {}
    for each in forecasts:
        bands.setdefault(min(int(each.chance * _BANDS), _BANDS - 1), []).append(each)
    return TrackRecord(
        forecasts=len(forecasts),
        published=sum(each.is_published for each in forecasts),
        error=fmean((each.chance - each.is_published) ** 2 for each in forecasts),
        baseline_error=fmean((each.baseline - each.is_published) ** 2 for each in forecasts),
        ordered=_share_ordered(forecasts, lambda each: each.chance),
        ordered_by_popularity=_share_ordered(forecasts, lambda each: each.popularity),
        bands=tuple(
            Band(
                low=number / _BANDS,
                high=(number + 1) / _BANDS,
                forecasts=len(within),
                mean_chance=fmean(each.chance for each in within),
                published=sum(each.is_published for each in within),
            )
            for number, within in sorted(bands.items())
        ),
    )


def _share_ordered(forecasts: Sequence[Forecast], key: Callable[[Forecast], float]) -> float | None:
    """Return the area under the ROC curve. A tie counts as half."""
    good = [key(each) for each in forecasts if each.is_published]
    bad = sorted(key(each) for each in forecasts if not each.is_published)
    if not (good and bad):
        return None
    beaten = sum(bisect_left(bad, value) + bisect_right(bad, value) for value in good) / 2
    return beaten / (len(good) * len(bad))
