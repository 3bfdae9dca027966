"""Times as people type them on a command line."""

import re
from datetime import UTC, datetime, timedelta

from pixrelay_shared.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def parse_moment(text: str, flag: str, now: datetime | None = None) -> datetime:
    """ISO 8601, in this machine's zone unless it names one; or so long ago, as in `90m`."""
    try:
        if ago := re.fullmatch(r"(\d+)([smhd])", text.strip()):
            return (now or datetime.now(UTC)) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{flag} is {text!r}, which is not a time",
            remedy="Write 2026-01-05T10:00, with an offset such as +09:00 if you like, or 2h for "
            "two hours ago.",
        ) from None
