"""Reads how long a receiver asks to be left alone."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

# One mistaken header must not hold a lane until its deliveries run out of time.
LONGEST_S = 6 * 3600
_STATUSES = (429, 503)
_SECONDS = re.compile(r"\d+(\.\d+)?", re.ASCII)  # some gateways send a fraction


def retry_after_s(status: int, headers: Mapping[str, str]) -> int | None:
    """Return the wait that `Retry-After` names, in seconds or as a date, or None if it names none.

    A date counts from the answer's own `Date`, since the receiver's clock may differ from ours.
    """
    if status not in _STATUSES:
        return None
    text = headers.get("retry-after", "").strip()
    if _SECONDS.fullmatch(text):
        seconds = float(text)
    elif until := _date(text):
        now = _date(headers.get("date", "")) or datetime.now(UTC)
        seconds = (until - now).total_seconds()
    else:
        return None
    return math.ceil(min(seconds, LONGEST_S)) if seconds > 0 else None


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
