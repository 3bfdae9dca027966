"""One weight of a Bayesian probit regression: its prior, its evidence, and how that fades."""

import math

from msgspec import Struct

_TALLIED = 20


class Prior:
    """What a weight is taken to be before any verdict.

    It is probably near `mean`. With the probability `strong` it is far from it, as for a tag that
    reviewers refuse. So a few verdicts of each kind move it little, and a run of one kind much.
    `retention` is the share of the evidence that is kept when a verdict adds to it.
    """

    def __init__(
        self,
        *,
        mean: float = 0.0,
        variance: float,
        strong: float = 0.0,
        strong_mean: float = 0.0,
        retention: float = 0.995,
    ) -> None:
        self.mean, self.variance, self.retention = mean, variance, retention
        # In natural parameters, evidence is simply added. A strong weight has a variance of 1.
        self._precision, self._shift = 1 / variance, mean / variance
        self._strong_shift = strong_mean
        fit = strong_mean**2 - mean**2 / variance
        self._odds = strong / (1 - strong) * math.sqrt(variance) * math.exp(-fit / 2)

    def given(self, precision: float, shift: float) -> tuple[float, float]:
        """Return the weight's mean and variance after this evidence."""
        near, variance = self._shift + shift, 1.0 / (self._precision + precision)
        mean = near * variance
        if not self._odds:
            return mean, variance
        far, wide = self._strong_shift + shift, 1.0 / (1.0 + precision)
        strong = far * wide
        fit = (strong * far - mean * near) * 0.5  # the logarithm of how much better strong explains
        odds = self._odds * math.sqrt(wide / variance) * math.exp(fit if fit < 50.0 else 50.0)
        share, gap = odds / (odds + 1.0), strong - mean
        return mean + share * gap, variance + share * (wide - variance + (1.0 - share) * gap * gap)


class Weight(Struct, gc=False):
    """The evidence about one weight: a Gaussian likelihood, in its natural parameters."""

    prior: Prior
    name: str = ""
    precision: float = 0.0
    shift: float = 0.0
    time: float = 0.0
    """Of the last verdict, in half-lives."""
    outcomes: int = 1
    """A 1, and then a bit for each of the last verdicts."""

    def kept_at(self, time: float) -> float:
        """Return the share of the evidence that has not faded."""
        return math.exp2(self.time - time) if time > self.time else 1.0

    def belief(self, time: float) -> tuple[float, float]:
        """Return the mean and the variance."""
        kept = self.kept_at(time)
        return self.prior.given(self.precision * kept, self.shift * kept)

    def is_assumed(self, time: float) -> bool:
        """Tell whether the prior outweighs the evidence."""
        return self.precision * self.kept_at(time) * self.prior.variance < 1

    def add(self, precision: float, shift: float, time: float) -> None:
        kept = self.kept_at(time) * self.prior.retention
        self.precision = self.precision * kept + precision
        self.shift = self.shift * kept + shift
        self.time = time

    def count(self, is_published: bool) -> None:
        outcomes = self.outcomes << 1 | is_published
        if outcomes >> _TALLIED > 1:
            outcomes = outcomes % (1 << _TALLIED) | 1 << _TALLIED
        self.outcomes = outcomes

    @property
    def published(self) -> int:
        return self.outcomes.bit_count() - 1

    @property
    def reviewed(self) -> int:
        return self.outcomes.bit_length() - 1


def chance_of(mean: float, variance: float) -> float:
    """Turn a score into a probability, which is nearer to a half the less sure the score is."""
    return math.erfc(-mean / math.sqrt(2 + 2 * variance)) / 2


def update(inputs: list[tuple[Weight, float]], is_published: bool, time: float) -> float:
    """Add a verdict to the weights, each given with its input. Return the chance that it had.

    This is assumed density filtering, as in AdPredictor (Graepel and others, 2010).
    """
    beliefs = [weight.belief(time) for weight, _ in inputs]
    score = doubt = 0.0
    for (_, x), (mean, variance) in zip(inputs, beliefs, strict=True):
        score += mean * x
        doubt += variance * x * x
    sign, spread = 1 if is_published else -1, math.sqrt(1 + doubt)
    margin = max(sign * score / spread, -8)  # further out, the quotient below loses its digits
    surprise = math.exp(-margin * margin / 2) / math.sqrt(2 * math.pi) / chance_of(margin, 0)
    slope, curvature = sign * surprise / spread, surprise * (surprise + margin) / (1 + doubt)
    for (weight, x), (mean, variance) in zip(inputs, beliefs, strict=True):
        gain = curvature * x * x
        rest = 1 - variance * gain
        weight.add(gain / rest, (slope * x + mean * gain) / rest, time)
    return chance_of(score, doubt)
