"""Dates and their placeholders. Pixiv's day is Tokyo's, whatever the schedule's zone."""

import re
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

TOKYO = ZoneInfo("Asia/Tokyo")

_DAYS_BACK = {"TODAY": 0, "YESTERDAY": 1}
_CALENDAR_DAY = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_SPAN = re.compile(r"LAST_(?:(7|30)_DAYS|N_DAYS:([1-9]\d{0,4}))", re.ASCII)


def tidy_date(value: str) -> str:
    """Respell `2024/1/5` or `yesterday`. A date with the year last is ambiguous, and stays."""
    value = value.strip().upper()
    if match := re.fullmatch(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?", value):
        return "{:04}-{:02}-{:02}".format(*map(int, match.groups()))
    return value


def tidy_zone(name: str) -> str:
    """Respell `asia/tokyo` or `America/New York`. An unknown name stays."""
    name = name.strip()
    if re.fullmatch(r"UTC|[A-Z][a-z]+(?:[/_][A-Z][a-z]+)+", name):
        return name  # listing the zones opens 600 files
    return _zones().get(name.lower().replace(" ", "_"), name)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def is_day(value: str) -> bool:
    """Whether `value` is `YYYY-MM-DD`, `TODAY` or `YESTERDAY`."""
    if not _CALENDAR_DAY.fullmatch(value):
        return value in _DAYS_BACK
    try:
        date.fromisoformat(value)
    except ValueError:
        return False
    return True


def is_span(value: str) -> bool:
    return value.startswith("LAST_")


def stated_days(span: str) -> int | None:
    """The length of a `LAST_…` placeholder, or None for a spelling that falls back to 7."""
    match = _SPAN.fullmatch(span)
    return int(match[1] or match[2]) if match else None


def resolve_date(value: str, now: datetime) -> date:
    """The day that `value` names at `now`. For a `LAST_…` span, its first day."""
    days_back = (stated_days(value) or 7) if is_span(value) else _DAYS_BACK.get(value)
    if days_back is None:
        return date.fromisoformat(value)
    return now.astimezone(TOKYO).date() - timedelta(days=days_back)


def resolve_range(
    start: str | None, end: str | None, now: datetime
) -> tuple[date | None, date | None]:
    """Both ends, inclusive. A `LAST_…` span with no end of its own ends yesterday."""
    if start and is_span(start):
        end = end or "YESTERDAY"
    return resolve_date(start, now) if start else None, resolve_date(end, now) if end else None
