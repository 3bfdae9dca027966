"""The weights of one route's reviewers, and how a work is scored with them."""

from collections import deque
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import starmap
from typing import Any

from msgspec.structs import replace

from pixrelay_scheduler.selection.scoring import popularity
from pixrelay_scheduler.selection.taste.features import Features, Verdict
from pixrelay_scheduler.selection.taste.results import Kind, Learnt, Lesson, Measure
from pixrelay_scheduler.selection.taste.scales import Scales
from pixrelay_scheduler.selection.taste.track_record import Forecast
from pixrelay_scheduler.selection.taste.variety import WINDOW, Mark
from pixrelay_scheduler.selection.taste.weights import Prior, Weight, chance_of, update
from pixrelay_shared.events.scan import ChanceTerm

_BIAS = Prior(variance=0.7)
_TARGET_BIAS = Prior(variance=0.2)
_MEASURES: dict[Measure, Prior] = {
    "popularity": Prior(mean=0.08, variance=0.04),
    "bookmark_rate": Prior(mean=0.35, variance=0.04),
    "age": Prior(variance=0.02),
    "pages": Prior(variance=0.04),
}
# The two means of each cancel, so that a name with no evidence counts for nothing.
_TAG = Prior(mean=0.035, variance=0.03, strong=0.05, strong_mean=-0.665, retention=0.98)
_TARGET_TAG = Prior(variance=0.005, strong=0.02, retention=0.98)
_ARTIST = Prior(variance=0.15, strong=0.1, retention=0.98)

_COMMON = 3  # the verdicts from which a tag has a weight for each target too
_REFUSED_FROM, _REFUSED_SHARE = 3, 0.1  # verdicts, and the most of them that were published
_FORECASTS = 1000
_BASELINE_MEMORY = 100
_TERMS = 3
_LEAST_EFFECT = 0.005

Table = dict[Any, Weight]  # by tag, or by artist's id
_Belief = tuple[float, float]


class TargetTaste:
    """What sets one target apart from the route's others."""

    def __init__(self) -> None:
        self.bias = Weight(_TARGET_BIAS)
        self.tags: dict[str, Weight] = {}
        self.scales = Scales()
        self.recent: deque[Features] = deque(maxlen=WINDOW)
        self.verdicts = 0
        self.published = 0
        self.baseline = 0.5


