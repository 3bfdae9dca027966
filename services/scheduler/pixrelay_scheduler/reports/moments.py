"""Reads the bounds of a time filter, as people type them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

from pixrelay_shared.config.dates import tidy_date
from pixrelay_shared.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DAYS_BACK = {"TODAY": 0, "YESTERDAY": 1}


def parse_moment(
    text: str | None, *, name: str, zone: tzinfo | None = None, time_of_a_date: str = "00:00"
) -> datetime | None:
    """Parse ISO 8601, a day such as `2026/3/1` or `yesterday`, or a time ago such as `90m`.

    A day or a time with no offset is in `zone`, or local if that is None.
    """
    if not text:
        return None
    text, day = text.strip(), tidy_date(text)
    if day in _DAYS_BACK:
        day = str(datetime.now(zone).date() - timedelta(days=_DAYS_BACK[day]))
    if re.fullmatch(r"\d{4}-\d\d-\d\d|\d{8}", day):
        text = f"{day}T{time_of_a_date}"
    try:
        if ago := re.fullmatch(r"(\d+)([smhd])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{name} is not an ISO 8601 date or time",
            remedy="Write it as 2026-03-01 or 2026-03-01T10:00:00Z, "
            "or as 90m, 2h or 30d for that many minutes, hours or days ago.",
        ) from None
