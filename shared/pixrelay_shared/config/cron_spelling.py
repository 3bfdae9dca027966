"""Respells a cron expression as Debian's cron and cronsim understand it.

Other programs also take ranges that wrap, whole names and `?`, and people copy from all of them.
"""

import re
from unicodedata import normalize

from pixrelay_shared.config.pasted import unquoted

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
# The values and names of each field, from the seconds to the weekday.
_FIELDS = (
    *((range(60), ()), (range(60), ()), (range(24), ())),
    *((range(1, 32), ()), (range(1, 13), _MONTHS), (range(7), _WEEKDAYS)),
)
_RANGE = re.compile(r"(\w{1,9})-(\w{1,9})(?:/([1-9]\d?))?", re.ASCII)


def standard_spelling(expression: str) -> str:
    """Leave a mistake for the parser to name. Raise `ValueError` for what is ambiguous."""
    text = normalize("NFKC", unquoted(expression))
    text = re.sub(r"[\u2010-\u2015\u2212~\u301c]", "-", text)
    fields = re.sub(r"\s*[,\u3001]\s*", ",", text).split()
    if len(fields) == 1:
        return _NICKNAMES.get(fields[0].lower(), text)
    if fields and "=" in fields[0]:
        raise ValueError("the zone goes in the key timezone")
    if len(fields) not in (5, 6):
        return text
    if len(fields) == 6 and "?" in fields and re.search(r"(?<![#/])\d", fields[5]):
        raise ValueError("quartz and cron number the weekdays differently, so write their names")
    for index in (-3, -1):
        fields[index] = "*" if fields[index] == "?" else fields[index]
    return " ".join(
        ",".join(_term(term, *kind) for term in field.split(","))
        for field, kind in zip(fields, _FIELDS[-len(fields) :], strict=True)
    )


def _term(term: str, values: range, names: tuple[str, ...]) -> str:
    """Shorten the names in one item of a list, and spell out a range that wraps."""
    term = re.sub(r"[A-Za-z]{4,}", lambda word: _short_name(word[0], names), term)
    if not (match := _RANGE.fullmatch(term)):
        return term
    first, last = (_number(end, values, names) for end in match.groups()[:2])
    if first is None or last is None or first <= last:
        return term
    length = (last - first) % len(values) + 1
    offsets = range(first - values.start, first - values.start + length, int(match[3] or 1))
    return ",".join(str(values[offset % len(values)]) for offset in offsets)


def _short_name(word: str, names: tuple[str, ...]) -> str:
    return word[:3] if any(name.startswith(word.lower()) for name in names) else word


def _number(word: str, values: range, names: tuple[str, ...]) -> int | None:
    if word.isdigit():
        is_sunday = names is _WEEKDAYS and int(word) == 7
        return int(word) if int(word) in values or is_sunday else None
    return next(
        (n for n, name in zip(values, names, strict=False) if name[:3] == word.lower()), None
    )