class Reviewers:
    """One route's taste. Its targets share the weights, so that a new one starts with them."""

    def __init__(self) -> None:
        self.targets: dict[str, TargetTaste] = {}
        self.forecasts: deque[Forecast] = deque(maxlen=_FORECASTS)
        self._bias = Weight(_BIAS)
        self._tags: dict[str, Weight] = {}
        self._artists: dict[int, Weight] = {}
        self._measures = {measure: Weight(prior) for measure, prior in _MEASURES.items()}
        # These only count the verdicts on each side of the usual.
        self._sides = {
            (measure, is_high): Weight(prior, "high" if is_high else "low")
            for measure, prior in _MEASURES.items()
            for is_high in (True, False)
        }

    @property
    def tables(self) -> list[Table]:
        """The weights whose number grows with the verdicts."""
        return [self._tags, self._artists, *(target.tags for target in self.targets.values())]

    @property
    def verdicts(self) -> int:
        return sum(target.verdicts for target in self.targets.values())

    def learn(self, verdict: Verdict, time: float) -> None:
        work, is_published = verdict.work, verdict.outcome == "published"
        if (target := self.targets.get(verdict.target_id)) is None:
            target = self.targets[verdict.target_id] = TargetTaste()
        named = [_weight(self._tags, tag, _TAG) for tag in work.tags]
        own = [self._bias, target.bias]
        if len(self.targets) > 1:
            common = (each.name for each in named if each.reviewed >= _COMMON)
            own += [_weight(target.tags, tag, _TARGET_TAG) for tag in common]
        if work.artist_id:
            named.append(artist := self._artists.setdefault(work.artist_id, Weight(_ARTIST)))
            artist.name = work.artist or artist.name or str(work.artist_id)
        measures = target.scales.measure(work)
        inputs = [(weight, 1.0) for weight in named + own]
        inputs += [(self._measures[measure], x) for measure, x in measures]
        chance = update(inputs, is_published, time)

        for weight in named + [self._sides[measure, x > 0] for measure, x in measures if x]:
            weight.count(is_published)
        self.forecasts.append(
            Forecast(verdict.target_id, chance, target.baseline, popularity(work), is_published)
        )
        target.scales.add(work)
        target.recent.append(work)
        target.verdicts += 1
        target.published += is_published
        memory = min(target.verdicts + 2, _BASELINE_MEMORY)
        target.baseline += (is_published - target.baseline) / memory

    def judge(
        self, works: Sequence[Features], target_id: str, time: float, *, with_terms: bool
    ) -> Iterator[tuple[float, tuple[ChanceTerm, ...]]]:
        """Yield each work's chance, and if they are wanted, its largest terms."""
        target = self.targets.get(target_id) or _new_target(works)
        usual, usual_doubt = _sum(self._bias.belief(time), target.bias.belief(time))
        slopes = {measure: weight.belief(time) for measure, weight in self._measures.items()}
        new_tag, new_artist = ((0.0, prior.given(0, 0)[1]) for prior in (_TAG, _ARTIST))
        is_counted = any(work.views for work in works)
        tags: dict[str, _Belief] = {}
        artists = {
            id: self._artists[id].belief(time) if id in self._artists else new_artist
            for id in {work.artist_id for work in works}
        }
        for work in works:
            effects, doubt = [], usual_doubt
            for tag in work.tags:
                if (belief := tags.get(tag)) is None:
                    weight = self._tags.get(tag)
                    belief = tags[tag] = _tag_belief(weight, target, time) if weight else new_tag
                mean, variance = belief
                effects.append(mean)
                doubt += variance
            if work.artist_id:
                mean, variance = artists[work.artist_id]
                effects.append(mean)
                doubt += variance
            measures = target.scales.measure(work, is_counted=is_counted)
            for measure, x in measures:
                mean, variance = slopes[measure]
                effects.append(mean * x)
                doubt += variance * x * x
            terms = self._terms(work, measures, effects) if with_terms else ()
            yield chance_of(usual + sum(effects), doubt), terms

    def _terms(
        self, work: Features, measures: list[tuple[Measure, float]], effects: list[float]
    ) -> tuple[ChanceTerm, ...]:
        """Name the largest effects. They are those of the tags, the artist and the measures."""
        terms, sizes = [], list(map(abs, effects))
        for n in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)[:_TERMS]:
            if sizes[n] < _LEAST_EFFECT:
                break
            kind: Kind
            if n < len(work.tags):
                kind, weight = "tag", self._tags[work.tags[n]]
            elif n < len(effects) - len(measures):
                kind, weight = "artist", self._artists[work.artist_id]
            else:
                kind, x = measures[n - len(effects)]
                weight = self._sides[kind, x > 0]
            effect = round(100 * effects[n]) / 100  # several times quicker than rounding to digits
            terms.append(ChanceTerm(kind, weight.name, effect, weight.published, weight.reviewed))
        return tuple(terms)

    def refuses(self, mark: Mark, time: float) -> bool:
        """Tell whether nearly all works of a tag or an artist were turned down, and lately.

        The tally decides, since a chance stays far above zero even after a run of rejections.
        """
        weight = self._tags.get(mark) if isinstance(mark, str) else self._artists.get(mark)
        return (
            weight is not None
            and weight.reviewed >= _REFUSED_FROM
            and weight.published <= _REFUSED_SHARE * weight.reviewed
            and weight.kept_at(time) > 0.5
        )

    def learnt(self, target_id: str | None, time: float, most: int) -> Learnt:
        targets = [each for name, each in self.targets.items() if target_id in (None, name)]
        verdicts = sum(each.verdicts for each in targets)
        target = targets[0] if len(targets) == 1 else TargetTaste()
        usual, doubt = self._bias.belief(time)
        usual += sum(each.bias.belief(time)[0] * each.verdicts / verdicts for each in targets)

        def lesson(kind: Kind, weight: Weight, belief: _Belief, artist_id: int = 0) -> Lesson:
            mean, variance = belief
            return Lesson(
                kind=kind,
                name=weight.name,
                artist_id=artist_id,
                chance=chance_of(usual + mean, doubt + variance),
                effect=mean,
                certainty=_certainty(belief),
                published=weight.published,
                reviewed=weight.reviewed,
            )

        named: list[tuple[Kind, Weight, _Belief, int]] = [
            ("tag", each, _tag_belief(each, target, time), 0) for each in self._tags.values()
        ]
        named += [("artist", each, each.belief(time), id) for id, each in self._artists.items()]

        def surest(sign: int) -> tuple[Lesson, ...]:
            found = [each for each in named if sign * each[2][0] >= _LEAST_EFFECT]
            return tuple(starmap(lesson, nlargest(most, found, lambda each: _certainty(each[2]))))

        return Learnt(
            verdicts=verdicts,
            published=sum(each.published for each in targets),
            usual_chance=chance_of(usual, doubt),
            measures=tuple(
                replace(
                    lesson(measure, self._sides[measure, True], weight.belief(time)),
                    is_assumed=weight.prior.mean != 0 and weight.is_assumed(time),
                )
                for measure, weight in self._measures.items()
                if weight.precision
            ),
            liked=surest(1),
            disliked=surest(-1),
        )


def _weight(table: dict[str, Weight], tag: str, prior: Prior) -> Weight:
    if (weight := table.get(tag)) is None:
        weight = table[tag] = Weight(prior, tag)
    return weight


def _tag_belief(shared: Weight, target: TargetTaste, time: float) -> _Belief:
    own = target.tags.get(shared.name)
    return shared.belief(time) if own is None else _sum(shared.belief(time), own.belief(time))


def _certainty(belief: _Belief) -> float:
    """Return the probability that a weight has the sign of its mean."""
    return chance_of(abs(belief[0]) / belief[1] ** 0.5, 0)


def _sum(one: _Belief, other: _Belief) -> _Belief:
    return one[0] + other[0], one[1] + other[1]


def _new_target(candidates: Sequence[Features]) -> TargetTaste:
    """Scale a target that has no verdict by the works that popularity would have sent."""
    target = TargetTaste()
    for work in sorted(candidates, key=popularity, reverse=True)[:WINDOW]:
        target.scales.add(work)
    return target
