"""Keeps a target from narrowing to the one artist or tag that its reviewers like best."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain

from pixrelay_scheduler.selection.taste.features import Features
from pixrelay_shared.events.scan import Crowding

WINDOW = 20
_ARTIST_SHARE = 0.15
_TAG_SHARE = 0.7
_LEAST_LIMIT = round(_ARTIST_SHARE * WINDOW)
_NO_LIMIT = WINDOW + 1
_DISCOUNT = 0.5
_PLACES = 30  # few slots get further, and each place costs a pass over the candidates

Mark = str | int  # a tag, or an artist's id


def varied(
    works: Sequence[Features],
    chances: Sequence[float],
    reviewed: Iterable[Features],
    is_refused: Callable[[Mark], bool],
) -> list[tuple[int, Crowding | None]]:
    """Order the works' indices by chance, each with the reason if it was held back.

    A work's chance counts half while its artist or one of its tags has had its share of the last
    20 works, which are those `reviewed` and those placed ahead. It never yields to a work that
    has a refused artist or tag, unless it has that one too.
    """
    marks = [_marks(work) for work in works]
    offered = Counter(chain.from_iterable(marks))
    recent = deque(map(_marks, reviewed))
    counts: dict[Mark, int] = {}
    limit = cache(lambda mark: _limit(mark, offered[mark] / max(len(works), 1)))
    crowded: set[Mark] = set()
    waiting = sorted(range(len(works)), key=lambda index: -chances[index])
    order: list[int] = []
    reasons: dict[int, Crowding] = {}

    def tally(own: tuple[Mark, ...], step: int) -> None:
        for mark in own:
            count = counts[mark] = counts.get(mark, 0) + step
            if count >= _LEAST_LIMIT and count >= limit(mark):
                crowded.add(mark)
            else:
                crowded.discard(mark)

    def next_place() -> int:
        best = waiting[0]
        for place, index in enumerate(waiting):
            if chances[index] <= _DISCOUNT * chances[best]:
                break
            if crowded.isdisjoint(marks[index]) and not any(
                is_refused(mark) for mark in marks[index] if mark not in marks[best]
            ):
                return place
        return 0

    for own in recent:
        tally(own, 1)
    while waiting and len(order) < _PLACES:
        place = next_place()
        for index in waiting[:place]:
            if index not in reasons and not crowded.isdisjoint(marks[index]):
                mark = next(each for each in marks[index] if each in crowded)
                reasons[index] = _crowding(works[index], mark, counts[mark], len(recent))
        order.append(waiting.pop(place))
        recent.append(marks[order[-1]])
        tally(recent[-1], 1)
        if len(recent) > WINDOW:
            tally(recent.popleft(), -1)
    return [(index, reasons.get(index)) for index in order + waiting]


def _marks(work: Features) -> tuple[Mark, ...]:
    return (work.artist_id, *work.tags) if work.artist_id else work.tags


def _limit(mark: Mark, offered: float) -> int:
    """Allow a mark its share of the candidates, as for the tag that is searched, and some more."""
    share = _TAG_SHARE if isinstance(mark, str) else _ARTIST_SHARE
    return round(WINDOW * (offered + share * (1 - offered))) if offered < 1 else _NO_LIMIT


def _crowding(work: Features, mark: Mark, count: int, among: int) -> Crowding:
    if isinstance(mark, str):
        return Crowding("tag", mark, count, among)
    return Crowding("artist", work.artist or str(mark), count, among)
