"""Puts a work's chance, and what the model has learnt, in words."""

from pixrelay_scheduler.selection.taste import Lesson, TrackRecord
from pixrelay_shared.events.scan import Chance, ChanceTerm, Ranking
from pixrelay_shared.text import count, printable

BORROWED = "The target has no recent verdict, so it goes by those on the route's other targets."

_MEASURES = {
    "popularity": {"high": "popular works", "low": "less popular works"},
    "bookmark_rate": {
        "high": "works that many viewers bookmark",
        "low": "works that few viewers bookmark",
    },
    "age": {"high": "older works", "low": "newer works"},
    "pages": {"high": "works with more pages", "low": "works with fewer pages"},
}
_LEAST_EFFECT = 0.05  # under two points of chance
_ENOUGH_FORECASTS = 50
_CLEAR_LEAD = 0.03


def percent(share: float) -> str:
    return f"{share:.0%}"


def likelihood(chance: float) -> str:
    """Round a forecast, but never to a certainty."""
    return percent(min(max(chance, 0.01), 0.99))


def subject(kind: str, name: str) -> str:
    """Name the works that a term or a lesson is about."""
    name = printable(name)
    return f"works by {name}" if kind == "artist" else _MEASURES.get(kind, {}).get(name, name)


def forecast(chance: Chance) -> str:
    """Say a chance with its reasons, as in "78% likely: 水彩 was published 9 times in 10"."""
    terms = [each for each in chance.terms if abs(each.effect) >= _LEAST_EFFECT]
    alike = [each for each in terms if (each.effect > 0) == (terms[0].effect > 0)]
    said = ", and ".join(map(_term, alike)) or "nothing in it stands out"
    if opposed := [each for each in terms if each not in alike]:
        side = "in its favour" if opposed[0].effect > 0 else "against it"
        said += f"; {side}, {', and '.join(map(_term, opposed))}"
    if crowd := chance.crowding:
        shared = f"are by {crowd.name}" if crowd.kind == "artist" else f"have {crowd.name}"
        said += f". For variety it was held back: {crowd.count} of the last {crowd.among} "
        said += printable(shared)
    return f"{likelihood(chance.value)} likely: {said}"


def _term(term: ChanceTerm) -> str:
    name, be = subject(term.kind, term.name), "was" if term.kind == "tag" else "were"
    if not term.reviewed:
        return f"{name} {be} expected to do {'better' if term.effect > 0 else 'worse'}"
    return f"{name} {be} published {count(term.published, 'time')} in {term.reviewed}"


def learnt_order(ranking: Ranking) -> str:
    if not ranking.verdicts:
        return "reordered by popularity, as there was no verdict yet"
    return f"reordered by what {count(ranking.verdicts, 'verdict')} had taught"


def is_guess(lesson: Lesson) -> bool:
    return lesson.is_assumed or lesson.certainty < 0.8


def sureness(lesson: Lesson) -> str:
    if lesson.is_assumed:
        return "mostly assumed"
    word = "a guess" if is_guess(lesson) else "sure" if lesson.certainty >= 0.95 else "fairly sure"
    return f"{word} ({likelihood(lesson.certainty)})"


def judgement(record: TrackRecord | None) -> str:
    """Say whether the forecasts have picked out published works better than popularity has."""
    if record is None:
        return "There is no verdict yet, so works would be ranked by popularity."
    if record.forecasts < _ENOUGH_FORECASTS:
        so_far = count(record.forecasts, "forecast")
        return f"It is too early to judge: {so_far} of the {_ENOUGH_FORECASTS} that this takes."
    if record.ordered is None or record.ordered_by_popularity is None:
        fate = "published" if record.published else "turned down"
        return f"Every work was {fate}, so there is nothing to tell apart."
    if record.ordered - max(record.ordered_by_popularity, 0.5) >= _CLEAR_LEAD:
        return "Its forecasts have done better than popularity."
    if record.ordered_by_popularity - record.ordered >= _CLEAR_LEAD:
        return "Its forecasts have done worse than popularity."
    return "Its forecasts have done no better than popularity or luck."
